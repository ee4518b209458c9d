"""The one solver: build the design matrix, factorise it, and project y on it.

It minimises Σ((y − p(x)) / sigma)² + Σ ridge · coef² over polynomials p with the given powers.
"""

import math
from typing import NamedTuple

from jaxpoly._runtime.ops import join, vecmat
from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import epsilon
from jaxpoly._solver.design import Design, design_matrix, factorise_with_ridge
from jaxpoly._solver.failures import representable
from jaxpoly._solver.long_series import short_design
from jaxpoly._solver.points import Points, Series, is_long, prepare
from jaxpoly._types import Array, Powers, abs

# A column depends on the earlier ones if taking them out leaves it a squared norm below epsilon to
# this power. In float64 that is a length of 3e-13, of which three digits are still right.
DEPENDENT_EXPONENT = 1.6


class Solution(NamedTuple):
    """The fit is `design.offset` + Σₖ z[k] · qₖ. Its first terms are the fit of a lower degree."""

    design: Design
    factors: qr.QR
    determined: Array  # (terms,): `design.determined`, and QR left more of qₖ than rounding
    ok: Array


def least_squares(powers: Powers, points: Points) -> Solution:
    """Fit the `powers` of x, which are in order of degree."""
    design = short_design(powers, points) if is_long(points) else design_matrix(powers, points)
    return project(powers, design, points)


def project(powers: Powers, design: Design, points: Points) -> Solution:
    """Factorise the design, and see which of its terms the points determine."""
    factors = factorise_with_ridge(design, points.ridge)
    # With no powers the fit is the zero polynomial, which needs no data.
    least = epsilon(points.y) ** DEPENDENT_EXPONENT if powers else 0.0
    determined = design.determined & (factors.squared_norms >= least) & (abs(factors.z) < math.inf)
    return Solution(design, factors, determined, ok=points.valid & determined.all(0))


def solve(powers: Powers, series: Series) -> tuple[Array, Array]:
    """Whether the fit succeeded, and its `(degree + 1,)` coefficients in powers of x."""
    solution = least_squares(powers, prepare(series))
    return solution.ok, coefficients(powers, solution)


def coefficients(powers: Powers, solution: Solution) -> Array:
    """The fit in powers of x, as `(degree + 1,)`.

    All are NaN if the fit has failed, and so is any one that overflows or underflows.
    """
    design, factors = solution.design, solution.factors
    coef = vecmat(qr.back_substitute(factors.r, factors.z), design.in_powers)
    coef = join([coef[:1] + design.offset, coef[1:]])
    return representable(powers, coef, solution.ok, design.in_powers, factors.z)
