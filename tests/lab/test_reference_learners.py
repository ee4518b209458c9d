"""Known answers for other models, designs and noises. Most are exact, from a smoother's matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.tree import DecisionTreeRegressor

import jaxpoly as jp
from jaxpoly.learners import descent, gaussians, legendre, linear, neighbours, polynomial

SINE = {"target": "sin(2*pi*x)", "domain": (0, 1), "design": "grid", "points": 25, "noise": 0.3}
HALF_SINE = SINE | {"target": "sin(pi*x)", "domain": (-1, 1), "points": 15}
BUMPS = gaussians(np.linspace(0, 1, 24), 0.1)
PRINTED = 5e-6  # the known figures have six digits

EXACT = {
    "1 neighbour": (SINE, neighbours(1), 0.00285334, 0.09),
    "3 neighbours": (SINE, neighbours(3), 0.0043347, 0.03),
    "7 neighbours": (SINE, neighbours(7), 0.0347399, 0.0128571),
    "strong ridge": (SINE, linear(BUMPS, ridge=np.exp(2.6)), 0.0671947, 0.00636721),
    "middling ridge": (SINE, linear(BUMPS, ridge=np.exp(-0.31)), 0.00117293, 0.0199507),
    "weak ridge": (SINE, linear(BUMPS, ridge=np.exp(-2.4)), 0.000215732, 0.0270848),
    "10 steps": (HALF_SINE, descent(9, 10, lr=0.04), 0.168081, 0.0133946),
    "100 steps": (HALF_SINE, descent(9, 100, lr=0.04), 0.0391051, 0.0210378),
    "1000 steps": (HALF_SINE, descent(9, 1000, lr=0.04), 0.00204273, 0.0292729),
}


def misses(result, name, expected, uncertainty=PRINTED):
    """By how many combined standard errors."""
    error = np.hypot(getattr(result, f"{name}_se"), np.multiply(uncertainty, expected))
    return np.abs(getattr(result, name) - expected) / (error + 1e-20)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("trials", [None, 16_000])
def test_a_learner_meets_its_exact_answer(name, trials):
    setup, learner, bias2, variance = EXACT[name]
    result = jp.bias_variance(**setup, models={name: learner}, trials=trials)
    assert misses(result, "bias2", bias2) < 4 and misses(result, "variance", variance) < 4
    assert result.variance_se < 0.025 * variance and result.status == ["ok"]
    assert_allclose(result.mse, result.bias2 + result.variance + 0.09)


@pytest.mark.parametrize("name", ["1 neighbour", "weak ridge", "100 steps"])
@pytest.mark.real_compiler
def test_error_bars_cover_the_exact_answer(name):
    setup, learner, bias2, variance = EXACT[name]
    runs = [jp.bias_variance(**setup, models={name: learner}, seed=seed) for seed in range(60)]
    for figure, exact in ("bias2", bias2), ("variance", variance):
        distances = np.array([misses(run, figure, exact) for run in runs])
        assert np.mean(distances < 2.2) >= 0.9
        assert np.mean(distances > 0.5) >= 0.4  # and are not needlessly wide


@pytest.mark.parametrize("rows", [{"degrees": 3}, {"models": {"cubic": polynomial(3)}}])
def test_noise_that_varies_with_x(rows):
    result = jp.bias_variance(**SINE | {"noise": "0.1 + 0.5*x"}, **rows)
    assert misses(result, "bias2", 0.0049138, 2e-5) < 4
    assert misses(result, "variance", 0.022089, 2e-5) < 4
    assert_allclose(result.noise, 0.143333, rtol=PRINTED)
    assert_allclose(result.noise_curve, (0.1 + 0.5 * result.x) ** 2)


@pytest.mark.parametrize("design", [stats.norm(), stats.norm(50, 3)])
@pytest.mark.real_compiler
def test_a_line_on_normal_points(design):
    result = jp.bias_variance("1 + 2*x", 1, points=20, design=design, noise=0.3)
    assert result.setup["trials"] == 100_000 and result.status == ["ok"]
    assert misses(result, "bias2", 0) < 4 and result.bias2 < 2e-6
    assert misses(result, "variance", 0.09 * (1 / 20 + (1 + 1 / 20) / 17)) < 4


def test_a_tree_on_two_bumps():
    target, tree = "exp(-x^2) + 1.5*exp(-(x-2)^2)", {"tree": DecisionTreeRegressor()}
    result = jp.bias_variance(target, models=tree, domain=(-5, 5), points=50, noise=0.1)
    assert misses(result, "variance", 0.014575, 0.003) < 4
    assert misses(result, "bias2", 7e-5, 0.5e-5 / 7e-5) < 4 and result.train_mse == 0


@pytest.mark.parametrize("as_models", [False, True])
def test_training_error(as_models):
    degrees = [0, 1, 3, 9]
    rows = {"models": {d: polynomial(d) for d in degrees}} if as_models else {"degrees": degrees}
    result = jp.bias_variance(**SINE | {"points": 10}, **rows)
    assert_array_less(misses(result, "train_mse", [0.531, 0.336715, 0.0605295, 0])[:3], 4)
    assert result.train_mse[3] < 1e-20


def test_double_descent():
    expected, uncertainty = np.array([[0.8, 16.7, 2.2e6, 0.373, 0.575], [2, 5, 15, 1, 1]])
    models = {p: linear(lambda x, p=p: legendre(p)(x)[:, 1:]) for p in (5, 10, 15, 30, 200)}
    result = jp.bias_variance("2*x + cos(25*x)", models=models, domain=(-1, 1), points=15)
    # Each known median is of 6,000 fits or more, so one of 2,000 is about twice as uncertain.
    assert_array_less(np.abs(np.log(result.median_mse / expected)), 4 * 2 * uncertainty / 100)
    assert result.status[2] == "heavy-tailed" and result.status[4] == "ok"
    assert not result.dropped.any() and (result.train_mse[3:] < 1e-15).all()


def test_a_bootstrap_of_the_diabetes_data():
    x, y = load_diabetes(return_X_y=True)
    result = jp.bootstrap(x[:300, 2], y[:300], test=(x[300:, 2], y[300:]), trials=10_000)
    assert_array_less(misses(result, "bias2", [3744.0, 4084.8], 1e-4), 4)
    assert_array_less(misses(result, "variance", [26.64, 162.7], [0.003, 0.006]), 4)
