"""Where the points do not determine every term: the fit whose coefficients have the least norm.

Adding a null polynomial, which is 0 at every point, changes no residual. The one factorisation
finds them all: they are the qₖ of which QR leaves nothing. This is for one NumPy series.
"""

import numpy as np

from jaxpoly._solver import qr
from jaxpoly._solver.design import design_matrix
from jaxpoly._solver.least_squares import Solution, project
from jaxpoly._solver.points import Points, Series, prepare
from jaxpoly._solver.summary import Summary, summary_of
from jaxpoly._types import Array, Powers

# Null polynomials whose coefficients are smaller than this, against the largest, are not used. It
# would take so much of them that their rounding errors showed in the fit.
SMALLEST_NULL = 1e-8


def null_polynomials(powers: Powers, points: Points) -> tuple[Array, Array, Array]:
    """Whether each term is determined, and the others' qₖ in the Newton basis and in powers."""
    solution = project(powers, design_matrix(powers, points), points)
    in_newton, in_powers = (rows[~solution.determined] for rows in _polynomials(solution))
    return solution.determined, in_newton, in_powers


def least_norm(powers: Powers, series: Series) -> Summary:
    """The norm leaves out the constant, which must be the first term. The errors are unknown."""
    points = prepare(series)
    solution = project(powers, design_matrix(powers, points), points)
    (in_newton, in_powers), is_null = _polynomials(solution), ~solution.determined
    z = np.where(is_null, 0, solution.factors.z)
    z[0] += solution.design.offset / in_newton[0, 0]
    z[is_null] = np.linalg.lstsq(in_powers[is_null, 1:].T, -z @ in_powers[:, 1:], SMALLEST_NULL)[0]
    summary = summary_of(powers, series, points, solution)
    return summary._replace(
        ok=points.valid & (points.used > 0) & np.isfinite(z).all(),
        coef=z @ in_powers,
        in_newton=in_newton.T,
        in_powers=in_powers.T,
        z=z,
        dof=0 * summary.dof,
    )


def _polynomials(solution: Solution) -> tuple[Array, Array]:
    """Each qₖ as a row, in the Newton basis and in powers."""
    design, r = solution.design, solution.factors.r
    return qr.orthogonalise(r, design.in_newton), qr.orthogonalise(r, design.in_powers)
