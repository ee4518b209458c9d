"""Whether a variance exists, and whether a sample can vouch for its estimate of it."""

import math

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.target import values

TAIL = 64  # the most datasets that the tail's shape is estimated from
LEAST_TRIALS = 32  # two for each replicate; fewer say nothing about a tail
MOST_DROPPED = 0.02  # dropped datasets are the extreme ones, so more would shift the figures
HEAVIEST_SHAPE = 0.5  # a Pareto tail of a greater shape has no variance, so no standard error
# The largest of N errors has about N to the power (shape − 1) of their total. A tail that looks
# long counts only if its largest error has some times what the harmless shape of 0.4 would give.
HARMLESS_SHAPE = 0.4
ALLOWANCE = 3
# Whatever the shape, a figure is in doubt if one dataset has this much of it, unless that is only
# because there are few: the largest of a thousand squared normals is about 12 times their mean.
LARGEST_SHARE = 0.05
LARGEST_MULTIPLE = 20
AT_ORIGIN = 1e-12  # of the target's height: a smaller f(0) is rounding, as in sin(π(x + 1))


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
        misses_origin = abs(values(setup.target, np.zeros(1))[0]) > AT_ORIGIN * setup.height
        needed = moment * degrees + 1 if noisy or misses_origin else needed
    return needed


def heavy_tailed(
    largest: np.ndarray,
    total: np.ndarray,
    trials: int,
    dropped: np.ndarray | float = 0.0,
    allowance: np.ndarray | float = ALLOWANCE,
) -> np.ndarray:
    """For each row, whether rare datasets carry the variance, so that its error bar may be wrong.

    A dataset's error is its fit's mean squared distance from a typical fit, times its weight. The
    tail's shape is Hill's estimate (Annals of Statistics 3, 1975).

    Args:
        largest: `(rows, k)`, the largest errors in any order, or the maxima of k groups of
            datasets. k should be over `TAIL`; zeros may fill it up.
        total: `(rows,)`, the sum of all the errors.
        trials: how many datasets were drawn.
        dropped: `(rows,)`, the share of them that could not be fitted.
        allowance: more than `ALLOWANCE` where the tail is known to end.
    """
    if trials < LEAST_TRIALS:
        return np.ones(len(total), bool)
    peaks = -np.sort(-largest)[:, : min(TAIL, math.isqrt(trials)) + 1]
    with np.errstate(all="ignore"):
        shape = np.log(peaks[:, :-1] / peaks[:, -1:]).mean(1)
        share = peaks[:, 0] / total
    return (
        ((shape > HEAVIEST_SHAPE) & (share > allowance * trials ** (HARMLESS_SHAPE - 1)))
        | (share > max(LARGEST_SHARE, LARGEST_MULTIPLE / trials))
        | (dropped > MOST_DROPPED)
    )
