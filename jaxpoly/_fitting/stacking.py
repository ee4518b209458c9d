"""Single NumPy fits of different degrees, as one batch. The terms that a fit lacks are 0."""

import jax
import numpy as np

from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.groups import Labels, joined
from jaxpoly._solver.newton import NewtonBasis
from jaxpoly._solver.products import ProductBasis, Terms, in_order, lower_set
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array


def stacked(fits: list[Fit | None], labels: np.ndarray) -> Fit:
    """A batch with a group for each label. The fits share their options, and None has failed."""
    found = [fit for fit in fits if fit is not None]
    terms = in_order({*fit._exponents for fit in found})
    summaries = [_failed(found[0], terms) if fit is None else _widened(fit, terms) for fit in fits]
    rows = [jax.tree.map(lambda array: np.asarray(array)[None], own) for own in summaries]
    powers = terms if found[0]._is_surface else tuple(sorted({*f._settings.powers for f in found}))
    settings = found[0]._settings._replace(powers=powers, groups=Labels(labels))
    return Fit(joined(rows, [np.arange(len(rows))]), settings)


def _failed(like: Fit, terms: Terms) -> Summary:
    fit = _widened(like, terms)
    domain = jax.tree.map(np.zeros_like, fit.domain)
    return fit._replace(ok=~fit.ok, coef=np.nan * fit.coef, dof=0 * fit.dof, domain=domain)


def _widened(fit: Fit, terms: Terms) -> Summary:
    """The same fit with these terms, which include its own."""
    own, summary, products = fit._exponents, fit._summary, lower_set(terms)
    sizes = np.max(terms, 0) + 1
    if isinstance(summary.basis, ProductBasis):
        factors = map(_extended, summary.basis.factors, sizes, summary.domain, strict=True)
        summary = summary._replace(basis=ProductBasis(tuple(factors), products))
    else:
        summary = summary._replace(basis=_extended(summary.basis, sizes[0], summary.domain))
    return summary._replace(
        coef=_placed(summary.coef, own, terms),
        in_powers=_placed(summary.in_powers, own, terms),
        in_newton=_placed(summary.in_newton, lower_set(own), products),
    )


def _extended(basis: NewtonBasis, size: int, domain: Array) -> NewtonBasis:
    """With further polynomials, on the scale of the data."""
    more, span = size - len(basis.nodes), domain[1] - domain[0] or 1.0
    gains = np.r_[basis.gains[:-1], np.full(more + 1, 1 / span)]
    return NewtonBasis(np.pad(basis.nodes, (0, more), "edge"), gains)


def _placed(rows: Array, old: Terms, new: Terms) -> np.ndarray:
    """A row for each of the new terms, from those of the old ones and zeros."""
    result = np.zeros((len(new), *rows.shape[1:]))
    result[list(map(new.index, old))] = rows
    return result
