"""The fitting functions, each beside its fastest peer."""

import functools
from collections.abc import Callable, Iterator
from functools import partial as call

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial import polynomial as P

import jaxpoly as jp
from _bench import peers
from _bench.case import Case, data

NORMAL = "normal equations"


def one_series() -> Iterator[Case]:
    ours: Callable
    peer: Callable
    for points, degree in (10, 1), (30, 6), (100, 3), (1000, 3), (10**4, 10):
        args = *data(points), degree
        work = f"solve, {points:,} points, degree {degree}"
        yield Case(work, call(jp.solve, *args), "polyfit", call(np.polyfit, *args))
    for points, degree in (10**6, 1), (10**6, 30), (10**7, 3):
        args = *data(points), degree
        work = f"solve, {points:,} points, degree {degree}"
        yield Case(work, call(jp.solve, *args), "Polynomial.fit", call(Polynomial.fit, *args))
    for points, degree in (10, 1), (100, 3):
        ours, peer = (call(_and_once, f, *data(points), degree) for f in (jp.fit, Polynomial.fit))
        yield Case(
            f"fit and evaluate, {points} points, degree {degree}", ours, "Polynomial.fit", peer
        )
    for points in 100, 10**6:
        x, y = data(points)
        peer = call(np.polyfit, x, y, 3, cov=True)
        yield Case(
            f"fit, {points:,} points, degree 3", call(jp.fit, x, y, 3), "polyfit with cov", peer
        )
        yield Case(
            f"Fit at {points:,} x",
            call(jp.fit(x, y, 3), x),
            "Polynomial",
            call(Polynomial.fit(x, y, 3), x),
        )
        work = f"cross_validate, {points:,} points, to degree 10"
        yield Case(
            work, call(jp.cross_validate, x, y, 10), "NumPy QR", call(peers.leave_one_out, x, y, 10)
        )
    x, y = data(300_000, gaps=0.1)
    ours = call(jp.fit, x, y, 4, sigma=2 + x, ridge=0.1)
    peer = call(peers.normal_equations, x, y, 4, gaps=True, sigma=2 + x, ridge=0.1, with_cov=True)
    yield Case("fit, 300,000 points, degree 4, gaps, sigma, ridge", ours, NORMAL, peer)


def batches() -> Iterator[Case]:
    plain = (10**5, 5, 2), (40_000, 24, 3), (10**4, 100, 8), (1000, 1000, 1), (1000, 1000, 3)
    for shape in *plain, (1000, 1000, 30):
        yield _own_x(jp.solve, *shape)
    for shape in (20_000, 24, 3), (20_000, 24, 6), (3000, 150, 4):
        yield _own_x(jp.solve, *shape, gaps=True)
        yield _own_x(jp.solve, *shape, ridge=0.1)
        yield _own_x(jp.solve, *shape, gaps=True, ridge=0.1)
    yield _own_x(jp.solve, 15_000, 37, 4, sigma=True)
    yield _own_x(jp.solve, 15_000, 37, 4, intercept=False)
    yield _own_x(jp.fit, 15_000, 37, 4)
    yield _own_x(jp.fit, 15_000, 37, 4, gaps=True, sigma=True, ridge=0.1)
    args = *data(15_000, 37), 6
    work = "cross_validate, 15,000 × 37, own x, to degree 6"
    yield Case(work, call(jp.cross_validate, *args), "NumPy QR", call(peers.leave_one_out, *args))
    for function, series, points, degree in (
        (jp.solve, 10**5, 100, 5),
        (jp.solve, 10**6, 10, 2),
        (jp.fit, 10**6, 20, 3),
    ):
        x, y = data(points)[0], data(series, points)[1]
        work = f"{function.__name__}, {series:,} × {points}, one x, degree {degree}"
        peer = call(np.polyfit, x, y.T.copy(), degree, cov=function is jp.fit)
        yield Case(work, call(function, x, y, degree), "polyfit", peer)
    for points, degree, dtype in (5, 1, "f8"), (5, 4, "f8"), (20, 3, "f8"), (20, 3, "f4"):
        ours, theirs = (call(_vmapped, f, degree, points, dtype) for f in (jp.solve, jnp.polyfit))
        work = f"jit(vmap(solve)), 100,000 × {points}, degree {degree}"
        yield Case(work + (", float32" if dtype == "f4" else ""), ours, "jnp.polyfit", theirs)


def after_a_fit() -> Iterator[Case]:
    import statsmodels.api as sm
    import xarray as xr
    from scipy.optimize import brentq

    series, looped = 10**5, 200
    x, rng = np.linspace(-1, 1, 24), np.random.default_rng(0)
    y = np.exp(x) + 0.05 * rng.normal(size=(series, 24))
    spoiled, design = y + 3 * (rng.random(y.shape) < 0.05), P.polyvander(x, 2)
    yield Case(
        "robust fit, 100,000 × 24, degree 2",
        call(jp.fit, x, spoiled, 2, robust=True),
        "a loop over RLM",
        lambda: [sm.RLM(row, design).fit() for row in spoiled[:looped]],
        looped / series,
    )
    fits = jp.fit(x, y, 2)
    yield Case(
        "invert with intervals, 100,000 quadratics",
        call(fits.invert, 1.5),
        "a loop over brentq, no intervals",
        lambda: [brentq(lambda u, c=c: P.polyval(u, c) - 1.5, -1, 1) for c in fits.coef[:looped]],
        looped / series,
    )
    yield Case(
        "deriv and its interval, 100,000 quadratics",
        lambda: fits.deriv().interval(0.5),
        "NumPy on coef and cov",
        call(_slope_interval, np.asarray(fits.coef), np.asarray(fits.cov), 0.5),
    )
    time = np.arange(120.0)
    cube = xr.DataArray(data(120, 90, 180, gaps=0.05)[1], {"time": time}, ("time", "lat", "lon"))
    work = "fit, a 120 × 90 × 180 cube with gaps, degree 2"
    yield Case(
        work, call(jp.fit, cube.time, cube, 2), "xarray.polyfit", call(cube.polyfit, "time", 2)
    )


def textbook() -> Iterator[Case]:
    ours: Callable
    coef = np.ones(4)
    for points in 50, 10**6:
        (x, y), size = data(points), f"{points:,} points"
        yield Case(
            f"features, {size}", call(jp.features, x, 3), "polyvander", call(P.polyvander, x, 3)
        )
        yield Case(
            f"predict, {size}", call(jp.predict, coef, x), "polyval", call(P.polyval, x, coef)
        )
        peer = call(lambda x, y: np.sum((P.polyval(x, coef) - y) ** 2), x, y)
        yield Case(f"loss, {size}", call(jp.loss, coef, x, y), "polyval and sum", peer)
        ours = call(jp.grad_step, coef, x, y, 1e-3)
        yield Case(f"grad_step, {size}", ours, "NumPy", call(peers.descent, coef, x, y, 1))
    args = coef, *data(50), 10_000
    ours = call(jp.descend, *args, lr=1e-3)
    yield Case("descend, 50 points, 10,000 steps", ours, "NumPy loop", call(peers.descent, *args))


def _and_once(fit: Callable, x: np.ndarray, y: np.ndarray, degree: int) -> object:
    return fit(x, y, degree)(x)


def _own_x(
    function: Callable,
    series: int,
    points: int,
    degree: int,
    *,
    gaps: bool = False,
    sigma: bool = False,
    ridge: float = 0.0,
    intercept: bool = True,
) -> Case:
    x, y = data(series, points, gaps=0.1 if gaps else 0)
    options: dict = {"sigma": 2 + x if sigma else None, "ridge": ridge, "intercept": intercept}
    chosen = {"gaps": gaps, "sigma": sigma, "ridge": ridge, "no intercept": not intercept}
    words = [function.__name__, f"{series:,} × {points:,}", "own x", f"degree {degree}"]
    work = ", ".join(words + [name for name, on in chosen.items() if on])
    peer = call(
        peers.normal_equations, x, y, degree, gaps=gaps, with_cov=function is jp.fit, **options
    )
    return Case(work, call(function, x, y, degree, **options), NORMAL, peer)


def _slope_interval(coef: np.ndarray, cov: np.ndarray, x: float) -> np.ndarray:
    row = np.array([0, 1, 2 * x])
    return coef @ row + np.array([[-2.08], [2.08]]) * np.sqrt(cov @ row @ row)


def _vmapped(function: Callable, degree: int, points: int, dtype: str) -> jax.Array:
    with jax.enable_x64(dtype == "f8"):
        return _prepared(function, degree, points, dtype)().block_until_ready()


@functools.cache
def _prepared(function: Callable, degree: int, points: int, dtype: str) -> Callable:
    batched = jax.jit(jax.vmap(lambda x, y: function(x, y, degree)))
    return call(batched, *(jnp.asarray(a, dtype) for a in data(10**5, points)))
