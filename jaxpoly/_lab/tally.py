"""Running sums over datasets, and the bias², variance and standard errors that follow from them.

Let d be a fit less a fixed curve c, the *centre*. With means over the datasets, at each x,

    bias² = (c + mean d − truth)²        variance = mean d² − (mean d)²

The centre is a typical fit, so that the subtraction loses no digits. Neither figure is a plain
average. So each is found again without each replicate, and the scatter of those gives its standard
error. That is the jackknife: B. Efron and C. Stein (1981), Annals of Statistics 9.
"""

import functools
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.plan import REPLICATES, replicate_sizes
from jaxpoly._lab.quadrature import Rule
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.settings import Settings
from jaxpoly._runtime import processes
from jaxpoly._runtime.threads import slices
from jaxpoly._types import Array

# Standard errors also allow for these, as fractions of the figure.
LEAST_ERROR = 1e-6  # from the quadrature, and from float32
DROPPED_ERROR = 4  # times the fraction dropped: in float32, those were measured to carry this much
NUMBERS_AT_ONCE = 2**16  # in the jackknife, which makes many copies of its curves


class Truth(NamedTuple):
    """What fits are held against."""

    rule: Rule  # the x at which they are tested, and how their errors are averaged
    y: np.ndarray  # at those x
    noise: float  # the variance of a new y about the truth; 0 if the truth is itself data
    unit: float  # the size of y. Sums are in this unit, so that squares stay in range


class Sums(NamedTuple):
    """Sums over some datasets, each times its weight. A dropped one adds only to the last two."""

    deviation: Array  # d, at each x
    square: Array  # d², at each x
    tested: Array | None  # 1, at each x where a fit is tested; None if that is everywhere
    kept: Array  # 1
    train_mse: Array
    dropped: Array  # 1, with no weight
    dropped_weight: Array


class Tally:
    """The `sums` of each replicate and row, as `(REPLICATES, rows, ...)`. Their size is fixed.

    A row is a degree or a model. `left_out` says that each fit is tested at only some of the x.
    """

    def __init__(self, settings: Settings, truth: Truth, left_out: bool = False) -> None:
        self.settings, self.truth = settings, truth
        shape, places = (REPLICATES, len(settings.labels)), len(truth.y)
        tested = np.zeros((*shape, places)) if left_out else None
        self.sums = Sums._make([*np.zeros((2, *shape, places)), tested, *np.zeros((4, *shape))])
        self.largest = np.zeros((shape[1], verdict.TAIL + 1))  # of weight · d², averaged over x

    def add(
        self, sums: Sums, errors: Array, replicate: int | slice, row: int | slice = slice(None)
    ) -> None:
        """`errors` are single datasets' weight · d², along the last axis."""
        for total, more in zip(self.sums, sums, strict=True):
            if total is not None and more is not None:
                total[replicate, row] += more
        self.largest[row] = _greatest(self.largest[row], errors)

    def pool(self) -> None:
        """Add in the sums of the other processes, if there are any."""
        self.sums = processes.total(self.sums)
        self.largest = _greatest(*[*parts for parts in processes.gather([self.largest])])

    def effective_count(self, median_error: np.ndarray) -> np.ndarray:
        """What to divide weighted sums by, for each replicate and row.

        The sum of the weights suits errors that are all alike, as those from noise can be: that is
        self-normalised importance sampling. The number of datasets suits errors that are mostly
        near 0. The ratio of the median error to the mean sets the blend.
        """
        sums, trials = self.sums, self.settings.trials
        typical, total = median_error * trials, sums.square.sum(0) @ self.truth.rule.weights
        alike = np.divide(typical, total, out=np.ones(len(total)), where=typical < total).clip(0)
        number = replicate_sizes(trials)[:, None] - sums.dropped_weight
        return np.where(sums.kept.any(0), number + alike * (sums.kept - number), 0)

    def decomposition(
        self,
        centre: np.ndarray,
        *,
        count: np.ndarray | None = None,
        more_bias2: np.ndarray | float = 0.0,
        allowance: float = verdict.ALLOWANCE,
        **known: object,
    ) -> Decomposition:
        """The figures, with curves at the truth's x.

        Args:
            centre: `(rows, x)`.
            count: `(REPLICATES, rows)`, what to divide weighted sums by. Without it the datasets
                are independent and of weight 1, and the figures are made unbiased for that.
            more_bias2: what each row's bias² has beyond that against the truth, in its unit.
            allowance: as in `verdict.heavy_tailed`.
            known: the fields that no sum gives: `median_mse`, `sample_curves` and `device`.
        """
        (rule, y, noise, unit), trials = self.truth, self.settings.trials
        sums = self.sums if count is None else self.sums._replace(tested=count[..., None])
        whole = jax.tree.map(lambda a: a.sum(0), sums)
        # A row of real data that was left out only once shows no variance, so is passed over.
        min_fits = 0 if self.sums.tested is None else whole.tested.max(1, keepdims=True).clip(0, 2)
        estimate = functools.partial(
            _estimate,
            rule=rule,
            offset=(centre - y) / unit,
            independent=count is None,
            min_fits=min_fits,
        )
        figures, mean, bias2_curve, variance_curve, weights = estimate(whole)

        def without(replicates: np.ndarray) -> np.ndarray:
            return estimate(jax.tree.map(lambda a, own: a - own[replicates], whole, sums)).figures

        used = np.flatnonzero((sums.kept + sums.dropped).any(1))
        at_once = max(NUMBERS_AT_ONCE // centre.size, 1)
        others = [without(used[some]) for some in slices(len(used), at_once)]
        bias2, variance, mse, train_mse = np.maximum(figures, 0)
        bias2, mse = bias2 + more_bias2, mse + more_bias2
        least = LEAST_ERROR + DROPPED_ERROR * whole.dropped / trials
        mse_curve, zeros = bias2_curve + variance_curve, np.zeros(len(bias2))
        # Skewed errors give too small a bar just when the figure is too low, for want of a rare
        # dataset. So the bar allows for one more like the largest that was seen.
        one_more = self.largest.max(1) / trials
        errors = [  # each source of error, for bias², variance, mse and the training mse
            _jackknife(np.concatenate(others)),
            [zeros, one_more, one_more, zeros],
            [*map(rule.error, (bias2_curve, variance_curve, mse_curve)), zeros],
            [figure * least for figure in (bias2, variance, mse, train_mse)],
        ]
        bias2_se, variance_se, mse_se, train_mse_se = np.hypot.reduce(np.array(errors)) * unit**2
        heavy = verdict.heavy_tailed(
            self.largest, whole.square @ rule.weights, trials, whole.dropped_weight, allowance
        )
        return Decomposition(
            bias2=bias2 * unit**2,
            bias2_se=bias2_se,
            variance=variance * unit**2,
            variance_se=variance_se,
            noise=zeros + noise,
            mse=(bias2 + variance) * unit**2 + noise,
            mse_se=mse_se,
            train_mse=train_mse * unit**2,
            train_mse_se=train_mse_se,
            dropped=whole.dropped.astype(int),
            status=np.where(heavy | ~rule.settles(mse_curve), "heavy-tailed", "ok"),
            points_needed=zeros.astype(int),
            x=rule.x,
            truth=y,
            noise_curve=np.full(len(y), noise),
            mean_curve=centre + mean * unit,
            bias2_curve=_not_negative(bias2_curve, weights, bias2) * unit**2,
            variance_curve=variance_curve * unit**2,
            settings=self.settings.plain(),
            **known,  # type: ignore[arg-type]
        )


class Estimate(NamedTuple):
    """In the truth's unit. All but the first are `(rows, x)`."""

    figures: np.ndarray  # (4, rows): bias², variance, their sum, and the training mse
    mean: np.ndarray  # of d
    bias2: np.ndarray
    variance: np.ndarray
    weights: np.ndarray


@np.errstate(all="ignore")
def _estimate(
    sums: Sums, rule: Rule, offset: np.ndarray, independent: bool, min_fits: np.ndarray | int
) -> Estimate:
    """`offset` is the centre less the truth. An x counts if `min_fits` fits were tested at it."""
    n = np.asarray(sums.kept[..., None] if sums.tested is None else sums.tested)
    mean = np.asarray(sums.deviation) / n
    bias2, variance = (mean + offset) ** 2, np.maximum(sums.square / n - mean**2, 0)
    if independent:  # the mean of n fits is itself off by variance / n, which is no bias
        variance *= n / np.maximum(n - 1, 1)
        bias2 -= variance / n
    weights = rule.weights * ((n > 0) & (n >= min_fits))
    weights /= weights.sum(-1, keepdims=True)
    b, v = (np.vecdot(np.where(n > 0, curve, 0), weights) for curve in (bias2, variance))
    figures = np.stack([b, v, b + v, sums.train_mse / sums.kept], -2)
    return Estimate(figures, mean, bias2, variance, weights)


def _greatest(*errors: Array) -> np.ndarray:
    """The `TAIL + 1` largest along the last axis, in any order."""
    kept = verdict.TAIL + 1
    return np.partition(np.concatenate(errors, axis=-1), -kept)[..., -kept:]


def _jackknife(estimates: np.ndarray) -> np.ndarray:
    """The standard error, from the estimate without each replicate. One replicate gives NaN."""
    # `hypot` never squares, so figures of any size keep their errors.
    scatter = np.hypot.reduce(estimates - estimates.mean(0), axis=0)
    return scatter * np.sqrt(1 - 1 / len(estimates))


def _not_negative(curves: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Curves that chance has taken below 0 in places, raised there and scaled to their means."""
    raised = np.maximum(curves, 0)
    totals = np.nansum(raised * weights, 1)
    return raised * np.divide(means, totals, out=np.zeros(len(means)), where=totals > 0)[:, None]
