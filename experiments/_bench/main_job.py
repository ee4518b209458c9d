"""The main job written four other ways, each from plain draws.

Each returns bias² and variance for degree 1, then for degree 4, on the textbook's grid.
"""

import functools
import warnings
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import polynomial as P

GRID = np.arange(500) * 0.01
DEGREES = (1, 4)


def target[Values: (np.ndarray, jax.Array)](x: Values) -> Values:
    return 1 / (1 + x)


def summarise(mean: np.ndarray, cov: np.ndarray) -> tuple[float, float]:
    """From the moments of the coefficients in t = x / 2.5 − 1."""
    basis = P.polyvander(GRID / 2.5 - 1, len(mean) - 1)
    return np.mean((basis @ mean - target(GRID)) ** 2), np.mean(np.sum(basis @ cov * basis, axis=1))


def python_loop(trials: int) -> list:
    """What textbooks and notebooks do."""
    rng, sums = np.random.default_rng(0), np.zeros((2, 2, GRID.size))
    with warnings.catch_warnings(action="ignore"):
        for _ in range(trials):
            x = 5 * rng.random(5)
            for row, degree in zip(sums, DEGREES, strict=True):
                error = np.polyval(np.polyfit(x, target(x), degree), GRID) - target(GRID)
                row[0] += error
                row[1] += error**2
    return [(np.mean(mean**2), np.mean(square - mean**2)) for mean, square in sums / trials]


@functools.partial(jax.jit, static_argnums=0)
def _polyfits(trials: int, key: jax.Array) -> list:
    def curve(degree: int, x: jax.Array) -> jax.Array:
        return jnp.polyval(jnp.asarray(jnp.polyfit(x, target(x), degree)), GRID.copy())

    x = 5 * jax.random.uniform(key, (trials, 5))
    curves = [jax.vmap(functools.partial(curve, degree))(x) for degree in DEGREES]
    return [(jnp.mean((c.mean(0) - target(GRID)) ** 2), c.var(0).mean()) for c in curves]


def vmap_polyfit(trials: int) -> list:
    """What a JAX user writes first."""
    with jax.enable_x64(True):
        return jax.device_get(_polyfits(trials, jax.random.key(0)))


def numpy_batched(trials: int) -> list:
    """What a NumPy expert writes."""
    x = 5 * np.random.default_rng(0).random((trials, 5))
    y = target(x)[..., None]
    line, quartic = (P.polyvander(x / 2.5 - 1, degree) for degree in DEGREES)
    coefs = np.linalg.solve(line.mT @ line, line.mT @ y), np.linalg.solve(quartic, y)
    return [summarise(coef[..., 0].mean(0), np.cov(coef[..., 0].T)) for coef in coefs]


@functools.cache
def _numba_kernel() -> Callable:
    import numba

    @numba.njit(fastmath=True, parallel=True, error_model="numpy")
    def run(blocks: int, size: int) -> np.ndarray:
        totals = np.zeros((blocks, 8, 7))
        for block in numba.prange(blocks):
            t, y, c, sums = np.empty(5), np.empty(5), np.empty(7), np.zeros((8, 7))
            for _ in range(size):
                t_mean = y_mean = stt = sty = 0.0
                for i in range(5):
                    x = 5 * np.random.random()  # noqa: NPY002, as Numba gives each thread its own
                    t[i], y[i] = 0.4 * x - 1, 1 / (1 + x)
                    t_mean += 0.2 * t[i]
                    y_mean += 0.2 * y[i]
                for i in range(5):
                    stt += (t[i] - t_mean) ** 2
                    sty += (t[i] - t_mean) * y[i]
                c[1] = sty / stt
                c[0] = y_mean - c[1] * t_mean
                for k in range(4):  # Björck-Pereyra: divided differences, then powers
                    for i in range(4, k, -1):
                        y[i] = (y[i] - y[i - 1]) / (t[i] - t[i - k - 1])
                for k in range(3, -1, -1):
                    for i in range(k, 4):
                        y[i] -= t[k] * y[i + 1]
                for i in range(5):
                    c[2 + i] = y[i]
                for i in range(7):
                    sums[7, i] += c[i]
                    for j in range(7):
                        sums[i, j] += c[i] * c[j]
            totals[block] = sums
        return totals.sum(0) / (blocks * size)

    return run


def numba_threads(trials: int) -> list:
    """A compiled kernel written for this one problem, on every core."""
    moments = _numba_kernel()(20, trials // 20)
    mean = moments[7]
    cov = moments[:7] - np.outer(mean, mean)
    return [summarise(mean[part], cov[part, part]) for part in (slice(0, 2), slice(2, 7))]
