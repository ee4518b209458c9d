"""The polynomial engine: from a checked setup to its findings."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.findings import Findings
from jaxpoly._lab.measure import Measure, measure
from jaxpoly._lab.moments import jackknife, with_each_left_out
from jaxpoly._lab.target import in_dtype
from jaxpoly._lab.tuned import devices, fixed, pilot
from jaxpoly._lab.tuned.kernel import Numbers, Plan, Totals
from jaxpoly._runtime.devices import device_name
from jaxpoly._series import Frame, Model
from jaxpoly._types import Array

# A dropped dataset is a clustered one, and in float32 was measured to carry about this many times
# an average dataset's share of the variance. The standard errors allow for that.
DROPPED_DOUBT = 4
LEAST_DOUBT = 1e-6  # from the quadrature, and from float32
# Where the rules promise a finite variance, windows end a tail that may still look long.
WINDOWED_ALLOWANCE = 4 * verdict.ALLOWANCE
ERROR_BAR_MOMENT = 4  # of a fit: the variance of its squared error
# On random points the three-term recurrence loses about exp(8 degree / √points) of accuracy. It is
# used while degree² / points is at most this for each digit of the dtype.
QUICK_PER_DIGIT = 0.6
MOST_SPOILED = 2e-5  # of the variance: below the error bar of 10⁹ trials near the edge


class Averages(NamedTuple):
    """In the measure's unit. The first is of all the datasets; the rest leave out a replicate."""

    mean: np.ndarray  # (..., degrees, nodes), less the reference
    variance: np.ndarray
    training: np.ndarray  # (..., degrees)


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

    unit2, dropped, lost = nodes.unit**2, totals.dropped.sum(1), totals.lost_weight.sum(1)
    doubt = LEAST_DOUBT + DROPPED_DOUBT * dropped / setup.trials
    # Skewed errors give too small a bar just when the figure is too low, for want of a rare
    # dataset. So the bar allows for one more like the largest that was seen.
    one_more = totals.peaks.max(1) / setup.trials

    def figure(estimates: np.ndarray, exists: np.ndarray, extra: Array | float = 0) -> Figure:
        value, error = jackknife(estimates)
        error = np.hypot(error, np.hypot(value * doubt, extra))
        return Figure(*np.where(exists, [value * unit2, error * unit2], [[np.inf], [np.nan]]))

    squared_bias, spread = nodes.bias2(found.mean), np.maximum(found.variance @ nodes.weights, 0)
    bias2, variance = figure(squared_bias, has_mean), figure(spread, finite, one_more)
    mse, noise = figure(squared_bias + spread, finite, one_more), setup.noise**2
    training, training_se = jackknife(found.training)
    training_doubt = training * (LEAST_DOUBT + lost / setup.trials)
    # Least squares leaves the noise in all but `counts` directions. The kernel sees to a ridge.
    noise_left = 0 if setup.ridge else noise * (1 - setup.counts / setup.points)

    mean_curve = nodes.at_x((nodes.reference + found.mean[0]) * nodes.unit)
    bias2_curve = (mean_curve - nodes.truth) ** 2
    variance_curve = nodes.at_x(found.variance[0] * unit2)
    np.maximum(variance_curve, 0, out=variance_curve)
    mean_curve[~has_mean], bias2_curve[~has_mean], variance_curve[~finite] = np.nan, np.inf, np.inf
    heavy = _heavy_tailed(setup, nodes, tuned, totals)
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
        sample_curves=nodes.at_x((nodes.reference[:, None] + tuned.typical.curves) * nodes.unit),
        device=device_name(),
    )


def plan_and_numbers(setup: Setup, nodes: Measure) -> tuple[Plan, Numbers]:
    """What the kernel needs to know of an experiment."""
    (lo, hi), degree, counts = setup.domain, max(setup.degrees), tuple(setup.counts.tolist())
    eps = float(np.finfo(setup.dtype).eps)
    model = Model(degree, setup.intercept, complete=True, quick=_three_terms_suffice(setup))
    # In float64 hardly any dataset is in doubt, so three points are enough to judge by.
    precise = setup.dtype == np.float64
    probes = [nodes.probes, np.full(3, 1 / 3)] if precise else [nodes.nodes, nodes.weights]
    middle = lo / 2 + hi / 2
    high = float(setup.dtype.type(middle))
    numbers = Numbers(
        frame=Frame(high, middle - high, hi / 2 - lo / 2),
        inverse_unit=np.array(1 / nodes.unit),
        ridge=np.array(setup.ridge) if setup.ridge else None,
        noise=np.full(len(counts), (setup.noise / nodes.unit) ** 2) if setup.noise else None,
        nodes=nodes.nodes,
        weights=nodes.weights,
        probes=np.array(probes),
        centre=nodes.reference,
        inexact=~nodes.exact,
        floor=nodes.floor,
        rounding=np.square(eps * setup.height / nodes.unit),
    )
    target = in_dtype(setup.target, setup.dtype)
    plan = Plan(target, model, counts, *devices.chunk_shape(setup.points, counts))
    return plan, jax.tree.map(lambda number: np.asarray(number, setup.dtype), numbers)


def _three_terms_suffice(setup: Setup) -> bool:
    """Whether Forsythe's recurrence is accurate on all the datasets that matter."""
    eps, degrees = float(np.finfo(setup.dtype).eps), np.array(setup.degrees)
    if setup.ridge or degrees.max() ** 2 > -QUICK_PER_DIGIT * math.log10(eps) * setup.points:
        return False
    needed = verdict.points_needed(setup)
    degree = max(degrees[(needed > 0) & (needed <= setup.points)], default=0)
    if degree < 2:
        return True
    # At a stray point, rounding errors grow as a Chebyshev polynomial does outside the cluster.
    # They swamp the fit below some width, and such clusters hold a known share of the variance.
    growth = eps ** (-1 / (degree - 1))
    width = 4 * growth / (1 + growth) ** 2
    return bool(width ** (setup.points - 2 * degree) < MOST_SPOILED)


def _averages(setup: Setup, nodes: Measure, tuned: pilot.Tuned, totals: Totals) -> Averages:
    sizes = devices.replicate_sizes(setup.trials)

    def left_out(sums: Array) -> np.ndarray:
        return with_each_left_out(np.moveaxis(np.asarray(sums), -1, 0)[sizes > 0])

    def divisor(sums: Array) -> np.ndarray:
        each = left_out(sums)
        return np.where((each > 0) & (totals.weight.sum(1) > 0), each, np.nan)

    # Dividing by the sum of the weights suits errors that are all alike, as those from noise can
    # be. Dividing by the count suits errors that are mostly near zero. The median tells which.
    typical_total, total = tuned.median_error * setup.trials, _total_error(nodes, totals)
    alike = np.divide(typical_total, total, out=np.ones(len(total)), where=typical_total < total)
    count = sizes - totals.lost_weight
    count = divisor(count + alike.clip(0)[:, None] * (totals.weight - count))[..., None]
    mean, square = left_out(totals.deviation) / count, left_out(totals.square) / count
    offset = (tuned.numbers.centre - nodes.reference) * tuned.numbers.inexact[:, None]
    training = left_out(totals.training) / divisor(totals.weight)
    return Averages(mean + offset, square - mean**2, training)


def _total_error(nodes: Measure, totals: Totals) -> np.ndarray:
    """Σ weight × error, for each degree."""
    return np.dot(totals.square.sum(-1), nodes.weights)


def _heavy_tailed(setup: Setup, nodes: Measure, tuned: pilot.Tuned, totals: Totals) -> np.ndarray:
    promised = tuned.has_windows and setup.noise and not setup.ridge
    seen = verdict.heavy_tailed(
        np.asarray(totals.peaks),
        _total_error(nodes, totals),
        setup.trials,
        dropped=np.divide(totals.lost_weight.sum(1), setup.trials),
        allowance=WINDOWED_ALLOWANCE if promised else verdict.ALLOWANCE,
    )
    by_rule = setup.points < verdict.points_needed(setup, ERROR_BAR_MOMENT)
    return seen if tuned.has_windows else seen | by_rule
