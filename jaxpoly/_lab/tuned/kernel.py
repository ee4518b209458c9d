"""The compiled work: draw datasets, fit them all with `vmap`, and add up the errors.

`stored` marks a value to compute once. XLA would otherwise repeat it inside each of its users.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.lax import optimization_barrier as stored

from jaxpoly._lab.target import Target
from jaxpoly._lab.tuned.sampling import REPLICATES, Draws, across_lanes, draw, with_noise
from jaxpoly._old_solver import Solution, Step, at_points, expand, stacked
from jaxpoly._precision import Abscissa
from jaxpoly._runtime.reduce import maxima, sums
from jaxpoly._series import Frame, Model, basis_values, project
from jaxpoly._types import Array, Stack

SAMPLE = 4096  # datasets that a call shows in full
SLOTS = 256  # running maxima, by trial number, from which the tail is judged


class Plan(NamedTuple):
    """What is compiled in."""

    target: Target
    model: Model  # of the highest degree
    counts: tuple[int, ...]  # the unknowns at each degree
    blocks: int  # fitted at once by `vmap`
    lanes: int  # datasets side by side in a block

    @property
    def chunk(self) -> int:
        return self.blocks * self.lanes


class Numbers(NamedTuple):
    """What can change without compiling again. y is in the measure's unit."""

    frame: Frame  # of the domain
    inverse_unit: Array
    ridge: Array | None
    noise: Array | None  # its variance, for each degree
    nodes: Array
    weights: Array
    probes: Array  # nodes and weights of the average by which rounding errors are judged
    centre: Array  # (degrees, nodes): deviations are from here, so large weights meet small numbers
    inexact: Array  # 0 for a degree whose fits reproduce the target, else 1
    floor: Array  # a lower bound on each degree's mean squared error
    rounding: Array  # the variance of the rounding error in y


class Fits(NamedTuple):
    """The fits at every degree, with datasets along the last axis. Meaningless unless `kept`."""

    deviation: Array  # (degrees, nodes)
    square: Array  # its square, plus the variance that the noise adds
    error: Array  # the average of that over x
    training: Array  # the mean squared residual; without a ridge, less the noise's known part
    kept: Array


class Totals(NamedTuple):
    """Weighted sums for each replicate, along the last axis, and the maxima."""

    weight: Array  # (degrees, replicates)
    lost_weight: Array  # of the datasets that were dropped
    dropped: Array
    deviation: Array  # (degrees, nodes, replicates)
    square: Array
    training: Array  # (degrees, replicates)
    peaks: Array  # (degrees, slots), of weight × error


class Sample(NamedTuple):
    """Some datasets in full, along the last axis."""

    unwarped: Array
    weight: Array  # for each degree; zero for a dataset that was dropped
    deviation: Array
    error: Array

    @property
    def kept(self) -> Array:
        return self.weight > 0


def fit_block(plan: Plan, numbers: Numbers, x: Array, y: Array) -> Fits:
    """Fit datasets `(points, lanes)` at every degree, and evaluate the fits at the nodes."""
    frame, model = numbers.frame, plan.model
    t, start = frame.values(Abscissa(x), model)
    solution = project(model, frame, stored(t), start, y, None, numbers.ridge)
    total = functools.partial(_up_to_each_degree, plan.counts, solution.steps)

    def basis_at(nodes: Array) -> Stack:
        nodes = jnp.broadcast_to(nodes[:, None], (len(nodes), x.shape[1]))
        _, first = frame.values(Abscissa(frame.high + frame.scale * nodes), model)
        return expand(solution.steps, at_points(nodes, first))

    def gain(basis: Stack) -> Array:
        """The variance of the fit per unit of noise. Under a ridge it is an upper bound."""
        return stored(total(lambda step, q: q * q * (1 / step.norm), basis))

    basis, inexact = basis_at(numbers.nodes), numbers.inexact[:, None]
    fitted = total(lambda step, amount, q: amount * q, solution.amounts, basis)
    deviation = stored((fitted - numbers.centre[..., None]) * inexact[..., None])
    square, training = deviation**2, _residual_squares(plan, solution, y) * inexact
    if numbers.noise is not None:
        noise = numbers.noise[:, None, None]
        if numbers.ridge is None:
            spread = gain(basis)
        else:
            to_variance, to_residuals = _ridge_noise(solution, basis)
            spread = total(lambda _, term: term, to_variance)
            training += (noise * (len(y) + total(lambda _, term: term[None], to_residuals)))[:, 0]
        square = stored(square + jnp.where(noise > 0, noise * spread, 0))
    error = stored(sums(square * numbers.weights[:, None], axis=1)[0])
    (probed,) = sums(gain(basis_at(numbers.probes[0])) * numbers.probes[1][:, None], axis=1)
    rounding = numbers.rounding * inexact * probed
    # Rounding acts as noise. Where it could be a third of the error, the fit means nothing.
    kept = (9 * rounding <= error + numbers.floor[:, None]) & (error < jnp.inf)
    if not model.quick:
        kept &= total(lambda step: 1 - step.alive[None].astype(y.dtype))[:, 0] == 0
    return Fits(deviation, square, error, training / len(y), kept)


def run_rows(
    plan: Plan, numbers: Numbers, draws: Draws, first: Array, stop: Array
) -> tuple[Totals, Sample]:
    """Totals over the rows from `first` up to each replicate's `stop`, and the last `Sample`."""
    rows = plan.lanes // REPLICATES
    draws, stops = across_lanes(draws, rows), stored(jnp.tile(stop, rows))

    def block(start: Array) -> tuple[Totals, Sample]:
        row = start + lax.iota(jnp.int32, plan.lanes) // REPLICATES
        t, unwarped, weight = draw(draws, row)
        x = stored(numbers.frame.high + (numbers.frame.low + numbers.frame.scale * t))
        y = with_noise(draws, row, plan.target(jnp, x) * numbers.inverse_unit)
        fits = fit_block(plan, numbers, x, stored(y))
        weight = stored(jnp.where(row < stops, weight, 0))
        used = stored(jnp.where(fits.kept, weight, 0))

        def weighted(values: Array, used: Array) -> Array:
            return jnp.where(used > 0, used * values, 0)

        totals = Totals(
            weight=used,
            lost_weight=weight - used,
            dropped=(used < weight).astype(weight.dtype),
            deviation=weighted(fits.deviation, used[:, None]),
            square=weighted(fits.square, used[:, None]),
            training=weighted(fits.training, used),
            peaks=_in_slots(weighted(fits.error, used), start // rows),
        )
        return totals, Sample(unwarped, used, fits.deviation, fits.error)

    @jax.jit
    def chunk(index: Array) -> tuple[Totals, Sample]:
        starts = first + rows * (index * plan.blocks + lax.iota(jnp.int32, plan.blocks))
        totals, sample = jax.vmap(block)(starts)
        return _collapse(totals, 0), sample

    def add_chunk(index: Array, state: tuple[Totals, Sample]) -> tuple[Totals, Sample]:
        totals, sample = chunk(index)
        return merge(jnp, state[0], totals), sample

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(chunk, first))
    chunks = -((first - stop[0]) // (rows * plan.blocks))
    totals, sample = lax.fori_loop(jnp.int32(0), chunks, add_chunk, blank)
    widths = [REPLICATES] * (len(totals) - 1) + [SLOTS]
    grouped = (a.reshape(*a.shape[:-1], -1, width) for a, width in zip(totals, widths, strict=True))
    sample = jax.tree.map(lambda a: a[: -(-SAMPLE // plan.lanes), ..., :SAMPLE], sample)
    return _collapse(Totals(*grouped), -2), sample


def _in_slots(errors: Array, block: Array) -> Array:
    """Move a block that is narrower than the slots to those of its own trial numbers."""
    lanes = errors.shape[-1]
    if lanes >= SLOTS:
        return errors
    own = np.arange(SLOTS) // lanes == block % (SLOTS // lanes)
    return jnp.where(own, jnp.tile(errors, SLOTS // lanes), 0)


def _collapse(totals: Totals, axis: int) -> Totals:
    return Totals(*(sums(a, axis=axis)[0] for a in totals[:-1]), *maxima(totals.peaks, axis=axis))


def merge(xp: ModuleType, a: Totals, b: Totals) -> Totals:
    return Totals._make([*map(xp.add, a[:-1], b[:-1]), xp.maximum(a.peaks, b.peaks)])


def _up_to_each_degree(
    counts: tuple[int, ...], steps: list[Step] | Step, term: Callable, *per_step: Stack
) -> Array:
    """Σₖ term(stepₖ, …) over each degree's own k. Higher terms may be NaN, and do no harm."""
    used = np.array(counts)[:, None, None]
    if isinstance(steps, list):
        terms = [term(step, *(a[k] for a in per_step)) for k, step in enumerate(steps)]
        return functools.reduce(jnp.add, [jnp.where(k < used, a, 0) for k, a in enumerate(terms)])
    stack = jax.vmap(term)(steps, *per_step)
    return sums(jnp.where(np.arange(len(stack))[:, None, None] < used[:, None], stack, 0), axis=1)[
        0
    ]


def _residual_squares(plan: Plan, solution: Solution, y: Array) -> Array:
    """Σ residual² at each degree."""

    def take_away(residual: Array, term: tuple[Array, tuple]) -> tuple[Array, Array]:
        amount, (q, _) = term
        residual -= amount * q
        return residual, sums(residual**2, axis=0)[0]

    squares = [sums(y**2, axis=0)[0]]
    if isinstance(solution.steps, list):
        for term in zip(solution.amounts, solution.basis, strict=True):
            y, square = take_away(y, term)
            squares.append(square)
    else:
        squares.extend(lax.scan(take_away, y, (solution.amounts, solution.basis))[1])
    # With no ridge and as many unknowns as points, all that is left is rounding.
    most = len(y) if solution.residual[1] is None else np.inf
    return jnp.stack([squares[k] if k < most else jnp.zeros_like(y[0]) for k in plan.counts])


def _ridge_noise(solution: Solution, basis: Stack) -> tuple[Array, Array]:
    """What each qₖ adds to the variance, and to tr H² − 2 tr H for the hat matrix H.

    Under a ridge, the data alone correlate the qₖ.
    """
    at_data, norm = basis_values(solution), stacked(solution.steps).norm[:, None]
    scaled, k = stacked(basis) / norm, np.arange(len(norm))
    twice_below = (1 + np.sign(k[:, None] - k)).astype(scaled.dtype)[..., None]
    # Row by row, or XLA would write every product at every point to memory.
    gram = lax.map(lambda q: sums(q * at_data, axis=1)[0], at_data)
    to_variance = scaled * sums((gram * twice_below)[:, :, None] * scaled, axis=1)[0]
    hat, diagonal = gram / norm, (twice_below == 1)
    terms = hat * (hat.swapaxes(0, 1) * twice_below - 2 * diagonal)
    return to_variance, sums(terms, axis=1)[0]
