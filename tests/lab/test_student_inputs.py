"""Targets, learners and designs as students write them."""

import math
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import interpolate, stats
from sklearn import cluster, compose, linear_model, model_selection, pipeline, preprocessing

import jaxpoly as jp

RNG = np.random.default_rng(0)
GRID = {"design": "grid", "domain": (0, 1), "points": 11}
DRAWS = {
    "NumPy's": lambda: np.random.normal(),  # noqa: NPY002
    "a generator": lambda: RNG.normal(),
    "a new generator": lambda: np.random.default_rng().normal(),
    "Python's": lambda: random.gauss(0, 1),
    "rarely": lambda: random.random() < 1e-9,
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_draw_that_compiling_would_freeze_is_refused(draw):
    for curve in lambda x: jnp.sin(x) + draw(), lambda x: np.sin(x) + draw():
        with pytest.raises(ValueError, match="noise="):
            jp.bias_variance(curve, 1, **GRID)
    with pytest.raises(ValueError, match="'mine'.* key"):
        jp.bias_variance("x", models={"mine": lambda key, x, y, x_test: x_test + draw()}, **GRID)


class Dice:
    def __init__(self, generator):
        self.generator = generator

    def fit(self, x, y):
        self.level = self.generator.random()

    def predict(self, x):
        return np.full(len(x), self.level)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_an_estimators_own_generator_draws_anew_for_each_dataset(make):
    first, again = (jp.bias_variance("0", models={"": Dice(make())}, trials=64) for _ in range(2))
    assert abs(first.variance - 1 / 12) < 4 * first.variance_se and first.mse == again.mse


def with_a_branch(x):
    return x if x < 1 else 1


@pytest.mark.parametrize(
    "function, formula, options",
    [
        (lambda x: np.exp(-x), "exp(-x)", {}),
        (lambda x: np.exp(-x), "exp(-x)", {"dtype": "float32"}),
        (lambda x: np.exp(-x), "exp(-x)", {"design": stats.expon()}),
        (math.sin, "sin(x)", {"design": "grid"}),
        (with_a_branch, "min(x, 1)", {}),
        (lambda x: jnp.sin(x) * np.cos(x), "sin(x) * cos(x)", {"design": "grid"}),
        (interpolate.CubicSpline(range(6), np.arange(6) ** 3), "x^3", {"design": "grid"}),
    ],
)
def test_a_target_in_numpy_or_python_gives_its_formulas_figures(function, formula, options):
    found, expected = (jp.bias_variance(f, 1, trials=2000, **options) for f in (function, formula))
    rounding = 1e-4 if "dtype" in options else 1e-9
    assert_allclose([found.bias2, found.variance], [expected.bias2, expected.variance], rounding)


@pytest.mark.parametrize(
    "target", [lambda x: np.cumsum(np.asarray(x)), lambda x: x - x.mean(), lambda x: x / jnp.max(x)]
)
def test_a_target_that_mixes_its_x_is_refused(target):
    with pytest.raises(ValueError, match="each x alone"):
        jp.bias_variance(target, 1)


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(
    "x, sigma",
    [
        (np.geomspace(1, 1e3, 40), np.geomspace(0.1, 100, 40)),
        (np.arange(20.0)[::-1], np.tile([0.05, 1], 10)),
        (np.repeat([1, 2, 3, 9.0], 3), np.linspace(0.1, 2, 12) ** np.tile([1, -1], 6)),
    ],
    ids=["a trend", "two instruments", "replicates"],
)
def test_a_weighted_fit_is_repeated_with_its_weights(x, sigma, absolute):
    rng = np.random.default_rng(0)
    y = 1 + 2 * x + sigma * rng.normal(size=len(x))
    fit = jp.fit(x, y, 1, sigma=sigma, absolute_sigma=absolute)
    result = jp.bias_variance(fit, 1, design=x, test_x=x[:5])
    assert_allclose(result.variance_curve[0], fit.stderr_at(x[:5]) ** 2)
    again = fit(x) + (1 if absolute else fit.residual_sd) * sigma * rng.normal(size=(1000, len(x)))
    errors = np.mean((jp.fit(x, again, 1, sigma=sigma)(x) - again) ** 2, 1)
    assert abs(result.train_mse - errors.mean()) < 4 * errors.std() / 1000**0.5


def test_a_design_with_one_more_point_keeps_the_sigmas_of_the_rest():
    x, sigma = np.arange(20.0), np.where(np.arange(20) == 7, 0.01, 1)
    fit = jp.fit(x, np.where(x == 3, np.nan, x), 1, sigma=sigma, absolute_sigma=True)
    assert_allclose(jp.bias_variance(fit, 1, design=x, test_x=[7]).variance, 0.01**2, 0.01)


def test_random_points_are_weighted_too_unless_the_noise_is_given():
    rng, x = np.random.default_rng(0), np.linspace(1, 9, 9)
    fit = jp.fit(x, 2 * x, 1, sigma=x, absolute_sigma=True)
    points = rng.uniform(1, 9, (1000, 30))
    y = points * rng.normal(size=points.shape)
    for noise, sigma in (None, points), ("x", None):
        result = jp.bias_variance(fit, 1, points=30, noise=noise, test_x=[1], trials=4000)
        squares = jp.fit(points, y, 1, sigma=sigma)([1]) ** 2
        error = np.hypot(result.variance_se, squares.std() / 1000**0.5)
        assert abs(result.variance - squares.mean()) < 4 * error
        assert ("weighted" in str(result)) == (noise is None)


def lucky(rare):
    """Exact but for a few datasets, whose error has the mean `rare`."""

    def learner(key, x, y, x_test):
        return jnp.where(jax.random.uniform(key) < 0.01, 10 * rare**0.5, 0) + 0 * x_test

    return learner


@pytest.mark.parametrize("steady, best", [(9, ["lucky"]), (1.1, []), (0.1, ["steady"])])
def test_a_heavy_tailed_row_is_best_only_if_it_clearly_wins(steady, best):
    models = {"lucky": lucky(1), "steady": lambda key, x, y, x_test: steady**0.5 + 0 * x_test}
    result = jp.bias_variance("0", models=models, trials=1000, test_x=[0])
    assert result.status.tolist() == ["heavy-tailed", "ok"]
    assert [line.split()[0] for line in str(result).splitlines() if "<- best" in line] == best
    assert ("No row is marked best" in str(result)) == (not best)


class Voter(Dice):
    def fit(self, x, y):
        self.classes_, self.level = np.unique(y), y[0]


@pytest.mark.parametrize(
    "model",
    [
        pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
        model_selection.GridSearchCV(linear_model.RidgeClassifier(), {"alpha": [1, 2]}),
        cluster.KMeans(2),
        Voter(None),
    ],
)
def test_a_model_that_gives_labels_is_refused(model):
    with pytest.raises(ValueError, match="classifier"):
        jp.bias_variance("floor(x)", models={"mine": model}, points=30, trials=4)


def test_scikit_learns_settings_reach_other_processes():
    by_name = compose.make_column_transformer(("passthrough", ["x0^2"]))
    steps = preprocessing.PolynomialFeatures(2), by_name, linear_model.LinearRegression()
    with sklearn.config_context(transform_output="pandas"):
        result = jp.bias_variance("x^2", models={"": pipeline.make_pipeline(*steps)}, trials=65)
    assert result.mse < 1e-20


@pytest.mark.parametrize(
    "design, variance",
    [
        (stats.randint(0, 10, 0.5), 8.25),
        (stats.poisson(mu=3, loc=-0.1), 3),
        (stats.wrapcauchy(0.4, loc=2), stats.wrapcauchy(0.4).var()),
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2).var()),
        (stats.exp(0.3 * stats.Normal()), stats.lognorm(0.3).var()),
    ],
)
def test_training_and_test_points_come_from_one_distribution(design, variance):
    """The mean of ten x, as a fit to y = x, has the variance of x as its bias²."""
    result = jp.bias_variance("x", 0, design=design, points=10, trials=4000)
    assert_allclose(result.bias2, variance, 0.002)


@pytest.mark.parametrize("chosen, expected", [(None, "highest"), ("bfloat16", "bfloat16")])
def test_a_learners_products_have_full_precision_unless_the_caller_says(chosen, expected):
    seen = set()

    def learner(key, x, y, x_test):
        seen.add(jax.config.jax_default_matmul_precision)
        return x_test * (x @ y)

    with jax.default_matmul_precision(chosen):
        jp.bias_variance(models={"": learner}, dtype="float32", trials=2)
    assert seen == {expected}


def test_a_target_that_float32_cannot_resolve_is_refused():
    with pytest.raises(ValueError, match="float32 so far from zero"):
        jp.bias_variance("1e7 + x", dtype="float32")
