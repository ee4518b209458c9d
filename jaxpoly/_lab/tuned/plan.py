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
from jaxpoly._runtime import numpy_ops, routes

# On random points the three-term recurrence loses about exp(8 degree / √points) of accuracy. It is
# used while degree² / points is at most this for each digit of the dtype.
QUICK_PER_DIGIT = 0.6
MOST_SPOILED = 2e-5  # of the variance: below the error bar of 10⁹ trials near the edge
MOST_DIFFERENCE = 1e-7  # from orthogonal, for one pass of Arnoldi's method to be enough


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
    passes = 0 if _three_terms_suffice(setup) else 1 if _one_pass_suffices(setup, numbers) else 2
    method = Method(counts, setup.intercept, passes, routes.UNROLLED[passes])
    plan = Plan(
        in_dtype(setup.target, setup.dtype), method, devices.chunk_lanes(setup.points, counts)
    )
    return plan, jax.tree.map(lambda number: np.asarray(number, setup.dtype), numbers)


def _one_pass_suffices(setup: Setup, numbers: Numbers) -> bool:
    """A ridge limits what cancels. Try the worst: clusters at each end, with a stray or none."""
    if not setup.ridge or setup.dtype != np.float64:
        return False
    even = np.linspace(0, 1, setup.points)[:, None] * [1, 0.5, 0.2, 0.01]
    shares = np.hstack([even, np.vstack([even[:-1], even[-1:] ** 0])])
    x = np.interp(np.hstack([shares, 1 - shares]), (0, 1), setup.domain)
    method = Method(tuple(setup.counts.tolist()), setup.intercept, 1, 0)
    with np.errstate(all="ignore"):
        solution = solved(numpy_ops, method, numbers, x, x)
        rows = np.concatenate([solution.basis[0], setup.ridge**0.5 * solution.basis[1]], 1)
        rows = (rows * np.sqrt(solution.inverse_norms)[:, None]).transpose(2, 0, 1)
        return bool(np.abs(rows @ rows.mT - np.eye(rows.shape[1])).max() < MOST_DIFFERENCE)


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
