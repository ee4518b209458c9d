"""The compiled work: draw a chunk of datasets, fit them side by side, and add up their moments.

A chunk is some consecutive rows of one replicate. Chunk c belongs to replicate c % REPLICATES.
"""

from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._lab.target import Target
from jaxpoly._lab.tuned.fitting import Fits, Method, Numbers, fit_lanes
from jaxpoly._lab.tuned.sampling import REPLICATES, Draws, draw, with_noise
from jaxpoly._runtime.jax_ops import stored
from jaxpoly._runtime.reduce import maxima, sums
from jaxpoly._types import Array

SAMPLE = 4096  # datasets that a call can show in full
MOST_SHOWN = 256  # points of each; the pilot has no use for more
SLOTS = 16  # running maxima in each replicate, by row number, from which the tail is judged


class Plan(NamedTuple):
    """What is compiled in."""

    target: Target
    method: Method
    lanes: int  # datasets in a chunk: a power of two, and no fewer than the slots


class Share(NamedTuple):
    """One worker's chunks, from `first` up to `stop`."""

    first: Array
    stop: Array
    stride: Array  # 1, or REPLICATES for a sample, which comes from a single replicate
    sizes: Array  # of the replicates


class Totals(NamedTuple):
    """Weighted sums, and the maxima. The axes are replicates, degrees, and then any nodes."""

    weight: Array
    lost_weight: Array  # of the datasets that were dropped
    dropped: Array
    training: Array
    deviation: Array
    outer: Array  # of the deviation with itself
    noise: Array | None  # basis ⊗ partners, with an entry for each k in place of each degree
    peaks: Array  # of weight × error, in each slot


class Sample(NamedTuple):
    """Some datasets in full, along the last axis."""

    unwarped: Array
    weight: Array  # for each degree; zero for a dataset that was dropped
    deviation: Array
    error: Array

    @property
    def kept(self) -> Array:
        return self.weight > 0


class Output(NamedTuple):
    totals: Totals
    sample: Sample  # of the first datasets, if the share is for a sample


def run_share(plan: Plan, common: tuple[Numbers, Draws], share: Share) -> Output:
    numbers, draws = common

    @jax.jit  # so that it is traced once
    def chunk(index: Array) -> Output:
        replicate = index % REPLICATES
        row = index // REPLICATES * plan.lanes + lax.iota(jnp.int32, plan.lanes)
        t, unwarped, weight = draw(draws, replicate, row)
        x = stored(numbers.middle[0] + (numbers.middle[1] + numbers.half_width * t))
        y = with_noise(draws, replicate, row, plan.target(jnp, x) * numbers.inverse_unit)
        fits = fit_lanes(plan.method, numbers, x, stored(y))
        weight = stored(jnp.where(row < share.sizes[replicate], weight, 0))
        used = stored([jnp.where(kept, weight, 0) for kept in fits.kept])
        sample = Sample(unwarped[:MOST_SHOWN], used, fits.deviation, fits.error)
        return Output(_totals(plan, numbers, fits, weight, used), sample)

    def add_chunk(step: Array, so_far: Output) -> Output:
        index = share.first + step * share.stride
        new = chunk(index)
        own = jax.tree.map(lambda a: a[index % REPLICATES], so_far.totals)
        totals = jax.tree.map(
            lambda a, row: lax.dynamic_update_index_in_dim(a, row, index % REPLICATES, 0),
            so_far.totals,
            merge(jnp, own, new.totals),
        )

        def shown(_: Array, sample: Sample) -> Sample:
            return jax.tree.map(
                lambda a, part: lax.dynamic_update_slice_in_dim(
                    a, part[..., :SAMPLE], step * plan.lanes, -1
                ),
                sample,
                new.sample,
            )

        # A loop of one turn or none writes in place, where a conditional would copy.
        return Output(
            totals,
            lax.fori_loop(jnp.int32(0), jnp.minimum(share.stride - 1, 1), shown, so_far.sample),
        )

    like = jax.eval_shape(chunk, share.first)
    blank = Output(
        jax.tree.map(lambda a: jnp.zeros((REPLICATES, *a.shape), a.dtype), like.totals),
        jax.tree.map(lambda a: jnp.zeros((*a.shape[:-1], SAMPLE), a.dtype), like.sample),
    )
    return lax.fori_loop(
        jnp.int32(0), -((share.first - share.stop) // share.stride), add_chunk, blank
    )


def merge(xp: ModuleType, a: Totals, b: Totals) -> Totals:
    return jax.tree.map(xp.add, a, b)._replace(peaks=xp.maximum(a.peaks, b.peaks))


def _totals(plan: Plan, numbers: Numbers, fits: Fits, weight: Array, used: list[Array]) -> Totals:
    def weighted(values: Array, used: Array) -> Array:
        return jnp.where(used > 0, used * values, 0)

    def outer(a: Array, b: Array, used: Array) -> Array:
        return jnp.matmul(
            weighted(a, used), jnp.where(used > 0, b, 0).swapaxes(-1, -2), precision="highest"
        )

    rows = []
    for deviation, error, training, own in zip(*fits[:3], used, strict=True):
        scalars = sums(own, weight - own, (own < weight).astype(own.dtype), weighted(training, own))
        (peaks,) = maxima(weighted(error, own).reshape(-1, SLOTS), axis=0)
        (mean,) = sums(weighted(deviation, own))
        rows.append(Totals(*scalars, mean, outer(deviation, deviation, own), None, peaks))
    totals = jax.tree.map(lambda *each: jnp.stack(each), *rows)
    if numbers.noise is None:
        return totals
    # Each k goes by the lowest degree that has it.
    counts = plan.method.counts
    lowest = [np.argmin([c if c > k else np.inf for c in counts]) for k in range(len(fits.basis))]
    noise = outer(
        *(
            jnp.stack(jnp.broadcast_arrays(*a))
            for a in (fits.basis, fits.partners, [used[row][None] for row in lowest])
        )
    )
    return totals._replace(noise=noise)
