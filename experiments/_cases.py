"""What the benchmark times: each public function beside its fastest peer."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import _peers
import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial import polynomial as P

import jaxpoly as jp

call = functools.partial


class Case(NamedTuple):
    work: str
    ours: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any]


def data(*shape: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, shape)
    return x, np.exp(x) + 0.1 * rng.normal(size=shape)


def normal_equations(x: np.ndarray, y: np.ndarray, degree: int) -> np.ndarray:
    design = P.polyvander(x, degree)
    return np.linalg.solve(design.mT @ design, design.mT @ y[..., None])


def leave_one_out(x: np.ndarray, y: np.ndarray, degree: int) -> np.ndarray:
    q = np.linalg.qr(np.polynomial.legendre.legvander(x, degree))[0]
    return np.mean(((y[:, None] - np.cumsum(q * (y @ q), 1)) / (1 - np.cumsum(q**2, 1))) ** 2, 0)


def descent(coef: np.ndarray, x: np.ndarray, y: np.ndarray, steps: int) -> np.ndarray:
    design = P.polyvander(x, len(coef) - 1)
    for _ in range(steps):
        coef = coef - 1e-3 * (design @ coef - y) @ design
    return coef


def monte_carlo() -> Iterator[Case]:
    for peer in _peers.python_loop, _peers.vmap_polyfit, _peers.numpy_batched, _peers.numba_threads:
        yield Case("main job", jp.bias_variance, peer.__name__, call(peer, 10**5))
    for power in 5, 7:
        ours = call(jp.bias_variance, sampler="plain", trials=10**power)
        yield Case(
            f"main job, plain, 1e{power} trials",
            ours,
            "numba_threads",
            call(_peers.numba_threads, 10**power),
        )
    sweep = call(jp.bias_variance, "sin(2*pi*x)", range(10), domain=(0, 1), points=25, noise=0.3)
    yield Case(
        "degrees 0-9, 25 noisy points", sweep, "numpy_sweep", call(_peers.numpy_sweep, 10**5)
    )


def solve() -> Iterator[Case]:
    for points, degree in (
        (10, 1),
        (100, 3),
        (1000, 3),
        (10**4, 10),
        (10**6, 1),
        (10**6, 30),
        (10**7, 3),
    ):
        peer: Callable = np.polyfit if points < 10**6 else Polynomial.fit
        args = *data(points), degree
        yield Case(
            f"solve, {points:,} points, degree {degree}",
            call(jp.solve, *args),
            "polyfit" if points < 10**6 else "Polynomial.fit",
            call(peer, *args),
        )
    for series, points, degree in (
        (10**5, 5, 2),
        (40_000, 24, 3),
        (10**4, 100, 8),
        (1000, 1000, 1),
        (1000, 1000, 3),
        (1000, 1000, 30),
    ):
        args = *data(series, points), degree
        yield Case(
            f"solve, {series:,} × {points:,}, own x, degree {degree}",
            call(jp.solve, *args),
            "normal equations",
            call(normal_equations, *args),
        )
    for series, points, degree in (10**5, 100, 5), (10**6, 10, 2):
        x, y = data(points)[0], data(series, points)[1]
        yield Case(
            f"solve, {series:,} × {points}, one x, degree {degree}",
            call(jp.solve, x, y, degree),
            "polyfit",
            call(np.polyfit, x, y.T.copy(), degree),
        )
    for points, degree in (5, 1), (5, 4), (20, 3):
        ours, peer = (call(_vmapped, f, degree, points) for f in (jp.solve, jnp.polyfit))
        yield Case(
            f"jit(vmap(solve)), 100,000 × {points}, degree {degree}", ours, "jnp.polyfit", peer
        )


def fit() -> Iterator[Case]:
    for points in 100, 10**6:
        args = *data(points), 3
        yield Case(
            f"fit, {points:,} points, degree 3",
            call(jp.fit, *args),
            "polyfit with cov",
            call(np.polyfit, *args, cov=True),
        )
        result = jp.fit(*args)
        yield Case(
            f"Fit at {points:,} x",
            call(result, args[0]),
            "Polynomial",
            call(Polynomial.fit(*args), args[0]),
        )
        args = *args[:2], 10
        yield Case(
            f"cross_validate, {points:,} points, to degree 10",
            call(jp.cross_validate, *args),
            "NumPy QR",
            call(leave_one_out, *args),
        )
    x, y = data(20)[0], data(10**6, 20)[1]
    yield Case(
        "fit, 1,000,000 × 20, one x, degree 3",
        call(jp.fit, x, y, 3),
        "polyfit with cov",
        call(np.polyfit, x, y.T.copy(), 3, cov=True),
    )


def textbook() -> Iterator[Case]:
    coef = np.ones(4)
    for points in 50, 10**6:
        x, y = data(points)
        yield Case(
            f"features, {points:,} points",
            call(jp.features, x, 3),
            "polyvander",
            call(P.polyvander, x, 3),
        )
        yield Case(
            f"predict, {points:,} points",
            call(jp.predict, coef, x),
            "polyval",
            call(P.polyval, x, coef),
        )
        yield Case(
            f"loss, {points:,} points",
            call(jp.loss, coef, x, y),
            "polyval and sum",
            call(lambda x, y: np.sum((P.polyval(x, coef) - y) ** 2), x, y),
        )
        yield Case(
            f"grad_step, {points:,} points",
            call(jp.grad_step, coef, x, y, 1e-3),
            "NumPy",
            call(descent, coef, x, y, 1),
        )
    args = coef, *data(50), 10_000
    yield Case(
        "descend, 50 points, 10,000 steps",
        call(jp.descend, *args, lr=1e-3),
        "NumPy loop",
        call(descent, *args),
    )


def _vmapped(function: Callable, degree: int, points: int) -> jax.Array:
    with jax.enable_x64(True):
        return _prepared(function, degree, points)().block_until_ready()


@functools.cache
def _prepared(function: Callable, degree: int, points: int) -> Callable:
    batched = jax.jit(jax.vmap(lambda x, y: function(x, y, degree)))
    return call(batched, *map(jnp.asarray, data(10**5, points)))


GROUPS = {group.__name__: group for group in (monte_carlo, solve, fit, textbook)}
