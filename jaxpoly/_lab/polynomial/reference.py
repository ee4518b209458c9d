"""What can be known of the target before any dataset is drawn: each degree's best fit to it."""

import functools
from typing import NamedTuple

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.polynomial.nodes import Nodes, nodes_for
from jaxpoly._lab.polynomial.projection import Projection, project
from jaxpoly._lab.quadrature import FAINT, ROUNDING, Rule, Survey, over_points
from jaxpoly._lab.target import survey, values
from jaxpoly._solver.points import Series

SETTLED = 1e-6  # the most of a mean square that may be left to detail finer than the quadrature
CANCELLED = 1e-8  # of a curve's spread: finer detail is rounding, as in a cubic in calendar years
MOST_GROWTH = 100  # powers of ten, of a polynomial out to test_x, so that its square stays in range
# A target is smooth if this many more degrees would cut the least error of a fit this far.
MORE_DEGREES, SMOOTH_CUT = 4, 0.01


class BestFits(NamedTuple):
    """On the domain, with y in the setup's unit."""

    seen: Survey  # the target at the quadrature's nodes, in its own unit
    projection: Projection
    floor: np.ndarray  # each degree's mean squared error, which no fit can beat
    exact: np.ndarray  # whether every fit of that degree reproduces the target
    smooth: bool


class Reference(NamedTuple):
    """With y in the setup's unit. For any fit p, by Pythagoras' theorem,

    mean (p − target)² over the test points = mean (p − best_fit)² over the nodes + rest
    """

    nodes: Nodes
    best_fit: np.ndarray  # (nodes,): the target's projection on the fits of the highest degree
    rest: np.ndarray  # (degrees,)
    centre: np.ndarray  # (degrees, nodes): that, or the degree's own if exact
    on_domain: BestFits


def best_fits(setup: Setup) -> BestFits:
    """Refuses a target or test points for which the averages would not be right."""
    degree, seen, (lo, hi) = max(setup.degrees), survey(setup.target, *setup.domain), setup.domain
    projection = _on_domain(seen, setup.unit, degree + MORE_DEGREES, setup.intercept)
    floor = _errors(projection, setup.counts)
    (with_more,) = _errors(projection, [len(projection.z)])
    if setup.test_x is None:
        check_settled(seen, floor.min() ** 0.5 * setup.unit, "target")
    else:
        reach = np.abs(setup.test_x - (lo / 2 + hi / 2)).max() / (hi / 2 - lo / 2)
        if degree * np.log10(2 * reach + 1) > MOST_GROWTH:
            raise ValueError(
                f"test_x is too far outside the domain for degree {degree}: fits overflow"
            )
    exact = (floor < (ROUNDING * setup.height / setup.unit) ** 2) & (not setup.ridge)
    smooth = with_more <= SMOOTH_CUT * floor.min() + ROUNDING**2
    return BestFits(seen, projection, floor, exact, smooth)


def reference(setup: Setup) -> Reference:
    """Choose the nodes, and project the target on the polynomials over the test points."""
    on_domain, degree = best_fits(setup), max(setup.degrees)
    seen, projection, _, exact, _ = on_domain
    if setup.test_x is None:
        nodes, tested = nodes_for(seen.rule, degree), projection
    else:
        nodes, tested = nodes_for(rule := over_points(setup.test_x), degree), None
        if len(np.unique(rule.x)) > len(nodes.rule.x):
            y = values(setup.target, rule.x) / setup.unit
            tested = _project(rule, y, degree, setup.intercept, "the x in test_x")
    x, weights = nodes.rule.x, nodes.rule.weights
    if tested is None:  # every test point is a node
        best_fit, rest = values(setup.target, x) / setup.unit, 0.0
    else:
        top = setup.counts.max()
        best_fit, (rest,) = tested.z[:top] @ tested.basis_at(x)[:top], _errors(tested, [top])
    basis = projection.basis_at(x)
    best = np.array([projection.z[:k] @ basis[:k] for k in setup.counts])
    perfect = exact & ((best - best_fit) ** 2 @ weights + rest < FAINT**2)
    centre = np.where((exact & ~perfect)[:, None], best, best_fit)
    return Reference(nodes, best_fit, np.where(perfect, 0, rest), centre, on_domain)


def check_settled(seen: Survey, size: float, name: str) -> None:
    """`size` is the root of the least mean square that will be reported."""
    if seen.unresolved <= SETTLED**0.5 * size:
        return
    weights = seen.rule.weights
    if seen.unresolved > CANCELLED * (weights @ (seen.y - weights @ seen.y) ** 2) ** 0.5:
        raise ValueError(
            f"the {name}'s average over the domain does not settle: it is too steep or changes "
            "too often. Narrow the domain, or smooth it"
        )


@functools.lru_cache(maxsize=8)
def _on_domain(seen: Survey, unit: float, degree: int, intercept: bool) -> Projection:
    return _project(seen.rule, seen.y / unit, degree, intercept, "the x in the domain")


def _project(rule: Rule, y: np.ndarray, degree: int, intercept: bool, name: str) -> Projection:
    return project(Series(rule.x, y, sigma=rule.weights**-0.5), degree, intercept, name)


def _errors(projection: Projection, counts: np.ndarray | list) -> np.ndarray:
    """The mean squared error that is left by each count of terms."""
    fit, z = projection.fit, projection.z
    return np.array([fit.residual_norm**2 + z[k:] @ z[k:] for k in counts]) / fit.unit**2
