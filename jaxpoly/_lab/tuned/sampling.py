"""Draw the x of each dataset, as t on [−1, 1], with an importance weight.

Trial number `REPLICATES * row + r` belongs to replicate r. Its draws depend on the seed, the row
and r alone, so they are the same however the work is divided.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import optimization_barrier as stored

from jaxpoly._types import Array
from jaxpoly._runtime.reduce import maxima, sums

REPLICATES = 16  # independent estimates, whose scatter gives the standard errors
KOROBOV = 325243  # the lattice's multiplier: docs/method.md says how it was chosen
WINDOWS = 22
WINDOW_SHARE = 0.55


class Draws(NamedTuple):
    """The numbers that decide the draws. A plain sampler has no `warp`."""

    key: Array
    shift: Array  # (points, replicates), whole steps of 2⁻³²
    jitter: Array  # a fraction of a step, so that two points of a dataset never tie
    warp: Array | None  # (2, terms): the map of t and its derivative, in Chebyshev polynomials
    widths: Array | None  # of the windows
    share: Array  # of the datasets that are drawn from a window


def fresh_draws(rng: np.random.Generator, points: int, like: Draws, dtype: np.dtype) -> Draws:
    """The same distribution, with new random numbers."""
    shape = (points + 2 * (like.widths is not None), REPLICATES)
    key, shift = (rng.integers(2**32, size=size, dtype=np.uint32) for size in (2, shape))
    reals = jax.tree.map(lambda a: np.asarray(a, dtype), (rng.random(shape), *like[3:]))
    return Draws(key, shift, *reals)


def across_lanes(draws: Draws, rows: int) -> Draws:
    """Repeat what each replicate has of its own, once for each of some rows."""
    shift, jitter = stored([jnp.tile(a, rows) for a in (draws.shift, draws.jitter)])
    return draws._replace(shift=shift, jitter=jitter)


def draw(draws: Draws, row: Array) -> tuple[Array, Array, Array]:
    """t as `(points, lanes)`, the same before the warp, and each dataset's weight."""
    row, shift, jitter = row.astype(jnp.uint32), draws.shift, draws.jitter
    if draws.warp is None:
        bits = threefry(draws.key, stored(row), shift)
    else:
        bits = _lattice(row, len(shift)) + shift
    # Folding the interval makes an integrand periodic, which is what a lattice needs.
    signed = lax.bitcast_convert_type(stored(bits), jnp.int32).astype(jitter.dtype)
    t = stored(jnp.abs(signed + jitter) * 2.0**-30 - 1)
    weight = jnp.ones_like(t[0])
    if draws.widths is not None:
        t, weight = stored(_in_windows(draws, (t[2:] + 1) / 2, (t[0] + 1) / 2, (t[1] + 1) / 2))
    if draws.warp is None:
        return t, t, weight
    warped, slope = (_chebyshev(coef, t) for coef in draws.warp)
    return jnp.clip(warped, -1, 1), t, weight * stored(slope).prod(0)


def threefry(key: Array, a: Array, b: Array) -> Array:
    """The first word of JAX's own generator, Threefry-2x32, written out so that XLA can fuse it."""
    keys = key[0], key[1], key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)
    a, b = a + keys[0], b + keys[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a += b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + (keys[(group + 1) % 3] + group)
    return a


def _lattice(row: Array, points: int) -> Array:
    """A Korobov lattice, ordered by reversed bits so that it is even at any count."""
    for step in (1, 2, 4, 8, 16):
        mask = np.uint32(0xFFFFFFFF // (2**step + 1))
        row = (row >> step) & mask | (row & mask) << step
    return np.array([[pow(KOROBOV, k, 2**32)] for k in range(points)], np.uint32) * stored(row)


def _in_windows(draws: Draws, u: Array, choice: Array, place: Array) -> tuple[Array, Array]:
    """Squeeze some datasets into a window of [0, 1], and weight all by the mixture's density.

    Half of those keep one stray point, since a cluster with a stray is nearly as hard to fit.
    """
    assert draws.widths is not None
    n, widths = len(u), draws.widths[:, None]
    kind = jnp.minimum(choice / jnp.maximum(draws.share, 1e-30), 1) * WINDOWS
    width = jnp.where(
        kind < WINDOWS, jnp.take(draws.widths, kind.astype(jnp.int32), mode="clip"), 1
    )
    strays = (kind % 1 < 0.5) & (np.arange(n) == 0)[:, None]
    # A window's centre is uniform, and it is then pushed inside: that favours the two ends.
    u = stored(jnp.where(strays, u, jnp.clip(place - width / 2, 0, 1 - width) + width * u))
    high, depth = stored(maxima(u, -u, axis=0))
    inner_high, inner_depth = stored(
        maxima(jnp.where(u < high, u, -depth), jnp.where(-u < depth, -u, -high), axis=0)
    )

    def density(low: Array, high: Array, points: int) -> Array:
        earliest = jnp.where(high <= widths, -widths / 2, high - widths)
        latest = jnp.where(low >= 1 - widths, 1 - widths / 2, low)
        crowding = stored(jnp.minimum(widths**-points, jnp.finfo(u.dtype).max / 2**24))
        return sums(jnp.maximum(latest - earliest, 0) * crowding, axis=0)[0] / WINDOWS

    # The order of the points does not matter to a fit, so any of them could be the stray.
    at_an_end = density(-inner_depth, high, n - 1) + density(-depth, inner_high, n - 1)
    with_stray = (at_an_end + (n - 2) * density(-depth, high, n - 1)) / n
    windowed = (density(-depth, high, n) + with_stray) / 2
    return 2 * u - 1, 1 / (1 - draws.share + draws.share * windowed)


def _chebyshev(coef: Array, t: Array) -> Array:
    later, last = coef[-1], 0.0
    for k in reversed(range(1, len(coef) - 1)):
        later, last = 2 * t * later + (coef[k] - last), later
    return t * later + (coef[0] - last)
