"""Squeeze some datasets into nested windows of [0, 1], and weight them all to make up for it.

Noise is magnified most by a cluster of points with a few strays, each at a scale of its own. To
draw those, peel a dataset from the outside. Level 0 takes away the gap at one end of the domain,
level 1 the gap at the other, and each further level a stray at either end. For n uniform points,
level l shrinks the window by a ratio with the distribution Beta(n − l, 1), whatever the other
levels did (Rényi, On the theory of order statistics, 1953). A level that is *squeezed* draws its
ratio from Beta(rate, 1) instead, with a lower rate.

The other datasets stay uniform, which bounds every weight (Hesterberg, Weighted average importance
sampling and defensive mixture distributions, 1995).
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as stored

from jaxpoly._runtime.reduce import maxima
from jaxpoly._types import Array

# These gave the least scatter on average, for degrees 3 to 9 and from 2d + 2 points upward.
# The scatter changes little with any of them.
SHARE = 0.7
FIRST_CHANCES = (0.9, 0.7)
STRAY_CHANCE = 0.45


class Limits(NamedTuple):
    """How hard to squeeze, at most."""

    rate: float
    width: float  # of the window that level 0 aims at


# Where the error grows without bound as a cluster narrows, only a fit through the origin meets the
# least rate. Where it levels off, narrow clusters would be wasted.
UNBOUNDED, BOUNDED = Limits(rate=0.5, width=0.05), Limits(rate=2.0, width=0.3)


class Windows(NamedTuple):
    """How datasets are squeezed. There are at least two levels, and no more than points."""

    share: Array  # of the datasets that are drawn by peeling
    chance: Array  # (levels,): that a level is squeezed; more than 0 and less than 1
    rate: Array  # (levels,)
    pull: Array  # multiplies the odds of a squeezed level 0, as a cluster is worst near an end


def for_degree(points: int, degree: int, strays: int, unbounded: bool) -> Windows:
    """Windows that draw each cluster about as often as its share of the noise's variance."""
    limits = UNBOUNDED if unbounded else BOUNDED
    level = np.arange(min(2 + strays, points))
    # Narrowing a cluster by a ratio multiplies the variance by that to the power −2 (degree − s),
    # where s strays lie outside it.
    power = 2 * np.maximum(degree - np.maximum(level - 1, 0), 0)
    rate = np.maximum(points - level - power, limits.rate)
    chance = np.array([*FIRST_CHANCES, *[STRAY_CHANCE] * (len(level) - 2)])
    # A window at one end has a chance of widthⁿ, and magnifies as a Chebyshev polynomial grows
    # outside it. The pull takes level 0's median to the width at which their product peaks.
    peak, median = max(1 - (2 * degree / points) ** 2, limits.width), 2 ** (-1 / rate[0])
    odds_wanted, odds_given = peak * (1 - median), median * (1 - peak)
    pull = odds_wanted / max(odds_given, odds_wanted)
    return Windows(np.array(SHARE), chance, rate, np.array(pull))


def in_windows(windows: Windows, u: Array, choice: Array) -> tuple[Array, Array]:
    """Points `(n, lanes)` and their weights, from uniform `u` and a uniform `choice` for each."""
    u = stored(jnp.where(choice < windows.share, _peeled(windows, u), u))
    weight = 1 / (1 - windows.share + windows.share * _density(windows, u))
    return u, jnp.maximum(weight, jnp.finfo(u.dtype).tiny)


def _peeled(windows: Windows, u: Array) -> Array:
    """Each level uses up one number, for its side, for whether it is squeezed and for its ratio."""
    n, levels = len(u), len(windows.rate)
    chance, rate = windows.chance[:, None], windows.rate[:, None]
    from_top, rest = u[:levels] < 0.5, jnp.abs(2 * u[:levels] - 1)
    squeezed = rest < chance
    uniform = jnp.where(squeezed, rest / chance, (1 - rest) / (1 - chance))
    natural = n - jnp.arange(levels, dtype=u.dtype)[:, None]
    ratios = stored(jnp.exp(jnp.log(uniform) / jnp.where(squeezed, rate, natural)))

    pull = jnp.where(squeezed[0], windows.pull, 1)
    first = pull * ratios[0] / (1 - ratios[0] + pull * ratios[0])
    low, high = jnp.zeros_like(first), jnp.ones_like(first)
    edges = []
    for level in range(levels):
        top = ~from_top[0] if level == 1 else from_top[level]
        width = (high - low) * (ratios[level] if level else first)
        low, high = stored((jnp.where(top, low, high - width), jnp.where(top, low + width, high)))
        edges.append(jnp.where(top, high, low))
    return jnp.concatenate([jnp.stack(edges), low + (high - low) * u[levels:]])


def _density(windows: Windows, u: Array) -> Array:
    """Of peeled datasets, relative to uniform ones: the mean over every order of peeling."""
    n, tiny = len(u), jnp.finfo(u.dtype).tiny

    def log(width: Array) -> Array:
        return stored(jnp.log(jnp.maximum(width, tiny)))

    def factor(level: int, log_ratio: Array, log_pull: Array | float = 0.0) -> Array:
        chance, rate, natural = windows.chance[level], windows.rate[level], n - level
        squeezed = rate / natural * jnp.exp((rate - natural) * log_ratio + log_pull)
        return 1 - chance + chance * squeezed

    high, depth = stored(maxima(u, -u, axis=0))
    first = jnp.stack([high, 1 + depth])
    pulled = first + windows.pull * (1 - first)
    log_pull = jnp.log(windows.pull) - (windows.rate[0] + 1) * log(pulled)
    log_first, log_width = log(first), log(high + depth)[None]
    density = (factor(0, log_first, log_pull) * factor(1, log_width - log_first)).mean(0)[None]

    # Row i of `density` and of `log_width` is for i strays peeled from below, the rest from above.
    highs, depths = [high], [depth]
    for level in range(2, len(windows.rate)):
        inside = jnp.where(u < high, u, 0), jnp.where(-u < depth, -u, -1)
        high, depth = stored(maxima(*inside, axis=0))
        highs, depths = [high, *highs], [*depths, depth]
        inner = log(jnp.stack(highs) + jnp.stack(depths))
        from_above = density * factor(level, inner[:-1] - log_width)
        from_below = density * factor(level, inner[1:] - log_width)
        both = jnp.pad(from_above, [(0, 1), (0, 0)]) + jnp.pad(from_below, [(1, 0), (0, 0)])
        density, log_width = stored(both / 2), inner
    return density.sum(0)
