"""Running totals for one model, of a size that does not grow with the trials, and their figures."""

from typing import NamedTuple

import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.general.block import Sums
from jaxpoly._lab.general.sources import Source
from jaxpoly._lab.moments import jackknife, with_each_left_out
from jaxpoly._runtime import processes

REPLICATES = 16
MEDIAN_TRIALS = 2**15  # the first this many give the median, to about 1% of the errors' spread
STRETCH = 2**15  # of x, worked on at once, since the jackknife makes many copies
ROUNDING = 1.4  # a squared error below this power of the dtype's eps is no sign of a tail


class Figures(NamedTuple):
    """One row of the `Findings`."""

    bias2: float
    bias2_se: float
    variance: float
    variance_se: float
    mse: float
    mse_se: float
    median_mse: float
    train_mse: float
    train_mse_se: float
    dropped: int
    heavy_tailed: bool
    mean_curve: np.ndarray
    bias2_curve: np.ndarray
    variance_curve: np.ndarray


class Curves(NamedTuple):
    """Along x, in the source's unit."""

    mean: np.ndarray  # less the centre
    bias2: np.ndarray
    variance: np.ndarray
    weights: np.ndarray


class Part(NamedTuple):
    """One stretch of x."""

    curves: np.ndarray  # `Curves`, stacked
    sums: np.ndarray  # of bias², variance and 1, weighted: for all replicates, then without each


class Tally:
    def __init__(self, source: Source, trials: int) -> None:
        self._source, self._trials = source, trials
        places = len(source.truth)
        self._count = np.zeros((REPLICATES, places if source.left_out else 1))
        self._deviation, self._square = np.zeros((2, REPLICATES, places))
        self._kept, self._train_error = np.zeros((2, REPLICATES))
        self._errors = np.zeros(min(trials, MEDIAN_TRIALS))
        self._largest = np.zeros(verdict.TAIL + 1)

    def add(self, sums: Sums, replicate: int, trials: range) -> None:
        """Take in the block that holds these trials."""
        self._count[replicate] += sums.tested
        self._deviation[replicate] += sums.deviation
        self._square[replicate] += sums.square
        self._kept[replicate] += np.count_nonzero(sums.kept)
        self._train_error[replicate] += sums.train_error.sum(dtype=float)
        slots = self._errors[trials.start : trials.stop]
        slots[:] = sums.error[: len(slots)]
        rounding = np.finfo(sums.spread.dtype).eps ** ROUNDING
        self._keep_largest(np.where(sums.spread > rounding, sums.spread, 0))

    def pool(self) -> None:
        """Add in the totals of the other processes, if there are any."""
        added = [self._count, self._deviation, self._square, self._kept, self._train_error]
        added.append(self._errors)
        every = processes.gather([*added, self._largest])
        if len(every) == 1:
            return
        *parts, largest = zip(*every, strict=True)
        for total, each in zip(added, parts, strict=True):
            total[:] = sum(each)
        self._largest = np.zeros_like(self._largest)
        self._keep_largest(np.concatenate(largest))

    @property
    def is_empty(self) -> bool:
        return not self._count.any()

    def figures(self, centre: np.ndarray) -> Figures:
        source, average = self._source, self._source.average
        unit2, shown = source.unit**2, slice(average.shown)
        offset = (centre - source.truth) / source.unit
        # A row of real data that was left out only once shows no variance, so is passed over.
        enough = min(self._count.sum(0).max(), 2)
        parts = [
            self._part(offset, enough, slice(k, k + STRETCH))
            for k in range(0, len(offset), STRETCH)
        ]
        curves = Curves(*np.hstack([part.curves for part in parts]))
        each_bias2, each_variance, weight = np.sum([part.sums for part in parts], axis=0)

        def figure(sums: np.ndarray, curve: np.ndarray) -> tuple[float, float]:
            with np.errstate(all="ignore"):
                value, error = jackknife(sums / weight)
            return max(value.item(), 0) * unit2, np.hypot(error, average.doubt(curve)) * unit2

        mse_curve = curves.bias2 + curves.variance
        bias2, bias2_se = figure(each_bias2, curves.bias2)
        variance, variance_se = figure(each_variance, curves.variance)
        train_mse, train_mse_se = jackknife(
            self._totals(self._train_error) / self._totals(self._kept)
        )
        errors = self._errors[~np.isnan(self._errors)]
        dropped = self._trials - int(self._kept.sum())
        spread = self._square.sum(0, keepdims=True) @ average.weights
        heavy = verdict.heavy_tailed(
            self._largest[None], spread, self._trials, dropped / self._trials
        )
        return Figures(
            bias2=bias2,
            bias2_se=bias2_se,
            variance=variance,
            variance_se=variance_se,
            mse=bias2 + variance + source.noise,
            mse_se=figure(each_bias2 + each_variance, mse_curve)[1],
            median_mse=(np.median(errors) if errors.size else np.nan) * unit2 + source.noise,
            train_mse=train_mse.item() * unit2,
            train_mse_se=train_mse_se.item() * unit2,
            dropped=dropped,
            heavy_tailed=heavy.item() or not average.settles(mse_curve),
            mean_curve=(centre + curves.mean * source.unit)[shown],
            bias2_curve=_not_negative(curves.bias2, curves.weights / weight[0], bias2)[shown],
            variance_curve=curves.variance[shown] * unit2,
        )

    def _part(self, offset: np.ndarray, enough: float, x: slice) -> Part:
        """`offset` is the centre less the truth. An x counts if `enough` fits were tested at it."""
        count = self._totals(self._count[:, x] if self._source.left_out else self._count)
        deviation, square = self._totals(self._deviation[:, x]), self._totals(self._square[:, x])
        with np.errstate(all="ignore"):
            mean = deviation / count
            variance = np.maximum(square - deviation * mean, 0) / np.maximum(count - 1, 1)
            # The mean of N fits is itself off by variance / N, which is no part of the bias.
            bias2 = (mean + offset[x]) ** 2 - variance / count
        weights = np.where(count >= enough, self._source.average.weights[x], 0)
        sums = [np.nansum(each * weights, 1) for each in (bias2, variance, 1)]
        return Part(np.array(Curves(mean[0], bias2[0], variance[0], weights[0])), np.array(sums))

    def _totals(self, sums: np.ndarray) -> np.ndarray:
        return with_each_left_out(sums[self._kept > 0])

    def _keep_largest(self, spreads: np.ndarray) -> None:
        self._largest = np.sort(np.concatenate([self._largest, spreads]))[-len(self._largest) :]


def _not_negative(curve: np.ndarray, weights: np.ndarray, mean: float) -> np.ndarray:
    """A curve that chance has taken below 0 in places, raised there and scaled to its mean."""
    raised = np.maximum(curve, 0)
    total = np.nansum(raised * weights)
    return raised * (mean / total) if total > 0 else raised * 0
