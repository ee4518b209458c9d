"""What a NumPy expert would write for each job. None checks its input or its own accuracy."""

import numpy as np
from numpy.polynomial import legendre
from numpy.polynomial import polynomial as P


def normal_equations(
    x: np.ndarray,
    y: np.ndarray,
    degree: int,
    *,
    gaps: bool = False,
    ridge: float = 0.0,
    with_cov: bool = False,
) -> tuple[np.ndarray, ...]:
    design = P.polyvander(x, degree)
    if gaps:
        present = ~np.isnan(y)
        design, y = design * present[..., None], np.where(present, y, 0)
    normal = design.mT @ design
    if ridge:
        normal += ridge * np.eye(design.shape[-1], dtype=normal.dtype)
    if not with_cov:
        return (np.linalg.solve(normal, design.mT @ y[..., None]),)
    inverse = np.linalg.inv(normal)
    coef = inverse @ (design.mT @ y[..., None])
    return coef, inverse, np.sum((y - (design @ coef)[..., 0]) ** 2, -1)


def leave_one_out(x: np.ndarray, y: np.ndarray, degree: int) -> np.ndarray:
    q = np.linalg.qr(legendre.legvander(x, degree))[0]
    residuals = y[..., None] - np.cumsum(q * (y[..., None, :] @ q), -1)
    return np.mean((residuals / (1 - np.cumsum(q**2, -1))) ** 2, -2)


def descent(coef: np.ndarray, x: np.ndarray, y: np.ndarray, steps: int) -> np.ndarray:
    design = P.polyvander(x, len(coef) - 1)
    for _ in range(steps):
        coef = coef - 1e-3 * (design @ coef - y) @ design
    return coef


def noisy_sines(trials: int, points: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.random((trials, points))
    return x, np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=x.shape)


def monte_carlo(trials: int, points: int, degrees: list[int], ridge: float = 0.0) -> list:
    """The moments of the coefficients of each degree, on noisy points of a sine."""
    x, y = noisy_sines(trials, points)
    design = P.polyvander(x, max(degrees)) if ridge else legendre.legvander(2 * x - 1, max(degrees))
    normal, right = design.mT @ design, design.mT @ y[..., None]
    if ridge:
        normal += ridge * np.eye(max(degrees) + 1)
    coefs = (np.linalg.solve(normal[:, : d + 1, : d + 1], right[:, : d + 1]) for d in degrees)
    return [(coef.mean(0), np.cov(coef[..., 0].T)) for coef in coefs]
