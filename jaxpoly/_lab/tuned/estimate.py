"""The polynomial engine: from a checked setup to its findings."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.findings import Findings
from jaxpoly._lab.measure import Measure, measure
from jaxpoly._lab.target import in_dtype, values
from jaxpoly._lab.tuned import devices, pilot
from jaxpoly._lab.tuned.kernel import Numbers, Plan, fit_block
from jaxpoly._precision import run
from jaxpoly._series import Frame, Model

# A dropped dataset is a clustered one, and in float32 was measured to carry about this many times
# an average dataset's share of the variance. The standard errors allow for that.
DROPPED_DOUBT = 4
LEAST_DOUBT = 1e-6  # from the quadrature, and from float32


class Estimate(NamedTuple):
    """Curves `(..., degrees, nodes)` in the measure's unit, and how far to trust them.

    The first along the leading axis uses all the datasets; each other leaves out one replicate.
    """

    mean: np.ndarray  # less the reference
    variance: np.ndarray
    status: np.ndarray
    median_mse: np.ndarray | None = None
    dropped: np.ndarray | int = 0


def estimate(setup: Setup, progress: Callable[[int], Any] | None = None) -> Findings:
    nodes = measure(setup)
    needed = verdict.points_needed(setup)
    finite, has_mean = setup.points >= needed, setup.points >= verdict.points_needed(setup, 1)
    fixed = setup.design is not None
    found = _exactly(setup, nodes) if fixed else _sampled(setup, nodes, finite, progress)

    def figure(estimates: np.ndarray, exists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The estimate, and its standard error by the jackknife."""
        value, others = estimates[0] * unit2, estimates[1:]
        error = np.sqrt((len(others) - 1) * others.var(0)) * unit2 if len(others) else np.nan
        doubt = value * (LEAST_DOUBT + DROPPED_DOUBT * found.dropped / setup.trials)
        error = 0 if fixed else np.hypot(error, doubt)
        return np.where(exists, value, np.inf), np.where(exists, error, np.nan)

    unit2, noise = nodes.unit**2, np.full(len(finite), setup.noise**2)
    bias2, variance = nodes.bias2(found.mean), np.maximum(found.variance @ nodes.weights, 0)
    mse, mse_se = figure(bias2 + variance, finite)
    mean_curve = (nodes.reference + found.mean[0]) @ nodes.to_x * nodes.unit
    variance_curve = np.maximum(found.variance[0] @ nodes.to_x, 0) * unit2
    return Findings(
        *figure(bias2, has_mean),
        *figure(variance, finite),
        noise=noise,
        mse=mse + noise,
        mse_se=mse_se,
        median_mse=(mse if found.median_mse is None else found.median_mse * unit2) + noise,
        dropped=np.zeros(len(finite), int) + found.dropped,
        status=np.where(finite, found.status, "infinite"),
        points_needed=needed,
        x=nodes.x,
        truth=nodes.truth,
        mean_curve=np.where(has_mean[:, None], mean_curve, np.nan),
        bias2_curve=np.where(has_mean[:, None], (mean_curve - nodes.truth) ** 2, np.inf),
        variance_curve=np.where(finite[:, None], variance_curve, np.inf),
        train_mse=np.full(len(finite), np.nan),
        train_mse_se=np.full(len(finite), np.nan),
        sample_curves=mean_curve[:, None],
        device="cpu" if fixed else devices.device_name(),
    )


def _plan_and_numbers(setup: Setup, nodes: Measure) -> tuple[Plan, Numbers]:
    """What the kernel needs to know of an experiment."""
    (lo, hi), degree, counts = setup.domain, max(setup.degrees), tuple(setup.counts.tolist())
    eps = float(np.finfo(setup.dtype).eps)
    # On random points the three-term recurrence loses about exp(8 degree / √points) of accuracy.
    gentle = degree**2 <= -0.6 * math.log10(eps) * setup.points
    quick = gentle and setup.design is None and not setup.ridge
    model = Model(degree, setup.intercept, complete=True, quick=quick)
    # In float64 hardly any dataset is in doubt, so three points are enough to judge by.
    probes = [nodes.probes, [1 / 3] * 3] if eps < 1e-10 else [nodes.nodes, nodes.weights]
    middle = lo / 2 + hi / 2
    high = float(setup.dtype.type(middle))
    numbers = Numbers(
        frame=Frame(high, middle - high, hi / 2 - lo / 2),
        inverse_unit=1 / nodes.unit,
        ridge=setup.ridge or None,
        noise=np.full(len(counts), (setup.noise / nodes.unit) ** 2) if setup.noise else None,
        nodes=nodes.nodes,
        weights=nodes.weights,
        probes=np.array(probes),
        centre=nodes.reference,
        inexact=~nodes.exact,
        floor=nodes.floor,
        rounding=(eps * setup.height / nodes.unit) ** 2,
    )
    target = in_dtype(setup.target, setup.dtype)
    plan = Plan(target, model, counts, *devices.chunk_shape(setup.points, counts))
    return plan, jax.tree.map(lambda number: np.asarray(number, setup.dtype), numbers)


def _exactly(setup: Setup, nodes: Measure) -> Estimate:
    """A fit is linear in y, so one fit without the noise gives the mean, and the variance too."""
    assert setup.design is not None
    plan, numbers = _plan_and_numbers(setup, nodes)
    data = setup.design[:, None], values(setup.target, setup.design)[:, None] / nodes.unit
    numbers, ones = numbers._replace(rounding=np.zeros(())), np.ones(len(setup.degrees))
    signal = run(np, fit_block, (plan,), numbers._replace(inexact=ones), *data)
    noise = run(np, fit_block, (plan,), numbers._replace(inexact=0 * ones), *data)
    if not signal.kept.all():
        raise ValueError("the design's x are too close together for this degree: set a ridge")
    mean = signal.deviation[..., 0]
    mean[nodes.exact & (np.abs(mean).max(1) < 1e-12)] = 0  # all that is left is rounding
    return Estimate(mean[None], noise.square[None, ..., 0], np.array("exact"))


def _sampled(setup: Setup, nodes: Measure, finite: np.ndarray, progress: Any) -> Estimate:
    plan, numbers = _plan_and_numbers(setup, nodes)
    numbers, draws, median_mse, median_error = pilot.tune(setup, nodes, plan, numbers, finite)
    totals = devices.totals(plan, numbers, draws, setup.trials, progress or (lambda done: None))
    sizes = devices.replicate_sizes(setup.trials)

    def with_each_left_out(sums: np.ndarray) -> np.ndarray:
        parts, whole = np.moveaxis(sums, -1, 0)[sizes > 0], sums.sum(-1)[None]
        return np.concatenate([whole, whole - parts]) if len(parts) > 1 else whole

    # Dividing by the sum of the weights suits errors that are all alike, as those from noise can
    # be. Dividing by the count suits errors that are mostly near zero. The median tells which.
    total_error, count = totals.square.sum(-1) @ nodes.weights, sizes - totals.lost_weight
    alike = np.clip(median_error * setup.trials / np.maximum(total_error, 1e-290), 0, 1)[:, None]
    count = with_each_left_out(count + alike * (totals.weight - count))[..., None]
    count = np.where((count > 0) & (totals.weight.sum(1, keepdims=True) > 0), count, np.nan)
    mean, square = (with_each_left_out(sums) / count for sums in (totals.deviation, totals.square))
    windows, lost = draws.widths is not None, totals.lost_weight.sum(1) / setup.trials
    allowance = verdict.ALLOWANCE * (4 if windows and setup.noise and not setup.ridge else 1)
    heavy = verdict.heavy_tailed(totals.peaks, total_error, setup.trials, lost, allowance)
    heavy |= (setup.points < verdict.points_needed(setup, moment=4)) & (not windows)
    offset = (numbers.centre - nodes.reference) * numbers.inexact[:, None]
    status, dropped = np.where(heavy, "heavy-tailed", "ok"), totals.dropped.sum(1).astype(int)
    return Estimate(mean + offset, square - mean**2, status, median_mse, dropped)
