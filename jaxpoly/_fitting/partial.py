"""Fix, differentiate or shift some of several variables, on the summary of one series.

Each is a linear map of one variable's Newton polynomials ωₖ, and so a matrix. The Kronecker product
of those matrices maps the products, and with them every qₖ, which carries the errors along.
"""

import functools
import math

import numpy as np

from jaxpoly._fitting import calculus
from jaxpoly._runtime.loops import Arrays, stack
from jaxpoly._runtime.ops import matmul, matvec, namespace, shared
from jaxpoly._solver.arithmetic import masked
from jaxpoly._solver.points import relative_to
from jaxpoly._solver.products import ProductBasis, Terms, in_order, kronecker, lower_set, lowered
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array


def derivative_terms(terms: Terms, variable: int) -> Terms:
    """Those of the derivative by a variable. If it is 0, that is a constant of 0."""
    found = tuple(lowered(term, variable) for term in terms if term[variable])
    return found or ((0,) * len(terms[0]),)


def derivative(terms: Terms, variable: int, fit: Summary) -> Summary:
    """The partial derivative by the variable with this index."""
    slopes, new_terms = (
        calculus.derivative(_basis_as_fit(fit, variable)),
        derivative_terms(terms, variable),
    )
    tables, factors, products = _identities(fit), list(fit.basis.factors), lower_set(new_terms)
    tables[variable], factors[variable] = slopes.in_newton, slopes.basis
    kept = np.array([k for k, term in enumerate(terms) if term[variable]] or [0])
    exponents = shared(np.array(terms, float)[kept, variable], fit.unit)
    return fit._replace(
        basis=ProductBasis(tuple(factors), products),
        in_newton=matmul(kronecker(tables, products, fit.basis.exponents), fit.in_newton),
        coef=fit.coef[kept] * exponents,
        in_powers=fit.in_powers[kept] * exponents[:, None],
    )


def remaining_terms(terms: Terms, fixed: tuple[int, ...]) -> Terms:
    """Those that are left in the other variables, when the ones with these indices are fixed."""
    return in_order({tuple(k for j, k in enumerate(term) if j not in fixed) for term in terms})


def at(terms: Terms, fixed: tuple[int, ...], fit: Summary, x: Arrays, x_low: Arrays) -> Summary:
    """The fit in the other variables, with the `fixed` ones at x. Each x is `(1,)`."""
    xp, tables, ok = namespace(fit.z), _identities(fit), fit.ok
    for j, high, low in zip(fixed, x, x_low, strict=True):
        u = relative_to(fit.origin[j], high, low)
        ok, u = ok & xp.isfinite(u[0]), masked(u, xp.isfinite(u), 0.0)
        tables[j] = stack(fit.basis.factors[j].values(u, xp.ones_like(u))).swapaxes(0, 1)
    old, free = fit.basis.exponents, [j for j in range(len(tables)) if j not in fixed]
    rows = tuple(term for term in old if not any(term[j] for j in fixed))
    in_newton = matmul(kronecker(tables, rows, old), fit.in_newton)

    factors, origin, domain = (
        tuple(own[j] for j in free) for own in (fit.basis.factors, fit.origin, fit.domain)
    )
    basis = ProductBasis(factors, remaining_terms(old, fixed))
    fit = fit._replace(ok=ok, basis=basis, origin=origin, domain=domain, in_newton=in_newton)
    # From the Newton form, since powers of the fixed variables would cancel.
    zero, one = (0 * fit.unit[None],) * len(free), (1 + 0 * fit.unit,) * len(free)
    new_terms = remaining_terms(terms, fixed)
    in_powers = _in_powers(new_terms, fit, zero, zero, one)
    if len(free) == 1:  # which has a coefficient for each power up to its degree
        places = np.eye(len(rows))[:, np.ravel(new_terms)]
        in_powers = matmul(shared(places, fit.unit), in_powers)
        fit = fit._replace(basis=factors[0], origin=origin[0], domain=domain[0])
    return fit._replace(in_powers=in_powers, coef=masked(matvec(in_powers, fit.z), ok, math.nan))


def centred_terms(terms: Terms) -> Terms:
    """Shifting the variables brings in every divisor of a term. Any new ones come last."""
    return tuple(dict.fromkeys(terms + lower_set(terms)))


def in_powers_of(
    terms: Terms, absolute: bool, fit: Summary, origin: Arrays, origin_low: Arrays, unit: Arrays
) -> tuple[Array, Array]:
    """The coefficients of `centred_terms` in each (x − origin) / unit, and their errors."""
    table = _in_powers(centred_terms(terms), fit, origin, origin_low, unit)
    return calculus.with_errors(absolute, fit, table)


def _in_powers(
    terms: Terms, fit: Summary, origin: Arrays, origin_low: Arrays, unit: Arrays
) -> Array:
    """Each qₖ as a column of coefficients of these terms, in each (x − origin) / unit."""
    bases = map(functools.partial(_basis_as_fit, fit), range(len(origin)))
    tables = list(map(calculus.power_table, bases, origin, origin_low, unit, strict=True))
    return matmul(kronecker(tables, terms, fit.basis.exponents), fit.in_newton)


def _basis_as_fit(fit: Summary, variable: int) -> Summary:
    """A fit in one variable whose qₖ are its ωₖ. Mapping it gives the matrix of the map."""
    basis = fit.basis.factors[variable]
    identity = shared(np.eye(len(basis.nodes)), fit.unit)
    return fit._replace(
        basis=basis,
        origin=fit.origin[variable],
        domain=fit.domain[variable],
        in_newton=identity,
        in_powers=identity,
        coef=identity[0],
    )


def _identities(fit: Summary) -> list[Array]:
    return [shared(np.eye(len(basis.nodes)), fit.unit) for basis in fit.basis.factors]
