"""What the kernel is told of an experiment, and how it is to fit."""

import math

import jax
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.measure import Measure
from jaxpoly._lab.target import in_dtype
from jaxpoly._lab.tuned import devices
from jaxpoly._lab.tuned.fitting import Method, Numbers
from jaxpoly._lab.tuned.kernel import Plan

# On random points the three-term recurrence loses about exp(8 degree / √points) of accuracy. It is
# used while degree² / points is at most this for each digit of the dtype.
QUICK_PER_DIGIT = 0.6
MOST_SPOILED = 2e-5  # of the variance: below the error bar of 10⁹ trials near the edge


def plan_and_numbers(setup: Setup, measure: Measure) -> tuple[Plan, Numbers]:
    (lo, hi), counts = setup.domain, tuple(setup.counts.tolist())
    middle, eps = lo / 2 + hi / 2, float(np.finfo(setup.dtype).eps)
    high = float(setup.dtype.type(middle))
    numbers = Numbers(
        middle=np.array([high, middle - high]),
        half_width=np.array(hi / 2 - lo / 2),
        inverse_unit=np.array(1 / measure.unit),
        ridge=np.array(setup.ridge) if setup.ridge else None,
        noise=np.full(len(counts), (setup.noise / measure.unit) ** 2) if setup.noise else None,
        nodes=measure.nodes.t,
        root_weights=measure.nodes.root_weights,
        centre=measure.reference,
        inexact=~measure.exact,
        floor=measure.floor,
        rounding=np.asarray(eps * setup.height / measure.unit) ** 2,
    )
    method = Method(counts, setup.intercept, not setup.ridge and _three_terms_suffice(setup))
    plan = Plan(
        in_dtype(setup.target, setup.dtype), method, devices.chunk_lanes(setup.points, counts)
    )
    return plan, jax.tree.map(lambda number: np.asarray(number, setup.dtype), numbers)


def _three_terms_suffice(setup: Setup) -> bool:
    """Whether Forsythe's recurrence is accurate on all the datasets that matter."""
    eps, degrees = float(np.finfo(setup.dtype).eps), np.array(setup.degrees)
    if degrees.max() ** 2 > -QUICK_PER_DIGIT * math.log10(eps) * setup.points:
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
