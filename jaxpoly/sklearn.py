"""A scikit-learn estimator. This is the only module that needs scikit-learn."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from jaxpoly._fitting.fit import least_norm_fit
from jaxpoly._fitting.problem import Problem, problem_of
from jaxpoly._fitting.selection import compare_degrees
from jaxpoly._fitting.terms import is_list, terms_for, usual_max_degree
from jaxpoly._runtime import checks

__all__ = ["PolynomialRegressor"]


class PolynomialRegressor(RegressorMixin, BaseEstimator):
    """Polynomial regression on all the features, with their interactions.

    It gives the answer of `PolynomialFeatures` followed by `LinearRegression` or `Ridge`, and keeps
    its digits on features that are not scaled. Where the data do not determine the terms, it takes
    the coefficients of least norm.

    Args:
        degree: the total degree, or a limit for each feature by name. None chooses it by
            leave-one-out cross-validation.
        max_degree: the highest to try then. By default it is at most 10, and less with few rows or
            many features.
        ridge: the penalty on the sum of the squared coefficients. The constant is left free.

    Attributes:
        degree_: the total degree that was fitted.
        intercept_, coef_: the constant, and a coefficient for each other term.
        powers_, terms_: the exponents of those terms, as `(terms, features)`, and their names.
        fit_: the `jaxpoly.Fit`, with its intervals. Unnamed features are called x0, x1, ….

    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 1]]
    >>> model = PolynomialRegressor(1).fit(X, [1, 3, 4, 6, 8])
    >>> model.terms_, model.coef_.round(9), model.predict([[3, 3]]).round(9)
    (('x0', 'x1'), array([2., 3.]), array([16.]))
    """

    def __init__(
        self,
        degree: int | Mapping[str, int] | None = None,
        max_degree: int | None = None,
        ridge: float = 0.0,
    ) -> None:
        self.degree, self.max_degree, self.ridge = degree, max_degree, ridge

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise Σ sample_weight · residual² + ridge · Σ coef_²."""
        table, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        weights = _weights(sample_weight, len(values))
        table, values, weights = (array[weights > 0] for array in (table, values, weights))
        x, sigma = self._variables(table), None if sample_weight is None else weights**-0.5
        ridge = checks.non_negative("ridge", self.ridge)
        if is_list(self.degree):
            raise ValueError(f"degree must be a number, a mapping or None, not {self.degree!r}")

        def problem(degree: object) -> Problem:
            others = len(terms_for(list(x), degree, intercept=True, interactions=True)) - 1
            return problem_of(x, values, degree, sigma=sigma, ridge=[0.0] + [ridge] * others)

        degree: object = self.degree
        if degree is None and len(values) == 1:
            degree = 0
        elif degree is None:
            found = compare_degrees(problem(self._max_degree(table)), least_norm=True)
            degree = found.validation.best
        self.fit_ = least_norm_fit(problem(degree))
        self.degree_, self.terms_ = self.fit_.degree, self.fit_.terms[1:]
        self.intercept_, self.coef_ = float(self.fit_.coef[0]), self.fit_.coef[1:].copy()
        self.powers_ = np.array(self.fit_.powers)[1:]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, X, dtype=np.float64, reset=False)
        return np.asarray(self.fit_(self._variables(table)))

    def _variables(self, table: np.ndarray) -> dict[str, np.ndarray]:
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(table.shape[1])])
        return dict(zip(names, np.ascontiguousarray(table.T), strict=True))

    def _max_degree(self, table: np.ndarray) -> int:
        if self.max_degree is not None:
            return checks.whole_number("max_degree", self.max_degree, 0, checks.MAX_DEGREE)
        # Every feature gets the same degree, and under a ridge a plane needs no more rows.
        levels = max(len(np.unique(column)) for column in table.T)
        return max(usual_max_degree([levels] * table.shape[1], len(table)), 1)


def _weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape ({rows},), not {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all zero")
    return weights
