"""Short runs before the real one: what a typical dataset gives, and where the rare ones lie."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.measure import Measure
from jaxpoly._lab.tuned import devices, warp, windows
from jaxpoly._lab.tuned.fitting import Numbers
from jaxpoly._lab.tuned.kernel import MOST_SHOWN, SAMPLE, Plan, Sample
from jaxpoly._lab.tuned.sampling import Draws, Proposal, fresh_draws
from jaxpoly._lab.tuned.windows import Windows

ROUNDS = 2  # of learning the warp
FEW = 6  # up to this many exact points, the warp alone finds the clusters, and more precisely
SMALL_WORK = 2**24  # in units of `devices.cost`: only this little may outweigh the real run
LEAST_SAMPLE = 32  # enough for the sample curves
NOISY_SAMPLES = 4  # noise scatters the errors widely, so their median takes more datasets
TRIALS_PER_SAMPLE = 6 * SAMPLE  # but the further samples stay a small part of the run
# Windows leave the errors with a standard deviation of one or two times their mean, and spoil the
# lattice. So they are used only where uniform datasets scatter more than that.
WIDE_SCATTER = 2.0
WIDE_UNDER_RIDGE = 5.0  # a ridge cuts the tail short, and windows were measured to gain only then
SKEWNESS_MOMENT = 6  # of a fit; without it, a pilot is apt to miss how widely the errors scatter
MOST_STRAYS = 8  # each costs more than the last, and degree 9 needs six
STRAYS_UNDER_RIDGE = 3  # a ridge cuts off the gain from each
NEAR_ORIGIN = 0.1  # of the domain's width; x = 0 this near acts as if it were inside


class Typical(NamedTuple):
    """What unweighted datasets show, with noise drawn for them."""

    median_mse: np.ndarray  # (degrees,), less the new point's noise
    curves: np.ndarray  # (degrees, fits, nodes), less the reference


class Tuned(NamedTuple):
    numbers: Numbers
    draws: Draws
    typical: Typical
    median_error: np.ndarray  # about the new centre, with the noise averaged out

    @property
    def has_windows(self) -> bool:
        chosen = self.draws.proposal.windows
        return chosen is not None and bool(chosen.share > 0)


def tune(setup: Setup, measure: Measure, plan: Plan, numbers: Numbers, finite: np.ndarray) -> Tuned:
    """Choose the centre and the distribution for the real run, whose draws are all new."""
    rng, size = np.random.default_rng(setup.seed), _sample_size(setup, plan)

    def look(numbers: Numbers, proposal: Proposal) -> Sample:
        draws = fresh_draws(rng, setup.points, proposal, setup.dtype)
        return devices.sample(plan, numbers, draws, size)

    adaptive = setup.sampler == "adaptive"
    squeezing = _windows(setup, finite) if adaptive else None
    proposal = Proposal(
        warp=warp.through() if adaptive else None,
        windows=None if squeezing is None else squeezing._replace(share=np.zeros(())),
        scatter=np.zeros(()) if setup.noise else None,
    )
    seen = look(numbers, proposal)
    if setup.noise:
        typical = _with_noise(setup, measure, numbers, proposal, look)
    else:
        typical = Typical(_median(_errors(seen, measure)), _curves(seen, measure))
    shift, errors = _recentred(seen)
    numbers = numbers._replace(
        centre=(numbers.centre + shift).astype(setup.dtype),
        # Where the noise makes the variance infinite, the run is for the bias alone.
        noise=None if numbers.noise is None else numbers.noise * finite.astype(setup.dtype),
    )
    squeezed = squeezing is not None and _tail_is_long(setup, errors, finite)
    if squeezed:
        proposal = proposal._replace(windows=squeezing)
    # Windows are made for noise without a ridge, and a warp was measured to add nothing to them.
    settled = (squeezed and setup.noise and not setup.ridge) or setup.points > MOST_SHOWN
    for index in range(0 if settled else ROUNDS):
        if proposal.warp is None:
            break
        if index or squeezed or setup.noise:  # otherwise the first sample serves again
            seen = look(numbers, proposal)
        weighted = np.multiply(seen.error, seen.weight, dtype=float)
        better = warp.improved(proposal.warp, np.asarray(seen.unwarped), weighted)
        tame = squeezed or setup.points > FEW
        proposal = proposal._replace(warp=warp.tamed(better, setup.points) if tame else better)
    draws = fresh_draws(rng, setup.points, proposal, setup.dtype)
    return Tuned(numbers, draws, typical, _median(errors))


def _sample_size(setup: Setup, plan: Plan) -> int:
    wanted = max(
        setup.trials, SMALL_WORK // devices.cost(setup.points, plan.method.counts), LEAST_SAMPLE
    )
    return min(devices.power_of_two(wanted), SAMPLE)


def _with_noise(
    setup: Setup,
    measure: Measure,
    numbers: Numbers,
    proposal: Proposal,
    look: Callable[[Numbers, Proposal], Sample],
) -> Typical:
    """Draw the noise, which every other run averages out."""
    zeros = np.zeros(len(setup.degrees), setup.dtype)
    numbers = numbers._replace(noise=zeros, inexact=zeros + 1)
    proposal = proposal._replace(scatter=np.array(setup.noise / measure.unit))
    seen = look(numbers, proposal)
    more = range(1, min(setup.trials // TRIALS_PER_SAMPLE, NOISY_SAMPLES))
    errors = [_errors(seen, measure), *(_errors(look(numbers, proposal), measure) for _ in more)]
    return Typical(_median(np.hstack(errors)), _curves(seen, measure))


def _errors(seen: Sample, measure: Measure) -> np.ndarray:
    """Each fit's mean squared distance from the target; infinite for one that was dropped."""
    return measure.error[:, None] + _plus_slope(seen, measure.slope)


def _curves(seen: Sample, measure: Measure) -> np.ndarray:
    # Neighbours in a sample belong to different replicates, so the lattice does not show.
    some = slice(measure.sample_size)
    first = np.where(seen.weight[:, None, some] > 0, seen.deviation[..., some], np.nan)
    return first.swapaxes(1, 2).astype(float)


def _recentred(seen: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The mean fit of the better half, and each dataset's error about that."""
    error = np.where(seen.weight > 0, seen.error, np.inf)
    better = (error <= _median(error)[:, None]) & (error < np.inf)
    count = np.maximum(np.count_nonzero(better, 1), 1)
    shift = np.matvec(np.asarray(seen.deviation), better.astype(float)) / count[:, None]
    return shift, _plus_slope(seen, -2 * shift) + (shift**2).sum(1, keepdims=True)


def _plus_slope(seen: Sample, slope: np.ndarray) -> np.ndarray:
    return np.where(seen.weight > 0, seen.error + (slope[:, None] @ seen.deviation)[:, 0], np.inf)


def _median(values: np.ndarray) -> np.ndarray:
    middle = values.shape[1] // 2
    return np.partition(values, middle)[:, middle]


def _tail_is_long(setup: Setup, errors: np.ndarray, finite: np.ndarray) -> bool:
    """By the rules for a finite moment, or by the errors of uniform datasets."""
    by_rule = setup.points < verdict.points_needed(setup, SKEWNESS_MOMENT)
    kept = np.where(errors < np.inf, errors, 0)
    kept /= np.maximum(kept.max(1, keepdims=True), np.finfo(float).tiny)
    wide = WIDE_UNDER_RIDGE if setup.ridge else WIDE_SCATTER
    return bool((finite & (by_rule | (kept.std(1) > wide * kept.mean(1)))).any())


def _windows(setup: Setup, finite: np.ndarray) -> Windows | None:
    """For the highest degree with a finite variance, or None where the warp does better alone."""
    n, (lo, hi) = setup.points, setup.domain
    degree = int(max(np.array(setup.degrees)[finite], default=0))
    unbounded = bool(verdict.points_needed(setup)[finite].any())
    if not degree or n == 1 or not (setup.noise or unbounded or n > FEW):
        return None
    if not setup.intercept and max(lo, -hi) > NEAR_ORIGIN * (hi - lo):
        degree -= 1  # the factor x is then much the same at every point
    if not unbounded:
        strays = STRAYS_UNDER_RIDGE if setup.noise else 1
        return windows.for_degree(n, degree, strays, unbounded)
    # With s strays, the rest must magnify the noise at degree − s, and do so more and more rarely.
    strays = sum(n - 1 - s < SKEWNESS_MOMENT * (degree - s) for s in range(1, degree))
    return windows.for_degree(n, degree, min(max(strays, 1), MOST_STRAYS), unbounded)
