"""Whether a variance exists, and whether a sample can vouch for its estimate of it."""

import dataclasses
import math
from typing import Any

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.target import values
lazy from jaxpoly._lab.general.methods import Polynomial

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
    """The fewest points that give each row's fit a finite moment; 0 if no rule applies.

    The rules are for polynomials with no ridge. All n points fall within δ of one another with a
    chance of about δⁿ⁻¹, and the fit then magnifies noise by δ to the power −(unknowns − 1). With
    no intercept, they fall within δ of x = 0 with a chance of δⁿ, and the fit magnifies noise, or
    f(0), by δ to the power −degree.
    """
    noisy = setup.noise > 0 and moment > 1  # noise has no part in the mean
    # Discrete x either coincide or keep their distance.
    discrete = setup.distribution is not None and setup.distribution.chance is not None

    def needed(degree: int, intercept: bool) -> int:
        only_origin = not intercept and setup.test_x is not None and not setup.test_x.any()
        if setup.design is not None or discrete or only_origin:
            return 0
        if not intercept and _is_plain_at_origin(setup):
            misses = abs(values(setup.target, np.zeros(1))[0]) > AT_ORIGIN * setup.height
            if noisy or misses:
                return moment * degree + 1
        return moment * (degree + intercept - 1) + 2 if noisy and degree + intercept > 1 else 0

    if setup.degrees:
        return np.array([0 if setup.ridge else needed(d, setup.intercept) for d in setup.degrees])
    return np.array(
        [
            needed(fit.degree, fit.intercept)
            if isinstance(fit, Polynomial) and fit.ridge is None
            else 0
            for _, fit in setup.models
        ]
    )


def with_rules(found: Decomposition, setup: Setup, tail_is_sampled: bool = False) -> Decomposition:
    """Blank out the figures that the rules say do not exist, which no sample can show.

    The variance's error bar needs a fourth moment, unless importance sampling has reached the tail.
    """
    has_mean, finite, has_bar = (setup.points >= points_needed(setup, k) for k in (1, 2, 4))

    def blank(exists: np.ndarray, **fills: float) -> dict[str, Any]:
        return (
            {}
            if exists.all()
            else {
                name: np.where(exists, getattr(found, name).T, fill).T
                for name, fill in fills.items()
            }
        )

    trusted = has_bar | tail_is_sampled
    return dataclasses.replace(
        found,
        **blank(has_mean, bias2=np.inf, bias2_se=np.nan, bias2_curve=np.inf, mean_curve=np.nan),
        **blank(finite, variance=np.inf, variance_se=np.nan, variance_curve=np.inf),
        **blank(finite, mse=np.inf, mse_se=np.nan),
        status=np.select([~finite, ~trusted], ["infinite", "heavy-tailed"], found.status),
        points_needed=points_needed(setup),
    )


def heavy_tailed(
    largest: np.ndarray,
    total: np.ndarray,
    trials: int,
    dropped: np.ndarray,
    allowance: float,
) -> np.ndarray:
    """For each row, whether rare datasets carry the variance, so that its error bar may be wrong.

    A dataset's error is its fit's mean squared distance from a typical fit, times its weight. The
    tail's shape is Hill's estimate (Annals of Statistics 3, 1975).

    Args:
        largest: `(rows, k)`, the largest errors in any order, or the maxima of k groups of
            datasets. k should be over `TAIL`; zeros may fill it up.
        total: `(rows,)`, the sum of all the errors.
        trials: how many datasets were drawn.
        dropped: `(rows,)`, the weight of those that could not be fitted.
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
        | (dropped > MOST_DROPPED * trials)
    )


def _is_plain_at_origin(setup: Setup) -> bool:
    """The rule for fits through the origin assumes some points, and some noise, near it."""
    lo, hi = setup.domain
    if setup.distribution is not None or not lo <= 0 <= hi:
        return False
    return setup.noise_curve is None or bool(setup.noise_curve(np, np.zeros(1))[0] > 0)
