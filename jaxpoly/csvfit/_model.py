"""The rows to fit, and what the options ask to be fitted to them."""

from typing import NamedTuple

import numpy as np

import jaxpoly as jp
from jaxpoly._fitting.problem import problem_of
from jaxpoly._fitting.selection import Comparison, compare_degrees
from jaxpoly._fitting.terms import Degree, usual_max_degree
from jaxpoly._runtime.checks import MAX_DEGREE, MAX_TERMS


class Points(NamedTuple):
    x: np.ndarray  # with several variables, the rank of each row among the different ones
    y: np.ndarray
    sigma: np.ndarray | None
    variables: dict[str, np.ndarray] | None = None  # if there are several

    @property
    def inputs(self) -> np.ndarray | dict[str, np.ndarray]:
        """What a fit takes as x."""
        return self.variables or self.x

    def take(self, which: np.ndarray) -> Points:
        sigma = None if self.sigma is None else self.sigma[which]
        variables = self.variables and {name: x[which] for name, x in self.variables.items()}
        return Points(self.x[which], self.y[which], sigma, variables)

    def without(self, rows: np.ndarray) -> Points:
        return self.take(np.delete(np.arange(len(self.x)), rows)) if len(rows) else self

    def residuals(self, fit: jp.Fit) -> np.ndarray:
        """In units of sigma."""
        residuals = self.y - fit(self.inputs)
        return residuals if self.sigma is None else residuals / self.sigma


def as_points(xs: dict[str, np.ndarray], y: np.ndarray, sigma: np.ndarray | None) -> Points:
    if len(xs) == 1:
        (x,) = xs.values()
        return Points(x, y, sigma)
    ranks = np.zeros(len(y), int)
    for x in xs.values():
        ranks = np.unique_inverse(ranks * len(y) + np.unique_inverse(x).inverse_indices)[1]
    return Points(ranks, y, sigma, xs)


class Choice(NamedTuple):
    terms: Degree
    comparison: Comparison | None


class Model(NamedTuple):
    terms: Degree | None  # as `jp.fit` takes them, or None to choose the degree
    max_degree: int | None
    intercept: bool
    interactions: bool

    def choose(self, points: Points) -> Choice:
        """The terms that were asked for, or else the degree that cross-validation picks."""
        if self.terms is not None:
            return Choice(self.terms, None)
        levels = [
            _count_distinct(x, MAX_DEGREE + 1)
            for x in (points.variables or {"x": points.x}).values()
        ]

        def up_to(degree: int) -> Degree:
            """A variable with few values gets a lower degree. A constant one is to be refused."""
            limits = (min(degree, max(count - 1, 1)) for count in levels)
            return dict(zip(points.variables, limits, strict=True)) if points.variables else degree

        most = self.max_degree
        if most is None:
            rows = _count_distinct(points.x, MAX_TERMS + 1)
            most = usual_max_degree(levels, rows, self.interactions)
            most = max(most, 1) if points.variables else most
        comparison = compare_degrees(
            problem_of(points.inputs, points.y, up_to(most), **self._options(points))
        )
        return Choice(up_to(int(comparison.validation.best)), comparison)

    def fit(
        self, points: Points, terms: Degree, robust: bool = False, absolute_sigma: bool = False
    ) -> jp.Fit:
        options = self._options(points)
        return jp.fit(
            points.inputs, points.y, terms, absolute_sigma=absolute_sigma, robust=robust, **options
        )

    def _options(self, points: Points) -> dict:
        return {
            "sigma": points.sigma,
            "intercept": self.intercept,
            "interactions": self.interactions,
        }


def _count_distinct(values: np.ndarray, enough: int) -> int:
    """How many values differ, up to `enough`. The first few nearly always spare a sort of all."""
    if len(np.unique(values[: 100 * enough])) >= enough:
        return enough
    return min(len(np.unique(values)), enough)
