"""A defensive mixture: a proposal that draws clustered points far more often than chance does.

A fit magnifies noise most when its points form a cluster, with a few strays outside it. Such
datasets are rare, but carry most of the variance.

Describe a dataset by nested intervals. Level 0 takes the empty gap off one end of [0, 1], level 1
the gap off the other end, and each further level one stray off either end. For n uniform points,
level l shrinks the interval by an independent ratio r ~ Beta(n − l, 1). The proposal sometimes
draws r ~ Beta(rate, 1) instead, with a lower rate, which makes a *narrow* level.

Only a fraction of the datasets are drawn so. The rest stay uniform, which bounds the weight:

    weight = 1 / (1 − fraction + fraction · density of clustered datasets)

A. Rényi (1953), On the theory of order statistics.
T. Hesterberg (1995), Weighted average importance sampling and defensive mixture distributions.
"""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxpoly._runtime.layout import barrier, maxima, stack
from jaxpoly._types import Array

# These gave the least scatter on average, for degrees 3 to 9 and from 2d + 2 points upward.
# The scatter changes little with any of them.
FRACTION = 0.7
GAP_CHANCES = (0.9, 0.7)
STRAY_CHANCE = 0.45


class Limits(NamedTuple):
    """How narrow the clusters may be made."""

    rate: float
    width: float  # of the interval that level 0 aims at


# Where the error grows without bound as a cluster narrows, only a fit through the origin meets the
# least rate. Where it levels off, narrow clusters would be wasted.
UNBOUNDED, BOUNDED = Limits(rate=0.5, width=0.05), Limits(rate=2.0, width=0.3)


class Mixture(NamedTuple):
    """There are at least two levels, and no more than there are points."""

    chance: tuple[float, ...]  # that each level is narrow; more than 0 and less than 1
    rate: tuple[float, ...]
    pull: float  # multiplies the odds r / (1 − r) of a narrow level 0: a cluster is worst at an end


def for_degree(points: int, degree: int, strays: int, unbounded: bool) -> Mixture:
    """A mixture that draws each cluster about as often as it adds to the variance."""
    limits = UNBOUNDED if unbounded else BOUNDED
    level = np.arange(min(2 + strays, points))
    # Narrowing a cluster by a ratio multiplies the variance by that to the power −2 (degree − s),
    # where s strays lie outside it.
    power = 2 * np.maximum(degree - np.maximum(level - 1, 0), 0)
    rate = np.maximum(points - level - power, limits.rate)
    chance = *GAP_CHANCES, *[STRAY_CHANCE] * (len(level) - 2)
    # A cluster at one end has a chance of widthⁿ, and magnifies as a Chebyshev polynomial grows
    # outside it. The pull takes level 0's median to the width at which their product peaks.
    peak, median = max(1 - (2 * degree / points) ** 2, limits.width), 2 ** (-1 / rate[0])
    odds_wanted, odds_given = peak * (1 - median), median * (1 - peak)
    pull = odds_wanted / max(odds_given, odds_wanted)
    return Mixture(chance, tuple(rate.tolist()), float(pull))


def draw(mixture: Mixture, fraction: Array, u: Array, choice: Array) -> tuple[Array, Array]:
    """One dataset's points on [0, 1] and its weight, from uniform `u` and a uniform `choice`."""
    u = barrier(jnp.where(choice < fraction, _clustered(mixture, u), u))
    weight = 1 / (1 - fraction + fraction * _density(mixture, u))
    return u, jnp.maximum(weight, jnp.finfo(u.dtype).tiny)


def _clustered(mixture: Mixture, u: Array) -> Array:
    """Level l uses up u[l], for its side, for whether it is narrow and for its ratio."""
    chance, rate = np.array([mixture.chance, mixture.rate], u.dtype)
    point, level = np.arange(len(u)), np.arange(len(rate))
    rest = abs(2 * u[: len(level)] - 1)
    narrow = rest < chance
    uniform = jnp.where(narrow, rest / chance, (1 - rest) / (1 - chance))
    ratio = jnp.exp(jnp.log(uniform) / jnp.where(narrow, rate, (len(u) - level).astype(u.dtype)))
    pull = jnp.where(narrow & (level == 0), mixture.pull, 1)
    ratios = barrier(pull * ratio / (1 - ratio + pull * ratio))

    # From the inside out. Point l ends level l's interval, which holds all the later points.
    points = jnp.where(point < len(level), 1, u)
    for k in reversed(range(len(level))):
        shrunk, flipped = ratios[k] * points, k == 1 or u[k] < 0.5
        points = jnp.where(point < k, points, jnp.where(flipped, 1 - shrunk, shrunk))
    return points


def _density(mixture: Mixture, u: Array) -> Array:
    """The density of `_clustered` at u: the mean over every order in which it could take strays."""
    strays = len(mixture.rate) - 2

    def log(width: Array) -> Array:
        return jnp.log(jnp.maximum(width, jnp.finfo(u.dtype).tiny))

    def factor(level: np.ndarray | int, log_ratio: Array, log_pull: Array | float = 0.0) -> Array:
        """The density of a level's ratio, over what it is for uniform points."""
        chance, rate = np.array([mixture.chance, mixture.rate], u.dtype)[:, level]
        uniform = np.asarray(len(u) - level, u.dtype)
        return (
            1 - chance + chance * rate / uniform * jnp.exp((rate - uniform) * log_ratio + log_pull)
        )

    ends = _order_statistics(u, strays + 1)
    # log_width[i, j] is for the interval that leaves out i strays below and j above.
    log_width = barrier(log(ends[:, 0] + ends[:, 1, None]))

    # Levels 0 and 1 take the two gaps, in either order. `first` is level 0's ratio for each order.
    first = ends[0] + np.array([0, 1], u.dtype)
    log_pull = math.log(mixture.pull) - (mixture.rate[0] + 1) * log(
        first + mixture.pull * (1 - first)
    )
    gaps = barrier(factor(0, log(first), log_pull) * factor(1, log_width[0, 0] - log(first)))
    # From interval [i, j], the next level takes a stray from below or from above.
    level = np.minimum(2 + np.indices((strays, strays)).sum(0), strays + 1)
    below = barrier(factor(level, log_width[1:, :-1] - log_width[:-1, :-1]))
    above = barrier(factor(level, log_width[:-1, 1:] - log_width[:-1, :-1]))

    @functools.cache
    def from_here(i: int, j: int) -> Array | float:
        """The mean product of the factors still to come, with i strays gone below and j above."""
        if i + j == strays:
            return 1.0
        return (below[i, j] * from_here(i + 1, j) + above[i, j] * from_here(i, j + 1)) / 2

    return (gaps[0] + gaps[1]) / 2 * from_here(0, 0)


def _order_statistics(u: Array, count: int) -> Array:
    """`(count, 2)`: row k has the k-th highest u, and minus the k-th lowest. Sorting is slower."""
    signed, least = u[:, None] * np.array([1, -1], u.dtype), np.array([0, -1], u.dtype)
    last, rows = barrier(u[:2] + 2), []  # any two numbers above every point
    for _ in range(count):
        (last,) = maxima(jnp.where(signed < last, signed, least))
        rows.append(last)
    return stack(*rows)
