"""Why one series could not be fitted, in the caller's own names."""

import jax
import numpy as np

from jaxpoly._fitting.predictors import Variable
from jaxpoly._fitting.terms import listed
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import is_concrete, on_host
from jaxpoly._solver.least_norm import null_polynomials
from jaxpoly._solver.points import Series, is_not_gap, prepare
from jaxpoly._solver.products import Terms, lower_set
from jaxpoly._solver.variables import as_tuple
from jaxpoly._text.equation import term_name
from jaxpoly._types import Array, Powers

INVOLVED = 1e-4  # of the greatest coefficient in a relation between terms; less is its rounding


def why(
    powers: Powers, variables: tuple[Variable, ...], series: Series, points_needed: int | None
) -> str:
    """The message for a series that is not `ok`. An infinity or a bad sigma raises its own."""
    dtype, series = series.y.dtype, jax.tree.map(on_host, series)
    present = is_not_gap(series.x, series.y, series.sigma)
    xs = dict(zip((variable.label for variable in variables), as_tuple(series.x), strict=True))
    checks.check_values(xs | {"y": series.y}, series.sigma, present)
    if points_needed:
        return f"validating needs {points_needed} usable points, and there are {present.sum()}"
    # As complex numbers, `unique` can compare pairs of high and low parts.
    parts = zip(xs.values(), as_tuple(series.x_low), strict=True)
    values = [(x if low is None else x + 1j * low)[present] for x, low in parts]
    if len(variables) == 1:
        cause = _too_few_x(powers, values[0], series.ridge)
    else:
        cause = _undetermined(
            powers, [str(variable.name) for variable in variables], values, series
        )
    return cause or (
        f"degree {np.sum(powers[-1:], dtype=int)} is too near singular for {dtype}: the "
        f"{', '.join(xs)} values are too close together, or the sizes too extreme. Lower the "
        "degree, rescale, or set a ridge"
    )


def refuse_unnamed_variables(x: tuple[int, ...], y: tuple[int, ...]) -> None:
    """Refuse an x of the shape `(n, k)` beside n values of y, which scikit-learn would take."""
    if len(x) == 2 and y == x[:1] and x[1] != x[0]:
        cure = "flatten it"
        if x[1] > 1:
            cure = (
                "if its columns are variables, name them, as in {'a': x[:, 0], 'b': x[:, 1]}, or "
                "pass a DataFrame. For a separate fit to each column, pass axis=0"
            )
        raise ValueError(
            f"x has {x[1]} points but y has {y[0]}, as points run along the last axis of an x of "
            f"shape {x}: {cure}"
        )


def refuse_a_grid(variables: tuple[Variable, ...], series: Series) -> None:
    """Where no series of a batch is `ok`, say so if the batch looks like the rows of an image."""
    for variable, x in zip(variables, series.x, strict=True):
        if x.ndim > 1 and x.size and is_concrete(x) and (on_host(x) == on_host(x)[..., :1]).all():
            raise ValueError(
                f"{variable.label} is constant along the last axis, and the other axes are a "
                "batch: to fit one surface to a grid, flatten each variable and y with .ravel()"
            )


def _too_few_x(powers: tuple[int, ...], x: np.ndarray, ridge: Array | None) -> str | None:
    degree, distinct = max(powers, default=0), np.unique(x if 0 in powers else x[x != 0]).size
    if distinct >= len(powers):
        return None
    is_degree = set(powers) >= set(range(1, degree + 1))
    what = f"degree {degree} needs" if is_degree else f"the powers {list(powers)} need"
    return (
        f"{what} {len(powers)} points with distinct{'' if 0 in powers else ', nonzero'} x, but "
        f"the usable points have {distinct}: lower the degree, add points, or set a ridge"
        f"{'' if ridge is None else ' on more of the coefficients'}"
    )


def _undetermined(
    terms: Terms, names: list[str], values: list[np.ndarray], series: Series
) -> str | None:
    """The first term that the points do not determine, and the variables that are to blame."""
    ridge = "set a ridge" if series.ridge is None else "strengthen the ridge"
    levels, codes = zip(*(np.unique(x, return_inverse=True) for x in values), strict=True)
    distinct = len(np.unique(np.transpose(codes), axis=0))
    if distinct < (len(terms) if series.ridge is None else 1):
        return (
            f"the {len(terms)} terms in {listed(names)} need as many distinct points, but the "
            f"usable ones have {distinct}: lower the degree, add points, or {ridge}"
        )
    with np.errstate(all="ignore"):
        determined, in_newton, _ = null_polynomials(terms, prepare(series))
    if determined.all():
        return None
    term = terms[determined.argmin()]
    for name, power, own in zip(names, term, levels, strict=True):
        if len(own) == 1 and power:
            return f"{name!r} is constant, so its effect cannot be fitted: leave it out, or {ridge}"
        if power >= len(own):
            return (
                f"{name!r} has only {len(own)} distinct values, too few for degree {power} in it: "
                f"give each variable its own degree, with at most {len(own) - 1} for {name!r}"
            )
    sizes = np.abs(in_newton[0])
    in_relation = np.array(lower_set(terms))[sizes > INVOLVED * sizes.max()]
    involved = [names[j] for j in np.flatnonzero(np.vstack([term, in_relation]).any(0))]
    if sum(term) == 1 and len(involved) > 1:
        return f"{listed(involved)} are collinear: leave one of them out, or {ridge}"
    return (
        f"on these points the term {term_name(names, term)} is collinear with other terms in "
        f"{listed(involved)}: lower the degree, choose other terms, or {ridge}"
    )
