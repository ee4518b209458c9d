"""Whether residuals follow their neighbours or their replicates, so that intervals mislead."""

import math

import numpy as np
import scipy

import jaxpoly as jp
from jaxpoly.csvfit._model import Points
from jaxpoly.csvfit._outliers import least_scatter

FALSE_ALARMS = 0.005  # of files with independent noise
LEAST_CORRELATION = 0.1  # a smaller one widens an interval by under a tenth, however sure it is
LEAST_RATIO = 1.2  # of the mean squares, between x and within them: likewise


def residual_correlation(points: Points, fit: jp.Fit) -> float | None:
    """The correlation between neighbours in x, if it is clearly positive.

    This is the test of Durbin and Watson (1950), "Testing for serial correlation in least squares
    regression. I", Biometrika 37, with a normal approximation. Several variables have no order.
    """
    if points.variables:
        return None
    rows, unknowns = len(points.x), len(points.x) - float(fit.dof)
    residuals = points.residuals(fit)[_in_order_of_x(points.x)]
    size = np.abs(residuals).max()
    if not size > 2 * least_scatter(points):  # rounding leaves up to √3 times its sd
        return None
    residuals = (residuals - residuals.mean()) / size
    if not residuals.any():
        return None
    correlation = 1 - np.sum(np.diff(residuals) ** 2) / (2 * np.sum(residuals**2))
    # Each smooth term of the fit takes up some of the correlation that chance would give.
    by_chance = (1 - unknowns) / rows - scipy.special.ndtri(FALSE_ALARMS) / math.sqrt(rows)
    return float(correlation) if correlation > max(by_chance, LEAST_CORRELATION) else None


def lack_of_fit(points: Points, fit: jp.Fit) -> float | None:
    """The p-value of the F test for lack of fit, if replicates show that the curve misses them.

    It compares the scatter of each x's mean residual with the scatter within each x, which is the
    pure error.
    """
    if np.all(points.x[1:] > points.x[:-1]):
        return None
    group = np.unique(points.x, return_inverse=True)[1]
    within_dof = len(points.x) - (group.max() + 1)
    between_dof, residuals = float(fit.dof) - within_dof, points.residuals(fit)
    size, least = np.abs(residuals).max(), least_scatter(points)
    if within_dof < 1 or between_dof < 1 or not size > 2 * least:
        return None
    root = np.ones(len(group)) if points.sigma is None else points.sigma.min() / points.sigma
    means = np.bincount(group, root * residuals / size) / np.bincount(group, root**2)
    between = np.sum((root * means[group]) ** 2) / between_dof
    within = np.sum((residuals / size - root * means[group]) ** 2) / within_dof
    ratio = between / max(within, (least / size) ** 2, np.finfo(float).eps)
    chance = float(scipy.special.fdtrc(between_dof, within_dof, ratio))
    return chance if chance < FALSE_ALARMS and ratio > LEAST_RATIO else None


def _in_order_of_x(x: np.ndarray) -> np.ndarray | slice:
    """Rows at the same x are shuffled, since a file sorted by y would make them look alike."""
    if np.all(x[1:] > x[:-1]):
        return slice(None)
    shuffled = np.random.default_rng(0).permutation(len(x))
    return shuffled[np.argsort(x[shuffled])]
