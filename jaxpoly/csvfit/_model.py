"""The rows to fit, and what the options ask to be fitted to them."""

from typing import NamedTuple

import numpy as np

import jaxpoly as jp
from jaxpoly._fitting.problem import problem_of
from jaxpoly._fitting.selection import Comparison, compare_degrees

USUAL_MAX_DEGREE = 10


class Points(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None

    def take(self, which: np.ndarray) -> Points:
        sigma = None if self.sigma is None else self.sigma[which]
        return Points(self.x[which], self.y[which], sigma)

    def without(self, rows: np.ndarray) -> Points:
        return self.take(np.delete(np.arange(len(self.x)), rows)) if len(rows) else self

    def residuals(self, fit: jp.Fit) -> np.ndarray:
        """In units of sigma."""
        residuals = self.y - fit(self.x)
        return residuals if self.sigma is None else residuals / self.sigma


class Choice(NamedTuple):
    terms: int | list[int]
    comparison: Comparison | None


class Model(NamedTuple):
    terms: int | list[int] | None  # a degree or powers, or None to choose the degree
    max_degree: int | None
    intercept: bool

    def choose(self, points: Points) -> Choice:
        """The terms that were asked for, or else the degree that cross-validation picks."""
        if self.terms is not None:
            return Choice(self.terms, None)
        most = self.max_degree
        if most is None:
            most = max(_count_distinct(points.x, USUAL_MAX_DEGREE + 2) - 2, 0)
        comparison = compare_degrees(
            problem_of(points.x, points.y, most, sigma=points.sigma, intercept=self.intercept)
        )
        return Choice(int(comparison.validation.best), comparison)

    def fit(
        self,
        points: Points,
        terms: int | list[int],
        robust: bool = False,
        absolute_sigma: bool = False,
    ) -> jp.Fit:
        return jp.fit(
            points.x,
            points.y,
            terms,
            sigma=points.sigma,
            intercept=self.intercept,
            absolute_sigma=absolute_sigma,
            robust=robust,
        )


def _count_distinct(values: np.ndarray, enough: int) -> int:
    """How many values differ, up to `enough`. The first few nearly always spare a sort of all."""
    if len(np.unique(values[: 100 * enough])) >= enough:
        return enough
    return min(len(np.unique(values)), enough)
