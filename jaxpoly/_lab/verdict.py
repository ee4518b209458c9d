"""Whether a variance exists, and whether a sample can vouch for its estimate of it."""

import math

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.target import values
from jaxpoly._lab.tuned.kernel import Totals

TAIL = 64  # the most datasets that the tail's shape is estimated from
LEAST_TRIALS = 32
MOST_DROPPED = 0.02


def points_needed(setup: Setup, moment: int = 2) -> np.ndarray:
    """The fewest points that give each degree's fit a finite moment; 0 if no rule applies.

    All n points fall within δ of one another with a chance of about δⁿ⁻¹, and the fit then
    magnifies noise by δ to the power −(unknowns − 1). With no intercept, they fall within δ of
    x = 0 with a chance of δⁿ, and the fit magnifies noise, or f(0), by δ to the power −degree.
    """
    degrees, (lo, hi) = np.array(setup.degrees), setup.domain
    needed = np.zeros_like(degrees)
    only_origin = not setup.intercept and setup.test_x is not None and not setup.test_x.any()
    if setup.design is not None or setup.ridge or only_origin:
        return needed
    noisy = setup.noise > 0 and moment > 1  # noise has no part in the mean
    if noisy:
        needed = np.where(setup.counts > 1, moment * (setup.counts - 1) + 2, 0)
    if not setup.intercept and lo <= 0 <= hi:
        misses_origin = abs(values(setup.target, np.zeros(1))[0]) > 1e-12 * setup.height
        needed = moment * degrees + 1 if noisy or misses_origin else needed
    return needed


def cannot_vouch(
    setup: Setup, totals: Totals, total_error: np.ndarray, windows: bool
) -> np.ndarray:
    """For each degree, whether the error bar may be wrong. `total_error` is Σ weight × error."""
    trials = setup.trials
    if trials < LEAST_TRIALS:
        return np.ones(len(setup.degrees), bool)
    peaks = -np.sort(-totals.peaks)[:, : min(TAIL, math.isqrt(trials)) + 1]
    with np.errstate(all="ignore"):
        shape = np.log(peaks[:, :-1] / peaks[:, -1:]).mean(1)  # Hill's estimate
        share = peaks[:, 0] / total_error
    # A Pareto tail of shape over ½ has no variance, and so no standard error. Where the rules
    # promise a finite variance under noise, windows cut off a tail that still looks long, so
    # there the largest dataset may have more of the total before it counts against the estimate.
    allowance = 12 if windows and setup.noise and not setup.ridge else 3
    return (
        ((shape > 0.5) & (share > allowance * trials**-0.6))
        | (share > max(0.05, 20 / trials))
        | (totals.lost_weight.sum(1) > MOST_DROPPED * trials)
        | ((setup.points < points_needed(setup, moment=4)) & (not windows))
    )
