"""The Monte Carlo and the bootstrap, each beside its fastest peer."""

from collections.abc import Callable, Iterator
from functools import partial as call

import numpy as np
from numpy.polynomial import polynomial as P

import jaxpoly as jp
from _bench import main_job, peers
from _bench.case import Case, data

SINE = call(jp.bias_variance, "sin(2*pi*x)", domain=(0, 1), noise=0.3)
TRIALS, POINTS, LOOPED = 2000, 25, 100
TEST_X = np.linspace(0, 1, 200)
CENTRES = np.linspace(0, 1, 12)


def monte_carlo() -> Iterator[Case]:
    yield Case(
        "main job", jp.bias_variance, "a Python loop", call(main_job.python_loop, 5000), 0.05
    )
    for name, peer in (
        ("vmap of jnp.polyfit", main_job.vmap_polyfit),
        ("batched NumPy", main_job.numpy_batched),
        ("Numba", main_job.numba_threads),
    ):
        yield Case("main job", jp.bias_variance, name, call(peer, 10**5))
    for power, dtype in (5, "float64"), (7, "float64"), (7, "float32"):
        ours = call(jp.bias_variance, sampler="plain", trials=10**power, dtype=dtype)
        work = f"main job, plain, 1e{power} trials" + (", float32" if dtype == "float32" else "")
        yield Case(work, ours, "Numba", call(main_job.numba_threads, 10**power))
    for points, degrees, ridge in (
        (25, list(range(10)), 0.0),
        (12, [3], 0.01),
        (40, [5], 1.0),
        (15, [7], 1e-3),
        (25, [9], 1e-3),
        (25, list(range(3, 10)), 0.1),
    ):
        which = f"degrees {degrees[0]}-{degrees[-1]}" if degrees[1:] else f"degree {degrees[0]}"
        work = f"{which}, {points} noisy points" + (f", ridge {ridge:g}" if ridge else "")
        theirs = call(peers.monte_carlo, 10**5, points, degrees, ridge)
        yield Case(work, call(SINE, degrees, points=points, ridge=ridge), "batched NumPy", theirs)


def models() -> Iterator[Case]:
    from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor
    from sklearn.neighbors import KNeighborsRegressor

    cubic = call(P.polyvander, deg=3)
    steps = SGDRegressor(max_iter=100, tol=None, learning_rate="constant", fit_intercept=False)
    bumps = jp.learners.linear(jp.learners.gaussians(CENTRES, 0.1), ridge=0.1)
    for name, learner, twin, features, batched in (
        (
            "polynomial(3)",
            jp.learners.polynomial(3),
            LinearRegression(),
            cubic,
            call(_linear, cubic, 0),
        ),
        ("descent(3, 100)", jp.learners.descent(3, 100, lr=0.01), steps, cubic, _descent),
        (
            "neighbours(3)",
            jp.learners.neighbours(3),
            KNeighborsRegressor(3),
            lambda x: x[:, None],
            _neighbours,
        ),
        (
            "linear(gaussians)",
            bumps,
            Ridge(0.1, fit_intercept=False),
            _bumps,
            call(_linear, _bumps, 0.1),
        ),
    ):
        ours = call(SINE, models={name: learner}, points=POINTS, trials=TRIALS, test_x=TEST_X)
        work = f"{name}, {TRIALS:,} datasets of {POINTS}"
        yield Case(
            work, ours, "a loop over scikit-learn", call(_loop, twin, features), LOOPED / TRIALS
        )
        yield Case(work, ours, "batched NumPy", call(_moments, batched))


def bootstrap() -> Iterator[Case]:
    from mlxtend.evaluate import bias_variance_decomp
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures
    from sklearn.tree import DecisionTreeRegressor

    x, y = data(440)
    train, test = (x[:300], y[:300]), (x[300:], y[300:])
    columns = train[0][:, None], train[1], test[0][:, None], test[1]
    quartic, tree = (
        make_pipeline(PolynomialFeatures(4), LinearRegression()),
        DecisionTreeRegressor(),
    )
    for name, model, ours in (
        ("a quartic", quartic, {"degrees": 4}),
        ("a tree", tree, {"models": {"tree": tree}}),
    ):
        yield Case(
            f"bootstrap of {name}, 2,000 rounds of 300 rows",
            call(jp.bootstrap, *train, test=test, trials=TRIALS, **ours),
            "mlxtend",
            call(bias_variance_decomp, model, *columns, loss="mse", num_rounds=TRIALS),
        )


def _bumps(x: np.ndarray) -> np.ndarray:
    bumps = np.exp(-((x[..., None] - CENTRES) ** 2) / (2 * 0.1**2))
    return np.concatenate([np.ones_like(bumps[..., :1]), bumps], -1)


def _loop(twin: object, features: Callable) -> tuple[np.ndarray, np.ndarray]:
    at, datasets = features(TEST_X), zip(*peers.noisy_sines(LOOPED, POINTS), strict=True)
    curves = np.array([twin.fit(features(x), y).predict(at) for x, y in datasets])  # type: ignore
    return curves.mean(0), curves.var(0)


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
