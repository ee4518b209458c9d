"""How valid data can fail: x too close together, collinear variables, and sizes out of range."""

import functools
import math

import numpy as np

from jaxpoly._runtime.ops import largest, namespace, roll, shared, smallest
from jaxpoly._solver.arithmetic import epsilon, finfo, reciprocal
from jaxpoly._solver.newton import Leja
from jaxpoly._solver.points import Points
from jaxpoly._solver.products import ProductBasis
from jaxpoly._solver.variables import are_fitted
from jaxpoly._types import Array, Powers, abs

DISTINCT_EXPONENT = 0.8  # of epsilon, which makes 3e-13 in float64
EXTREME = 1e100  # within this size and its reciprocal, float64 neither overflows nor underflows


def distinct_nodes(leja: Leja, lowest: int) -> Array:
    """For each ωₖ from `lowest` on, whether its node is a new x.

    It is not if it repeats an earlier node but for rounding, as among 0.3, 1 and 0.1 + 0.2. That
    shows as a distance far smaller than any between the earlier nodes. The second node has no such
    distance to go by, so it need only differ from the first.
    """
    nodes = leja.basis.nodes[lowest:]
    # Adding this leaves only the entries [j, k] with j < k in a minimum over j.
    only_earlier = shared(_infinite_lower_triangle(len(nodes)), nodes[0])
    to_nearest = smallest(abs(nodes[:, None] - nodes) + only_earlier)  # infinite for k = 0
    closest_so_far = roll(namespace(nodes).minimum.accumulate(to_nearest), 1)
    distinct = to_nearest > epsilon(nodes) ** DISTINCT_EXPONENT * closest_so_far
    return leja.nonzero[lowest:] & (distinct | (closest_so_far == math.inf))


def column_rounding(basis: ProductBasis, points: Points) -> Array:
    """The squared norm of the rounding errors in a column whose largest entries are about 1.

    Variables may be collinear but for their own rounding, as seconds and days since 1970 are. That
    is eps · |u| in each, against the span between its first two nodes.
    """
    xp, eps = namespace(points.y), epsilon(points.y)
    error = eps**DISTINCT_EXPONENT
    for nodes, _ in basis.factors:
        if len(nodes) > 1:
            span = abs(nodes[1] - nodes[0])
            error = xp.maximum(error, 4 * eps * abs(nodes[0]) * reciprocal(span, span > 0))
    # Past the root of eps, the numbers are more likely exact, as counts are, than so coarse.
    return xp.minimum(error, eps**0.5) ** 2 * xp.maximum(points.used, 1).astype(points.y.dtype)


def representable(powers: Powers, coef: Array, ok: Array, in_powers: Array, z: Array) -> Array:
    """`coef`, with NaN where the fit is not `ok`, or where one overflows or underflows.

    A coefficient of 0 may be true, or an underflow. The size that it would typically have tells
    which. That comes from the columns' coefficients `in_powers`, and from the fit's z.
    """
    xp, tiny, sizes = namespace(coef), finfo(coef.dtype).tiny, abs(coef)
    ordinary = ok & (sizes > 1 / EXTREME) & (sizes < EXTREME) if xp is np else None
    if ordinary is not None and np.count_nonzero(ordinary) == coef.size:
        return coef  # the checks below would add a tenth to a small fit's time
    scale, y_size = largest(abs(in_powers)), largest(abs(z))
    too_small = (scale < tiny) | ((sizes < tiny) & (scale * y_size < tiny / epsilon(coef)))
    is_fitted = shared(are_fitted(powers), y_size)
    # With a scale of 1 or more, a tiny coefficient only reflects a tiny y.
    underflows = is_fitted & too_small & (scale < 1) & (y_size > 0)
    return xp.where(ok & xp.isfinite(coef) & ~underflows, coef, math.nan)


@functools.cache
def _infinite_lower_triangle(size: int) -> np.ndarray:
    return np.tril(np.full((size, size), math.inf))
