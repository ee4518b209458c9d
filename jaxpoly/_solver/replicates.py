"""Pool the points that share an x, so that each x can be left out whole."""

import math

from jaxpoly._solver.factor import Model, lowered
from jaxpoly._solver.points import Points, Series, weights_of
from jaxpoly._types import Array, Namespace


def pooled(xp: Namespace, model: Model, points: Points) -> Series:
    """A series with the same fit: one point at each x, and gaps after them.

    Each has the weighted mean of its replicates as y, and the standard error of that as sigma.
    """
    series = points.series
    offset, y = lowered(xp, model, points)
    weight = weights_of(xp, points)
    keys = [series.x] if series.x_low is None else [series.x_low, series.x]
    keys = xp.broadcast_arrays(*keys, y, weight)[:-2]
    order = xp.argsort(keys[0], axis=0) if len(keys) == 1 else xp.lexsort(keys, axis=0)

    def in_order(values: Array) -> Array:
        return xp.take_along_axis(xp.broadcast_to(values, order.shape), order, 0)

    keys = [in_order(key) for key in keys]
    changes = sum(key[1:] != key[:-1] for key in keys) > 0
    group = xp.cumsum(xp.concatenate([xp.zeros(order[:1].shape, bool), changes]), 0)
    mass, total = (xp.group_sums(in_order(values), group) for values in (weight, weight * y))
    *low, x = (xp.group_values(key, group) for key in keys)
    inverse = xp.reciprocal(mass, mass > 0)
    sigma = xp.where(mass > 0, points.unit * xp.safe_sqrt(inverse), math.inf)
    y = offset + xp.zeros_like(total)
    return Series(x, y, sigma, series.ridge, low[0] if low else None, total * inverse)
