"""What the kernel in `monte_carlo` is told of an experiment, and what it gives back.

The sampler and the way of fitting are chosen here.
"""

import math
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.polynomial import clusters, fitting, sampling, vegas
from jaxpoly._lab.polynomial.reference import Reference
from jaxpoly._lab.tally import Sums
from jaxpoly._lab.target import Target, in_dtype
from jaxpoly._types import Array

# On random points the three-term recurrence loses about exp(8 degree / √points) of accuracy. It is
# used while degree² / points is at most this for each digit of the dtype.
RECURRENCE_PER_DIGIT = 0.6
MOST_SPOILED = 2e-5  # of the variance: below the error bar of 10⁹ trials near the edge

FEW_POINTS = 6  # of a smooth target with no noise: a VEGAS map alone finds their clusters best
MOST_VEGAS_POINTS = 256  # a map of more would be damped to nothing
SKEWNESS_MOMENT = 6  # of a fit; without it, a pilot is apt to miss how widely the errors scatter
MOST_STRAYS = 8  # each costs more than the last, and degree 9 needs six
STRAYS_UNDER_RIDGE = 3  # a ridge cuts off the gain from each
NEAR_ORIGIN = 0.1  # of the domain's width; x = 0 this near acts as if it were inside


class Kernel(NamedTuple):
    """What is compiled in."""

    target: Target
    sampler: sampling.Sampler
    method: fitting.Method


class Numbers(NamedTuple):
    """What can change without compiling again. y is in the setup's unit."""

    proposal: sampling.Proposal
    problem: fitting.Problem
    inverse_unit: Array
    weights: Array  # (nodes,): a mean over the test points is a sum over the nodes, with these
    centre: Array  # (degrees, nodes): a typical fit
    inexact: Array  # (degrees,): 0 where every fit reproduces the target, and otherwise 1
    noise_variance: Array | None
    finite: Array  # (degrees,): whether the variance exists. If not, noise is left out of it
    rounding: Array  # (degrees,): the variance of the rounding errors in y
    floor: Array  # (degrees,): the least mean squared error that a fit can have


class Trial(NamedTuple):
    """What differs between datasets."""

    seed: sampling.Seed  # of its replicate
    number: Array  # in that replicate
    counted: Array  # false if it only fills a block
    noise_draws: Array | None  # (points,): for the pilot's median and single fits; otherwise 0


class Outcome(NamedTuple):
    """Of one dataset. The pilot learns from all but the sums."""

    sums: Sums
    error: Array  # (degrees,): weight · the mean of `sums.square`, or −1 if the fit was dropped
    deviation: Array  # (degrees, nodes)
    t: Array  # (points,), before any VEGAS map


def kernel_and_numbers(setup: Setup, known: Reference) -> tuple[Kernel, Numbers]:
    """The proposal starts out uniform."""
    finite, adaptive = setup.points >= verdict.points_needed(setup), setup.sampler == "adaptive"
    mixture = _mixture(setup, finite, known.on_domain.smooth) if adaptive else None
    # Where the clusters are sure to be drawn for noise, a map was measured to add nothing.
    clusters_suffice = mixture is not None and setup.noise and lacks_skewness(setup, finite)
    mapped = adaptive and setup.points <= MOST_VEGAS_POINTS and not clusters_suffice
    counts, recurrence = tuple(setup.counts.tolist()), _recurrence_suffices(setup)
    kernel = Kernel(
        in_dtype(setup.target, setup.dtype),
        sampling.Sampler(lattice=adaptive, clusters=mixture),
        fitting.Method(counts, setup.intercept, recurrence),
    )
    lo, hi = setup.domain
    middle, half_width = lo / 2 + hi / 2, hi / 2 - lo / 2
    origin = float(setup.dtype.type(middle))
    rounding = float(np.finfo(setup.dtype).eps) * setup.height / setup.unit
    numbers = Numbers(
        proposal=sampling.Proposal(np.zeros(()), vegas.through() if mapped else None),
        problem=fitting.Problem(
            origin=np.array(origin),
            shift=np.array(middle - origin),
            half_width=np.array(half_width),
            nodes=known.nodes.rule.x - origin,
            ridge=np.array([setup.ridge]) if setup.ridge else None,
        ),
        inverse_unit=np.array(1 / setup.unit),
        weights=known.nodes.rule.weights,
        centre=known.centre,
        inexact=~known.on_domain.exact,
        noise_variance=np.array((setup.noise / setup.unit) ** 2) if setup.noise else None,
        finite=finite,
        rounding=np.where(known.on_domain.exact, 0, rounding**2),
        floor=known.on_domain.floor,
    )
    return kernel, jax.tree.map(lambda number: np.asarray(number, setup.dtype), numbers)


def lacks_skewness(setup: Setup, finite: np.ndarray) -> bool:
    """Whether a fit has a variance but no sixth moment, so that its squared error has no third."""
    return bool((finite & (setup.points < verdict.points_needed(setup, SKEWNESS_MOMENT))).any())


def _mixture(setup: Setup, finite: np.ndarray, smooth: bool) -> clusters.Mixture | None:
    """For the highest degree with a finite variance, or None where VEGAS does better alone."""
    n, (lo, hi) = setup.points, setup.domain
    degree = int(max(np.array(setup.degrees)[finite], default=0))
    unbounded = bool(verdict.points_needed(setup)[finite].any())
    vegas_suffices = smooth and n <= FEW_POINTS and not setup.noise and not unbounded
    if not degree or n == 1 or vegas_suffices:
        return None
    if not setup.intercept and max(lo, -hi) > NEAR_ORIGIN * (hi - lo):
        degree -= 1  # the factor x is then much the same at every point
    if not unbounded:
        return clusters.for_degree(n, degree, STRAYS_UNDER_RIDGE if setup.noise else 1, unbounded)
    # A cluster with s strays magnifies noise as degree − s does. Draw it if that lacks the moment.
    strays = sum(n - 1 - s < SKEWNESS_MOMENT * (degree - s) for s in range(1, degree))
    return clusters.for_degree(n, degree, min(max(strays, 1), MOST_STRAYS), unbounded)


def _recurrence_suffices(setup: Setup) -> bool:
    """Whether Forsythe's recurrence is accurate on all the datasets that matter."""
    eps, degrees = float(np.finfo(setup.dtype).eps), np.array(setup.degrees)
    if setup.ridge or degrees.max() ** 2 > -RECURRENCE_PER_DIGIT * math.log10(eps) * setup.points:
        return False
    needed = verdict.points_needed(setup)
    degree = max(degrees[(needed > 0) & (needed <= setup.points)], default=0)
    if degree < 2:
        return True
    # At a stray point, rounding errors grow as a Chebyshev polynomial does outside the cluster.
    # They swamp the fit below some width, and such clusters hold a known fraction of the variance.
    growth = eps ** (-1 / (degree - 1))
    width = 4 * growth / (1 + growth) ** 2
    return bool(width ** (setup.points - 2 * degree) < MOST_SPOILED)
