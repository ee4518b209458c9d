"""What the kernel is told of an experiment, and which of the solver's methods it is to use."""

import math

import jax
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.measure import Measure
from jaxpoly._lab.target import in_dtype
from jaxpoly._lab.tuned import devices
from jaxpoly._lab.tuned.fitting import Method, Numbers, solved
from jaxpoly._lab.tuned.kernel import Plan
from jaxpoly._runtime import numpy_ops

# On random points the three-term recurrence loses about exp(8 degree / √points) of accuracy. It is
# used while degree² / points is at most this for each digit of the dtype.
QUICK_PER_DIGIT = 0.6
MOST_SPOILED = 2e-5  # of the variance: below the error bar of 10⁹ trials near the edge
MOST_DIFFERENCE = 1e-7  # in a fit, from a shortcut: far below the least error bar
RECURRENCE_PAYS = 4  # points for each unknown, from which it saves work under a ridge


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
        rounding=np.square(eps * setup.height / measure.unit),
    )
    passes = (
        _passes_under_ridge(setup, numbers)
        if setup.ridge
        else 0
        if _three_terms_suffice(setup)
        else 2
    )
    method = Method(counts, setup.intercept, passes)
    plan = Plan(
        in_dtype(setup.target, setup.dtype), method, devices.chunk_lanes(setup.points, counts)
    )
    return plan, jax.tree.map(lambda number: np.asarray(number, setup.dtype), numbers)


def _passes_under_ridge(setup: Setup, numbers: Numbers) -> int:
    """The fewest that agree with two on the worst data: clusters at each end, and with a stray."""
    if setup.dtype != np.float64:
        return 2
    even = np.linspace(0, 1, setup.points)[:, None] * [1, 0.5, 0.2, 0.01]
    shares = np.hstack([even, np.vstack([even[:-1], even[-1:] ** 0])])
    shares = np.hstack([shares, 1 - shares])
    x, counts = np.interp(shares, (0, 1), setup.domain), tuple(setup.counts.tolist())

    def fits(passes: int) -> np.ndarray:
        solution = solved(
            numpy_ops, Method(counts, setup.intercept, passes), numbers, x, np.cos(9 * shares)
        )
        return np.cumsum(np.array(solution.amounts)[:, None] * solution.basis[-1], 0)

    with np.errstate(all="ignore"):
        right = fits(2)
        for passes in (0, 1) if setup.points >= RECURRENCE_PAYS * max(counts) else (1,):
            if np.all(np.abs(fits(passes) - right) <= MOST_DIFFERENCE * np.abs(right).max((0, 1))):
                return passes
    return 2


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
