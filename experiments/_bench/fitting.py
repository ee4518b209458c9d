"""The fitting functions, each beside its fastest peer."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial import polynomial as P

import jaxpoly as jp
from _bench import peers
from _bench.case import Case, data, side

NORMAL = "normal equations"
SERIES, LOOPED = 10**5, 200


def one_series() -> Iterator[Case]:
    for points, degree in (10, 1), (30, 6), (100, 3):
        on, work = partial(data, points), f"solve, {points} points, degree {degree}"
        yield Case(work, side(jp.solve, degree, on=on), "polyfit", side(np.polyfit, degree, on=on))
    for points, degree in (10**6, 3), (10**6, 30), (10**7, 3):
        on, work = partial(data, points), f"solve, {points:,} points, degree {degree}"
        peer = side(Polynomial.fit, degree, on=on)
        yield Case(work, side(jp.solve, degree, on=on), "Polynomial.fit", peer)
    on = partial(data, 10**6)
    peer = side(peers.normal_equations, 3, on=on)
    yield Case("solve, 1,000,000 points, degree 3", side(jp.solve, 3, on=on), NORMAL, peer)
    for points in 100, 10**6:
        on, work = partial(data, points), f"fit, {points:,} points, degree 3"
        peer = side(np.polyfit, 3, on=on, cov=True)
        yield Case(work, side(jp.fit, 3, on=on), "polyfit with cov", peer)
    work = "cross_validate, 1,000,000 points, to degree 10"
    peer = side(peers.leave_one_out, 10, on=on)
    yield Case(work, side(jp.cross_validate, 10, on=on), "NumPy QR", peer)


def batches() -> Iterator[Case]:
    for shape in (200_000, 5, 2), (40_000, 24, 3), (10**4, 100, 8), (1000, 1000, 3):
        yield _own_x(jp.solve, *shape)
    for shape in (40_000, 24, 3), (6000, 150, 4):
        yield _own_x(jp.solve, *shape, gaps=True)
        yield _own_x(jp.solve, *shape, ridge=0.1)
    yield _own_x(jp.fit, 25_000, 37, 4)
    for function, series, points in (jp.solve, 10**5, 100), (jp.fit, 10**6, 20):
        on = partial(data, series, points, one_x=True)
        work = f"{function.__name__}, {series:,} × {points}, one x, degree 3"
        peer = side(np.polyfit, 3, on=partial(_in_columns, on), cov=function is jp.fit)
        yield Case(work, side(function, 3, on=on), "polyfit", peer)
    for points, degree in (5, 4), (20, 3):
        ours, theirs = (partial(_vmapped, f, degree, points) for f in (jp.solve, jnp.polyfit))
        work = f"jit(vmap(solve)), 100,000 × {points}, degree {degree}"
        yield Case(work, ours, "jnp.polyfit", theirs)
    yield Case(
        "fit, a 120 × 90 × 180 cube with gaps, degree 2",
        side(lambda cube: jp.fit(cube.time, cube, 2), on=_cube),
        "xarray.polyfit",
        side(lambda cube: cube.polyfit("time", 2), on=_cube),
    )


def after_a_fit() -> Iterator[Case]:
    yield Case(
        "robust fit, 100,000 × 24, degree 2",
        side(jp.fit, 2, on=_with_outliers, robust=True),
        "a loop over RLM",
        _loop_over_rlm,
        LOOPED / SERIES,
    )
    yield Case(
        "invert with intervals, 100,000 quadratics",
        lambda: partial(jp.fit(*data(SERIES, 24, one_x=True), 2).invert, 1.5),
        "a loop over brentq, no intervals",
        _loop_over_brentq,
        LOOPED / SERIES,
    )


def textbook() -> Iterator[Case]:
    def on() -> tuple:
        return np.ones(4), *data(50), 10_000

    work = "descend, 50 points, 10,000 steps"
    yield Case(work, side(jp.descend, on=on, lr=1e-3), "NumPy loop", side(peers.descent, on=on))


def _own_x(
    function: Callable, series: int, points: int, degree: int, gaps: bool = False, ridge: float = 0
) -> Case:
    on = partial(data, series, points, gaps=0.1 * gaps)
    work = f"{function.__name__}, {series:,} × {points:,}, own x, degree {degree}"
    work += ", gaps" * gaps + ", ridge" * bool(ridge)
    options = {"gaps": gaps, "ridge": ridge, "with_cov": function is jp.fit}
    peer = side(peers.normal_equations, degree, on=on, **options)
    return Case(work, side(function, degree, on=on, ridge=ridge), NORMAL, peer)


def _in_columns(on: Callable) -> tuple[np.ndarray, np.ndarray]:
    x, y = on()
    return x, y.T.copy()


def _vmapped(function: Callable, degree: int, points: int) -> Callable:
    jax.config.update("jax_enable_x64", True)
    batched = jax.jit(jax.vmap(lambda x, y: function(x, y, degree)))
    x, y = map(jnp.asarray, data(SERIES, points))
    return lambda: batched(x, y).block_until_ready()


def _cube() -> tuple:
    import xarray as xr

    values = data(120, 90, 180, gaps=0.05)[1]
    return (xr.DataArray(values, {"time": np.arange(120.0)}, ("time", "lat", "lon")),)


def _with_outliers() -> tuple[np.ndarray, np.ndarray]:
    x, y = data(SERIES, 24, one_x=True)
    return x, y + 3 * (np.random.default_rng(1).random(y.shape) < 0.05)


def _loop_over_rlm() -> Callable:
    from statsmodels.api import RLM

    x, y = _with_outliers()
    return lambda: [RLM(row, P.polyvander(x, 2)).fit() for row in y[:LOOPED]]


def _loop_over_brentq() -> Callable:
    from scipy.optimize import brentq

    coefs = jp.solve(*data(LOOPED, 24, one_x=True), 2)
    return lambda: [brentq(lambda u, c=c: P.polyval(u, c) - 1.5, -1, 1) for c in coefs]
