"""The polynomial engine: from a checked setup to its findings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.findings import Findings
from jaxpoly._lab.measure import Measure, measure
from jaxpoly._lab.moments import jackknife, with_each_left_out
from jaxpoly._lab.tuned import devices, fixed, pilot
from jaxpoly._lab.tuned.kernel import Totals, unfolded
from jaxpoly._lab.tuned.plan import plan_and_numbers
from jaxpoly._runtime.devices import device_name
from jaxpoly._types import Array

# A dropped dataset is a clustered one, and in float32 was measured to carry about this many times
# an average dataset's share of the variance. The standard errors allow for that.
DROPPED_DOUBT = 4
LEAST_DOUBT = 1e-6  # from the quadrature, and from float32
# Where the rules promise a finite variance, windows end a tail that may still look long.
WINDOWED_ALLOWANCE = 4 * verdict.ALLOWANCE
ERROR_BAR_MOMENT = 4  # of a fit: the variance of its squared error


class Averages(NamedTuple):
    """In the measure's unit. The first is of all the datasets; the rest leave out a replicate."""

    mean: np.ndarray  # (..., degrees, nodes), less the reference
    variance: np.ndarray  # (..., degrees)
    covariance: np.ndarray  # (degrees, nodes, nodes), of all the datasets
    training: np.ndarray  # (..., degrees)
    total_error: np.ndarray  # (degrees,): Σ weight × error
    dropped: np.ndarray
    lost_weight: np.ndarray


class Figure(NamedTuple):
    value: np.ndarray
    error: np.ndarray


def estimate(setup: Setup, progress: Callable[[int], object] | None = None) -> Findings:
    """Find each degree's figures: exactly for a fixed design, and otherwise by sampling."""
    if setup.design is not None:
        return fixed.exactly(setup, setup.design)
    nodes, needed = measure(setup), verdict.points_needed(setup)
    finite, has_mean = setup.points >= needed, setup.points >= verdict.points_needed(setup, 1)
    plan, numbers = plan_and_numbers(setup, nodes)
    tuned = pilot.tune(setup, nodes, plan, numbers, finite)
    report = progress or (lambda done: None)
    totals = devices.totals(plan, tuned.numbers, tuned.draws, setup.trials, report)
    found = _averages(setup, nodes, tuned, totals)

    unit2, dropped, lost = nodes.unit**2, found.dropped, found.lost_weight
    doubt = LEAST_DOUBT + DROPPED_DOUBT * dropped / setup.trials
    # Skewed errors give too small a bar just when the figure is too low, for want of a rare
    # dataset. So the bar allows for one more like the largest that was seen.
    one_more = totals.peaks.max(1) / setup.trials

    def figure(estimates: np.ndarray, exists: np.ndarray, extra: Array | float = 0) -> Figure:
        value, error = jackknife(estimates)
        error = np.hypot(error, np.hypot(value * doubt, extra))
        return Figure(*np.where(exists, [value * unit2, error * unit2], [[np.inf], [np.nan]]))

    squared_bias, spread = nodes.bias2(found.mean), np.maximum(found.variance, 0)
    bias2, variance = figure(squared_bias, has_mean), figure(spread, finite, one_more)
    mse, noise = figure(squared_bias + spread, finite, one_more), setup.noise**2
    training, training_se = jackknife(found.training)
    training_doubt = training * (LEAST_DOUBT + lost / setup.trials)
    # Least squares leaves the noise in all but `counts` directions. The kernel sees to a ridge.
    noise_left = 0 if setup.ridge else noise * (1 - setup.counts / setup.points)

    curves = np.concatenate([found.mean[0, :, None], tuned.typical.curves], 1)
    curves = (nodes.reference[:, None] + curves) * nodes.unit
    curves, variance_curve = nodes.at_x(curves, found.covariance * unit2)
    mean_curve, bias2_curve = curves[:, 0], (curves[:, 0] - nodes.truth) ** 2
    mean_curve[~has_mean], bias2_curve[~has_mean], variance_curve[~finite] = np.nan, np.inf, np.inf
    heavy = _heavy_tailed(setup, tuned, totals, found)
    return Findings(
        bias2=bias2.value,
        bias2_se=bias2.error,
        variance=variance.value,
        variance_se=variance.error,
        noise=np.full(len(finite), noise),
        mse=mse.value + noise,
        mse_se=mse.error,
        median_mse=tuned.typical.median_mse * unit2 + noise,
        train_mse=training * unit2 + noise_left,
        train_mse_se=np.hypot(training_se, training_doubt) * unit2,
        dropped=np.asarray(dropped, int),
        status=np.where(finite, np.where(heavy, "heavy-tailed", "ok"), "infinite"),
        points_needed=needed,
        x=nodes.x,
        truth=nodes.truth,
        mean_curve=mean_curve,
        bias2_curve=bias2_curve,
        variance_curve=variance_curve,
        sample_curves=curves[:, 1:],
        device=device_name(),
    )


def _averages(setup: Setup, nodes: Measure, tuned: pilot.Tuned, totals: Totals) -> Averages:
    def by_replicate(sums: Array) -> np.ndarray:
        return np.transpose(sums, (-1, *range(sums.ndim - 1)))

    weight, training, lost, dropped = by_replicate(totals.counts).swapaxes(0, 1)
    sizes, outer = devices.replicate_sizes(setup.trials), unfolded(by_replicate(totals.outer))
    if totals.noise is not None:
        noise = np.asarray(tuned.numbers.noise)[:, None, None]
        up_to = np.cumsum(by_replicate(totals.noise), 1)[:, setup.counts - 1]
        outer = outer + noise * np.where((noise > 0) & (setup.counts[:, None, None] > 0), up_to, 0)
    squares = np.trace(outer, axis1=2, axis2=3)

    def left_out(sums: Array) -> np.ndarray:
        return with_each_left_out(np.asarray(sums)[sizes > 0])

    def divisor(sums: Array) -> np.ndarray:
        each = left_out(sums)
        return np.where((each > 0) & (weight.sum(0) > 0), each, np.nan)

    # Dividing by the sum of the weights suits errors that are all alike, as those from noise can
    # be. Dividing by the count suits errors that are mostly near zero. The median tells which.
    typical_total, total = tuned.median_error * setup.trials, squares.sum(0)
    alike = np.divide(typical_total, total, out=np.ones(len(total)), where=typical_total < total)
    count = sizes[:, None] - lost
    count = divisor(count + alike.clip(0) * (weight - count))
    mean = left_out(by_replicate(totals.deviation)) / count[..., None]
    return Averages(
        mean=mean + (tuned.numbers.centre - nodes.reference) * tuned.numbers.inexact[:, None],
        variance=left_out(squares) / count - (mean**2).sum(-1),
        covariance=outer.sum(0) / count[0, :, None, None] - mean[0, :, None] * mean[0, ..., None],
        training=left_out(training) / divisor(weight),
        total_error=total,
        dropped=dropped.sum(0),
        lost_weight=lost.sum(0),
    )


def _heavy_tailed(setup: Setup, tuned: pilot.Tuned, totals: Totals, found: Averages) -> np.ndarray:
    promised = tuned.has_windows and setup.noise and not setup.ridge
    seen = verdict.heavy_tailed(
        np.asarray(totals.peaks),
        found.total_error,
        setup.trials,
        dropped=found.lost_weight / setup.trials,
        allowance=WINDOWED_ALLOWANCE if promised else verdict.ALLOWANCE,
    )
    by_rule = setup.points < verdict.points_needed(setup, ERROR_BAR_MOMENT)
    return seen if tuned.has_windows else seen | by_rule
