"""The Monte Carlo and the bootstrap, each beside its fastest peer."""

from collections.abc import Callable, Iterator
from functools import partial as call
from typing import Any

import numpy as np
from numpy.polynomial import polynomial as P

import jaxpoly as jp
from _bench import main_job, peers
from _bench.case import Case, data, side

TRIALS, POINTS, LOOPED = 2000, 25, 100
TEST_X = np.linspace(0, 1, 200)
CENTRES = np.linspace(0, 1, 12)


def monte_carlo() -> Iterator[Case]:
    ours = side(jp.bias_variance)
    yield Case("main job", ours, "a Python loop", side(main_job.python_loop, 5000), 0.05)
    for name, peer in (
        ("vmap of jnp.polyfit", main_job.vmap_polyfit),
        ("batched NumPy", main_job.numpy_batched),
        ("Numba", main_job.numba_threads),
    ):
        yield Case("main job", ours, name, side(peer, 10**5))
    ours = side(jp.bias_variance, sampler="plain", trials=10**7)
    yield Case("main job, plain, 1e7 trials", ours, "Numba", side(main_job.numba_threads, 10**7))
    for points, degrees, ridge in (
        (25, list(range(10)), 0.0),
        (12, [3], 0.01),
        (25, [9], 1e-3),
        (200, [15], 1e-3),
        (50, [20], 1e-3),
    ):
        which = f"degrees {degrees[0]}-{degrees[-1]}" if degrees[1:] else f"degree {degrees[0]}"
        work = f"{which}, {points} noisy points" + (f", ridge {ridge:g}" if ridge else "")
        theirs = side(peers.monte_carlo, 10**5, points, degrees, ridge)
        yield Case(work, side(_sine, degrees, points=points, ridge=ridge), "batched NumPy", theirs)
    ours, theirs = _second_size, side(peers.monte_carlo, 10**5, 30, list(range(10)))
    yield Case("degrees 0-9, 30 noisy points, after a run on 25", ours, "batched NumPy", theirs)


def models() -> Iterator[Case]:
    cubic = call(P.polyvander, deg=3)
    bumps = jp.learners.linear(jp.learners.gaussians(CENTRES, 0.1), ridge=0.1)
    for name, learner, batched in (
        ("polynomial(3)", jp.learners.polynomial(3), call(_linear, cubic, 0)),
        ("descent(3, 100)", jp.learners.descent(3, 100, lr=0.01), _descent),
        ("neighbours(3)", jp.learners.neighbours(3), _neighbours),
        ("linear(gaussians)", bumps, call(_linear, _bumps, 0.1)),
    ):
        ours = side(_sine, models={name: learner}, points=POINTS, trials=TRIALS, test_x=TEST_X)
        work = f"{name}, {TRIALS:,} datasets of {POINTS}"
        yield Case(work, ours, "batched NumPy", side(_moments, batched))
    yield Case(work, ours, "a loop over scikit-learn", _loop_over_ridge, LOOPED / TRIALS)
    work = f"linear, 45 features, {TRIALS:,} resamples of 50 rows"
    x, y = data(50, 45)
    ridge = {"ridge": jp.learners.linear(lambda x: x, ridge=1)}
    ours, theirs = side(jp.bootstrap, x, y[:, 0], models=ridge), call(_resampled_ridge, x, y[:, 0])
    yield Case(work, ours, "a loop over scikit-learn", theirs, LOOPED / TRIALS)


def bootstrap() -> Iterator[Case]:
    for name in "quartic", "tree":
        work = f"bootstrap of a {name}, 2,000 rounds of 300 rows"
        yield Case(work, call(_bootstrap, name, by_peer=False), "mlxtend", call(_bootstrap, name))


def _sine(*args: Any, **options: Any) -> object:
    return jp.bias_variance("sin(2*pi*x)", *args, domain=(0, 1), noise=0.3, **options)


def _second_size() -> Callable:
    _sine(range(10), points=25)
    return call(_sine, range(10), points=30)


def _resampled_ridge(x: np.ndarray, y: np.ndarray) -> Callable:
    from sklearn.linear_model import Ridge

    def loop() -> list:
        model, picks = (
            Ridge(1, fit_intercept=False),
            np.random.default_rng(0).choice(50, (LOOPED, 50)),
        )
        return [model.fit(x[rows], y[rows]).predict(x) for rows in picks]

    return loop


def _bootstrap(name: str, by_peer: bool = True) -> Callable:
    from mlxtend.evaluate import bias_variance_decomp
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures
    from sklearn.tree import DecisionTreeRegressor

    x, y = data(440)
    train, test = (x[:300], y[:300]), (x[300:], y[300:])
    tree, quartic = (
        DecisionTreeRegressor(),
        make_pipeline(PolynomialFeatures(4), LinearRegression()),
    )
    if by_peer:
        columns = train[0][:, None], train[1], test[0][:, None], test[1]
        model = tree if name == "tree" else quartic
        return call(bias_variance_decomp, model, *columns, loss="mse", num_rounds=TRIALS)
    rows: dict = {"models": {name: tree}} if name == "tree" else {"degrees": 4}
    return call(jp.bootstrap, *train, test=test, trials=TRIALS, **rows)


def _bumps(x: np.ndarray) -> np.ndarray:
    bumps = np.exp(-((x[..., None] - CENTRES) ** 2) / (2 * 0.1**2))
    return np.concatenate([np.ones_like(bumps[..., :1]), bumps], -1)


def _loop_over_ridge() -> Callable:
    from sklearn.linear_model import Ridge

    def loop() -> tuple[np.ndarray, np.ndarray]:
        model, at = Ridge(0.1, fit_intercept=False), _bumps(TEST_X)
        datasets = zip(*peers.noisy_sines(LOOPED, POINTS), strict=True)
        curves = np.array([model.fit(_bumps(x), y).predict(at) for x, y in datasets])
        return curves.mean(0), curves.var(0)

    return loop


def _moments(batched: Callable) -> tuple[np.ndarray, np.ndarray]:
    curves = batched(*peers.noisy_sines(TRIALS, POINTS))
    return curves.mean(0), curves.var(0)


def _linear(features: Callable, ridge: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    design = features(x)
    normal = design.mT @ design + ridge * np.eye(design.shape[-1])
    return np.linalg.solve(normal, design.mT @ y[..., None])[..., 0] @ features(TEST_X).T


def _descent(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    design = P.polyvander(x, 3)
    normal, right, coef = design.mT @ design, design.mT @ y[..., None], np.zeros((len(x), 4, 1))
    for _ in range(100):
        coef += 0.01 * (right - normal @ coef)
    return coef[..., 0] @ P.polyvander(TEST_X, 3).T


def _neighbours(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    nearest = np.argpartition(np.abs(x[:, None] - TEST_X[:, None]), 2)[..., :3]
    return np.take_along_axis(y[:, None], nearest, -1).mean(-1)
