"""Draw the x of one dataset, scaled to t on [−1, 1], by importance sampling.

The points come from a proposal of density q in place of the uniform density p. The dataset gets the
weight p(t) / q(t), so that for any figure g,

    E_p[g(t)] = E_q[weight · g(t)].

The proposal has up to two parts, `clusters` and `vegas`. They transform uniform numbers, which come
from randomised quasi-Monte Carlo. With no proposal, the points are independent and the weight is 1.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._lab.plan import REPLICATES
from jaxpoly._lab.polynomial import clusters, vegas
from jaxpoly._runtime.layout import barrier
from jaxpoly._types import Array

KOROBOV = 325243  # the lattice's multiplier: docs/method.md says how it was chosen


class Sampler(NamedTuple):
    """What is compiled in."""

    lattice: bool  # or else the uniform numbers are independent
    clusters: clusters.Mixture | None


class Proposal(NamedTuple):
    """What the pilot tunes."""

    clustered: Array  # the fraction of the datasets that are drawn as clusters
    vegas: vegas.Map | None


class Seed(NamedTuple):
    """What makes one replicate independent of the others. It has an entry for each point."""

    bits: Array  # the lattice's shift, in steps of 2⁻³², or the keys of independent draws
    jitter: Array  # a fraction of a step, so that two points of a dataset never tie


class Drawn(NamedTuple):
    t: Array  # (points,)
    weight: Array
    before_vegas: Array  # (points,): t before the map, from which the map learns


def seeds(rng: np.random.Generator, sampler: Sampler, points: int, dtype: np.dtype) -> Seed:
    """A `Seed` for each replicate, along the last axis. A mixture takes one more number."""
    shape = points + (sampler.clusters is not None), REPLICATES
    return Seed(rng.integers(2**32, size=shape, dtype=np.uint32), rng.random(shape).astype(dtype))


def draw(sampler: Sampler, proposal: Proposal, seed: Seed, index: Array) -> Drawn:
    """Dataset number `index` of the replicate that has this seed."""
    index = index.astype(np.uint32)
    bits = _lattice(seed.bits, index) if sampler.lattice else barrier(threefry(seed.bits, index))
    # The tent transform: folding [−1, 1] at 0 makes any integrand periodic, as a lattice needs.
    signed = lax.bitcast_convert_type(bits, jnp.int32).astype(seed.jitter.dtype)
    u: Array = abs(signed + seed.jitter) * 2.0**-31
    weight: Array = jnp.ones((), u.dtype)
    if sampler.clusters is not None:
        u = barrier(u)
        u, weight = clusters.draw(sampler.clusters, proposal.clustered, u[1:], choice=u[0])
    if proposal.vegas is None:
        return Drawn(2 * u - 1, weight, 2 * u - 1)
    t = barrier(2 * u - 1)
    mapped, jacobian = vegas.apply(proposal.vegas, t)
    return Drawn(mapped, weight * jacobian, t)


def _lattice(shift: Array, index: Array) -> Array:
    """A point of a shifted Korobov lattice: reversed(index) · (1, a, a², …) + shift, modulo 2³².

    Reversing the bits of the index spreads any number of points evenly.
    F. J. Hickernell (2002), Obtaining O(N^(−2+ε)) convergence for lattice quadrature rules.
    """
    for step in (1, 2, 4, 8, 16):
        mask = np.uint32(0xFFFFFFFF // (2**step + 1))
        index = (index >> step) & mask | (index & mask) << step
    generator = np.array([pow(KOROBOV, k, 2**32) for k in range(len(shift))], np.uint32)
    return generator * barrier(index) + shift


def threefry(key: Array, index: Array) -> Array:
    """Random bits from JAX's own generator, Threefry-2x32, with the key (key, 0).

    It is written out because XLA then fuses it, at over twice the speed of `jax.random`.
    J. Salmon, M. Moraes, R. Dror and D. Shaw (2011), Parallel random numbers: as easy as 1, 2, 3.
    """
    keys = key, 0 * key, key ^ np.uint32(0x1BD11BDA)
    a, b = index + keys[0], keys[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a += b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + (keys[(group + 1) % 3] + group)
    return a
