"""What the fitting functions accept, and what they say when they refuse."""

import math
import operator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from jaxpoly._precision import Array, as_abscissa, as_array, cast, is_concrete, working_type
from jaxpoly._series import Model, Series, is_present

MAX_DEGREE = 100
MAX_SERIES_SIZE = 10**9  # points × (degree + 1), in one series
MAX_BATCH_SIZE = 4 * 10**9  # numbers in a broadcast input, or in a result


class Problem(NamedTuple):
    """Checked arguments. `batch` is the broadcast shape of the leading axes."""

    xp: ModuleType
    model: Model
    series: Series
    ridge: Array | None
    batch: tuple[int, ...]


def whole_number(name: str, value: Any, least: int, most: float) -> int:
    """An integer within limits. Floats such as 1e6 count."""
    if not is_concrete(value):
        raise ValueError(f"{name} sets a shape, so it cannot be traced: make it a static argument")
    try:
        whole = isinstance(value, float | np.floating) and value.is_integer()
        number = int(value) if whole else operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be {least} or more, not {number}")
    if number > most:
        raise ValueError(f"{name} is limited to {most:,}, and {value} is more")
    return number


def amount(name: str, value: Any) -> Any:
    """One finite number that is not negative, as a float. A tracer is passed on unseen."""
    if type(value) is not float:
        array = as_array(name, value)
        if array.ndim:
            raise ValueError(f"{name} must be one number, not an array of shape {array.shape}")
        if not is_concrete(array):
            return array
        value = float(array)
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number, 0 or more, not {value}")
    return value


def check_size(what: str, size: int, limit: int = MAX_BATCH_SIZE) -> None:
    if size > limit:
        raise ValueError(f"{what} is limited to {limit:,}, and here it is {size:,}")


def batch_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The broadcast of the leading axes of the named arguments."""
    try:
        return np.broadcast_shapes(*shapes.values()) if any(shapes.values()) else ()
    except ValueError:
        found = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise ValueError(f"the leading axes do not broadcast: {found}") from None


def series_shape(x: Array, y: Array, sigma: Array | None) -> tuple[int, ...]:
    """The shape of the batch, once the last axes are seen to agree."""
    if not x.ndim or not y.ndim:
        raise ValueError("x and y must be arrays of points, not single numbers")
    shapes = {"x": x.shape, "y": y.shape}
    if sigma is not None and sigma.ndim:
        shapes["sigma"] = sigma.shape
    for name, shape in shapes.items():
        if shape[-1] != x.shape[-1]:
            raise ValueError(
                f"x has shape {x.shape} but {name} has shape {shape}: points run along the last "
                "axis, whose length must be equal (flatten a column, or transpose)"
            )
    return batch_shape(**{name: shape[:-1] for name, shape in shapes.items()})


def problem(x: Any, y: Any, degree: Any, sigma: Any, ridge: Any, intercept: bool) -> Problem:
    """Check and convert the arguments that `solve`, `fit` and `cross_validate` share."""
    model = Model(whole_number("degree", degree, 0, MAX_DEGREE), bool(intercept))
    x, y, ridge = as_array("x", x), as_array("y", y), amount("ridge", ridge)
    sigma = None if sigma is None else as_array("sigma", sigma)
    batch, points = series_shape(x, y, sigma), x.shape[-1]
    if not points:
        raise ValueError("there are no points to fit: x and y are empty")
    if batch and points == 1 < model.unknowns and x.shape == y.shape and _is_zero(ridge):
        raise ValueError(f"x and y of shape {x.shape} are series of one point each: flatten them")
    check_size("points × (degree + 1)", points * (model.degree + 1), MAX_SERIES_SIZE)
    check_size("the batch's size", math.prod(batch) * max(points, (model.degree + 1) ** 2))

    xp, dtype = working_type(x, y, sigma, None if is_concrete(ridge) else ridge)
    if sigma is not None:
        sigma = cast(sigma, dtype) if sigma.ndim else xp.broadcast_to(cast(sigma, dtype), points)
    series = Series(as_abscissa(x, dtype), cast(y, dtype), sigma)
    return Problem(xp, model, series, None if _is_zero(ridge) else xp.asarray(ridge, dtype), batch)


def check_values(series: Series) -> None:
    """Refuse one concrete series that holds an infinity, or a sigma that is not positive."""
    present = is_present(np, series)
    for name, values in ("x", series.x.high), ("y", series.y):
        if (bad := present & np.isinf(values)).any():
            raise ValueError(f"{name}[{bad.argmax()}] is infinite: use NaN to leave a point out")
    if series.sigma is not None and (bad := present & ~(series.sigma > 0)).any():
        raise ValueError(
            f"sigma must be positive, but at point {bad.argmax()} it is "
            f"{series.sigma[bad.argmax()]}: use inf to leave a point out"
        )


def require(ok: Array, problem: Problem, needed: int | None = None) -> None:
    """Say why one concrete series is not `ok`. Batches and tracers carry NaN instead."""
    if problem.batch or not is_concrete(ok) or ok:
        return
    series, model = problem.series, problem.model
    check_values(series)
    present = np.asarray(is_present(np, series))
    x = sum(np.asarray(part, np.longdouble)[present] for part in series.x if part is not None)
    distinct = np.unique(x if model.intercept else np.extract(x != 0, x)).size
    if needed:
        raise ValueError(f"validating needs {needed} usable points, and there are {present.sum()}")
    if distinct < model.unknowns:
        raise ValueError(
            f"degree {model.degree} needs {model.unknowns} points with distinct"
            f"{'' if model.intercept else ', nonzero'} x, but the usable points have {distinct}: "
            "lower the degree, add points, or set a ridge"
        )
    raise ValueError(
        f"degree {model.degree} is too near singular for {series.y.dtype}: the x values are too "
        "close together, or the sizes too extreme. Lower the degree, rescale, or set a ridge"
    )


def _is_zero(ridge: Any) -> bool:
    return isinstance(ridge, float) and ridge == 0
