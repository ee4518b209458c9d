"""Draw the x of each dataset, as t on [−1, 1], with an importance weight.

Trial number `REPLICATES * row + r` belongs to replicate r. Its draws depend on the seed, the row
and r alone, so they are the same however the work is divided.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import optimization_barrier as stored

from jaxpoly._lab.tuned.windows import Windows, in_windows
from jaxpoly._types import Array

REPLICATES = 16  # independent estimates, whose scatter gives the standard errors
KOROBOV = 325243  # the lattice's multiplier: docs/method.md says how it was chosen


class Warp(NamedTuple):
    """An increasing map of [−1, 1] onto itself, in powers of t."""

    value: Array
    slope: Array


class Proposal(NamedTuple):
    """The distribution of the datasets. With neither part, they are plain independent draws."""

    warp: Warp | None = None
    windows: Windows | None = None
    scatter: Array | None = None  # the standard deviation of noise that is drawn, if any


class Draws(NamedTuple):
    """The numbers that decide the draws."""

    proposal: Proposal
    key: Array
    shift: Array  # (points, replicates), whole steps of 2⁻³²; windows take one more row
    jitter: Array  # a fraction of a step, so that two points of a dataset never tie


class Drawn(NamedTuple):
    """Datasets, along the last axis."""

    t: Array
    unwarped: Array
    weight: Array


def fresh_draws(
    rng: np.random.Generator, points: int, proposal: Proposal, dtype: np.dtype
) -> Draws:
    """New random numbers for a distribution."""
    shape = (points if proposal.windows is None else points + 1, REPLICATES)
    key, shift = (rng.integers(2**32, size=size, dtype=np.uint32) for size in (2, shape))
    proposal = jax.tree.map(lambda a: np.asarray(a, dtype), proposal)
    return Draws(proposal, key, shift, rng.random(shape).astype(dtype))


def across_lanes(draws: Draws, rows: int) -> Draws:
    """Repeat what each replicate has of its own, once for each of some rows."""
    shift, jitter = stored([jnp.tile(a, rows) for a in (draws.shift, draws.jitter)])
    return draws._replace(shift=shift, jitter=jitter)


def draw(draws: Draws, first_row: Array) -> Drawn:
    """The x of one dataset in each lane, as t of shape `(points, lanes)`."""
    shift, jitter, (warp, windows, _) = draws.shift, draws.jitter, draws.proposal
    if warp is None:
        bits = _random_bits(draws.key, first_row, shift)
    else:
        bits = _lattice(_rows(first_row, shift.shape[1], REPLICATES), len(shift)) + shift
    # Folding the interval makes an integrand periodic, which is what a lattice needs (Hickernell,
    # Obtaining O(N^(−2+ε)) convergence for lattice quadrature rules, 2002).
    signed = lax.bitcast_convert_type(bits, jnp.int32).astype(jitter.dtype)
    t = jnp.abs(signed + jitter) * 2.0**-30 - 1
    t = t if warp is None else stored(t)
    weight = jnp.ones_like(t[0])
    if windows is not None:
        # A run whose pilot finds no use for the windows skips their cost, with no new program.
        t, weight = lax.cond(windows.share > 0, _squeezed, lambda _, t: (t[1:], weight), windows, t)
    if warp is None:
        return Drawn(t, t, weight)
    warped, slope = _horner(warp.value, t), stored(_horner(warp.slope, t))
    return Drawn(
        stored(jnp.clip(warped, -1, 1)),
        t,
        weight * stored(functools.reduce(jnp.multiply, list(slope))),
    )


def with_noise(draws: Draws, first_row: Array, y: Array) -> Array:
    """y, with normal noise if the proposal has any. Only the pilot's has."""
    scatter = draws.proposal.scatter
    if scatter is None:
        return y

    def noisy() -> Array:
        bits = _random_bits(~draws.key, first_row, draws.shift[: len(y)])
        uniform = ((bits >> 9).astype(jnp.float32) + 0.5) * 2.0**-22 - 1  # exact, and never ±1
        return y + scatter * 2**0.5 * lax.erf_inv(uniform).astype(y.dtype)

    return lax.cond(scatter > 0, noisy, lambda: y)


def threefry(key: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Both words of JAX's own generator, Threefry-2x32, written out so that XLA can fuse it.

    Salmon, Moraes, Dror and Shaw, Parallel random numbers: as easy as 1, 2, 3 (2011).
    """
    keys = key[0], key[1], key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)
    a, b = a + keys[0], b + keys[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a += b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + (keys[(group + 1) % 3] + group)
    return a, b


def _random_bits(key: Array, first_row: Array, shift: Array) -> Array:
    """Two neighbouring lanes take one word each of the same draw."""
    pairs = shift.shape[1] // 2
    row = _rows(first_row, pairs, REPLICATES // 2)
    a, b = threefry(
        key, row, stored(jnp.tile(shift[:, : REPLICATES // 2], 2 * pairs // REPLICATES))
    )
    return stored(jnp.where(np.arange(2) == 0, a[..., None], b[..., None])).reshape(shift.shape)


def _rows(first: Array, lanes: int, repeats: int) -> Array:
    return first.astype(jnp.uint32) + np.arange(lanes, dtype=np.uint32) // repeats


def _lattice(row: Array, points: int) -> Array:
    """A Korobov lattice, ordered by reversed bits so that it is even at any count."""
    for step in (1, 2, 4, 8, 16):
        mask = np.uint32(0xFFFFFFFF // (2**step + 1))
        row = (row >> step) & mask | (row & mask) << step
    return np.array([[pow(KOROBOV, k, 2**32)] for k in range(points)], np.uint32) * stored(row)


def _squeezed(windows: Windows, t: Array) -> tuple[Array, Array]:
    u, weight = in_windows(windows, (t[1:] + 1) / 2, choice=(t[0] + 1) / 2)
    return 2 * u - 1, weight


def _horner(coef: Array, t: Array) -> Array:
    return functools.reduce(lambda total, c: total * t + c, list(coef)[::-1])
