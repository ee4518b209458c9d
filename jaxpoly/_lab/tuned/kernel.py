"""The compiled work: draw a chunk of datasets, fit them side by side, and add up their moments.

`optimization_barrier` marks a value to compute once. XLA would otherwise repeat it at each use.
"""

import math
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import optimization_barrier

from jaxpoly._lab.target import Target
from jaxpoly._lab.tuned.fitting import Fits, Method, Numbers, fit_lanes
from jaxpoly._lab.tuned.sampling import REPLICATES, Draws, across_lanes, draw, with_noise
from jaxpoly._runtime.reduce import maxima, sums
from jaxpoly._types import Array

SAMPLE = 4096  # datasets that a call can show in full
MOST_SHOWN = 256  # points of each; the pilot has no use for more
SLOTS = 256  # running maxima, by trial number, from which the tail is judged


class Plan(NamedTuple):
    """What is compiled in."""

    target: Target
    method: Method
    lanes: int  # datasets in a chunk: some rows of every replicate


class Share(NamedTuple):
    """One worker's chunks, in runs. The last chunk of each run is shown in full."""

    first: Array
    runs: Array
    length: Array
    sizes: Array  # of the replicates


class Totals(NamedTuple):
    """Weighted sums for each replicate, along the last axis, and the maxima."""

    counts: (
        Array  # (4, degrees): of 1, of the training error, of dropped datasets, and their number
    )
    deviation: Array  # (degrees, nodes)
    outer: Array  # (degrees, turns, nodes): the deviation with itself, as `unfolded` takes it
    noise: Array | None  # (unknowns, nodes, nodes): basis ⊗ partners
    peaks: Array  # (degrees, slots), of weight × error


class Sample(NamedTuple):
    """Some datasets in full, along the last axis. One that was dropped has zeros."""

    unwarped: Array | None
    weight: Array  # for each degree
    deviation: Array
    error: Array


class Output(NamedTuple):
    totals: Totals
    sample: Sample


def run_share(plan: Plan, common: tuple[Numbers, Draws], share: Share) -> Output:
    numbers, rows = common[0], plan.lanes // REPLICATES
    draws, sizes = across_lanes(common[1], rows), optimization_barrier(jnp.tile(share.sizes, rows))

    @jax.jit  # so that it is traced once
    def chunk(index: Array) -> Output:
        t, unwarped, weight = draw(draws, index * rows)
        x = numbers.middle[0] + (numbers.middle[1] + numbers.half_width * t)
        y = with_noise(draws, index * rows, plan.target(jnp, x) * numbers.inverse_unit)
        fits = fit_lanes(plan.method, numbers, x, optimization_barrier(y))
        row = index * rows + lax.iota(jnp.int32, plan.lanes) // REPLICATES
        weight = jnp.where(row < sizes, weight, 0)
        used = optimization_barrier(jnp.where(fits.kept, weight, 0))
        sample = Sample(
            None if draws.proposal.warp is None else unwarped[:MOST_SHOWN],
            used,
            fits.deviation,
            fits.error,
        )
        return Output(_totals(plan, numbers, index, fits, weight, used), sample)

    def add_chunk(index: Array, so_far: Output) -> Output:
        new = chunk(index)
        return Output(merge(jnp, so_far.totals, new.totals), new.sample)

    def add_run(run: Array, so_far: tuple[Output, Sample]) -> tuple[Output, Sample]:
        def paste(whole: Array, part: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(whole, part[..., :SAMPLE], run * plan.lanes, -1)

        first = share.first + run * share.length
        last = lax.fori_loop(first, first + share.length, add_chunk, so_far[0])
        return last, jax.tree.map(paste, so_far[1], last.sample)

    like, room = jax.eval_shape(chunk, share.first), SAMPLE + -SAMPLE % min(plan.lanes, SAMPLE)
    blank = jax.tree.map(lambda a: jnp.zeros((*a.shape[:-1], room), a.dtype), like.sample)
    last, sample = lax.fori_loop(
        jnp.int32(0), share.runs, add_run, (jax.tree.map(jnp.zeros_like, like), blank)
    )
    return Output(last.totals, sample)


def merge(xp: ModuleType, a: Totals, b: Totals) -> Totals:
    return jax.tree.map(xp.add, a, b)._replace(peaks=xp.maximum(a.peaks, b.peaks))


def unfolded(outer: np.ndarray) -> np.ndarray:
    """Symmetric matrices `(..., nodes, nodes)`, from the half of each that the kernel adds up."""
    size = outer.shape[-1]
    whole, rows, columns = np.empty((*outer.shape[:-2], size, size)), np.arange(size), _turns(size)
    whole[..., rows, columns] = whole[..., columns, rows] = outer
    return whole


def _turns(size: int) -> np.ndarray:
    """Pairing each node with itself, and with the next half of them in a ring, makes every pair."""
    return (np.arange(size // 2 + 1)[:, None] + np.arange(size)) % size


def _totals(
    plan: Plan, numbers: Numbers, index: Array, fits: Fits, weight: Array, used: Array
) -> Totals:
    def by_replicate(terms: Array) -> Array:
        return sums(terms.reshape(*terms.shape[:-1], -1, REPLICATES), axis=-2)[0]

    training, lost = jnp.where(used > 0, used * fits.training, 0), weight - used
    counts = optimization_barrier(jnp.stack([used, training, lost, (lost > 0).astype(used.dtype)]))
    weighted, noise = used[:, None] * fits.deviation, None
    if numbers.noise is not None:  # each k goes by the lowest degree that has it
        unknowns = np.array(plan.method.counts)
        rows = [np.where(unknowns > k, unknowns, np.inf).argmin() for k in range(len(fits.basis))]
        own = jnp.stack([used[row] for row in rows])[:, None]
        left, right = optimization_barrier(
            [jnp.where(own > 0, a, 0) for a in (own * fits.basis, fits.partners)]
        )
        noise = by_replicate(left[:, :, None] * right[:, None])
    outer = by_replicate(weighted[:, None] * fits.deviation[:, _turns(weighted.shape[1])])
    return Totals(
        by_replicate(counts),
        by_replicate(weighted),
        outer,
        noise,
        _in_slots(used * fits.error, index),
    )


def _in_slots(errors: Array, chunk: Array) -> Array:
    """Spread a narrow chunk's errors over enough slots, or fold a wide one's into few enough."""
    lanes = errors.shape[-1]
    if lanes >= 2 * SLOTS:
        return maxima(errors.reshape(len(errors), -1, math.gcd(lanes, SLOTS)), axis=1)[0]
    copies = -(-SLOTS // lanes)
    return (
        jnp.where(np.arange(copies).repeat(lanes) == chunk % copies, jnp.tile(errors, copies), 0)
        if copies > 1
        else errors
    )
