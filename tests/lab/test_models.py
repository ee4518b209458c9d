"""The general engine: any learner, on any source of data."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less
from scipy import stats
from sine import SINE, Fixed, mean, run
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import jaxpoly as jp
from jaxpoly._lab.general import runners
from jaxpoly._runtime import devices
from jaxpoly.learners import gaussians, linear, neighbours, polynomial

FIGURES = "bias2", "variance", "mse", "train_mse"


def figures(result, suffix=""):
    return np.array([getattr(result, name + suffix) for name in FIGURES])


class Dice:
    random_state = None

    def fit(self, x, y):
        self.level = np.random.default_rng(self.random_state).normal()

    def predict(self, x):
        return np.full((len(x), 1), self.level)


@pytest.mark.parametrize("degree, ridge", [(3, 0), (3, 0.01)])
def test_the_two_engines_agree(degree, ridge):
    tuned = jp.bias_variance(**SINE, degrees=degree, ridge=ridge)
    general = run(polynomial(degree, ridge=ridge), trials=20_000)
    allowed = 4 * np.hypot(figures(tuned, "_se"), figures(general, "_se"))
    assert_array_less(np.abs(figures(tuned) - figures(general)), allowed)
    assert_allclose(general.median_mse, tuned.median_mse, rtol=0.01)
    assert_array_equal(general.x, tuned.x)
    assert_allclose(general.mean_curve, tuned.mean_curve, atol=0.015)


def test_the_mean_of_y_has_the_textbook_errors():
    result = run(mean)
    expected = [[0.5], [0.59 / 25], [0.59 + 0.59 / 25], [0.59 * 24 / 25]]
    assert_array_less(np.abs(figures(result) - expected), 4 * figures(result, "_se"))
    assert result.labels == ["mine"] and result.setup["trials"] == 2000
    assert result.sample_curves.shape == (1, 20, 501) and not np.ptp(result.sample_curves, 2).any()
    assert len(np.unique(result.sample_curves)) == 20


def test_bias_is_corrected_for_the_scatter_of_the_mean():
    def jitter(key, x, y, x_test):
        return jax.random.normal(key, x_test.shape)

    # The raw figure would be too high by variance / trials, which is twice the bias².
    result = run(jitter, target="1/64", noise=0)
    assert abs(result.bias2 - 1 / 64**2) < 4 * result.bias2_se < 0.0005


def test_steps_are_averaged_rightly_when_the_design_falls_on_the_curves_own_x():
    result = run(neighbours(1), target="x", design="grid", points=501, noise=0, trials=32)
    assert_allclose(result.bias2, 1 / 500**2 / 12)
    assert result.variance == 0 and result.status == ["ok"]


@pytest.mark.parametrize(
    "options, bias2",
    [
        ({"target": "1/x", "domain": (1e-6, 1)}, 1e6),
        ({"target": "sign(x - 1/pi) + 1"}, 4 * (1 - 1 / np.pi)),
        ({"target": "x^3", "design": stats.expon()}, 720),
        ({"target": "x", "design": stats.beta(0.3, 0.3)}, 0.25 + 1 / 6.4),
        ({"target": "x", "design": stats.poisson(3)}, 12),
        ({"target": "x", "design": stats.Normal(mu=1, sigma=2)}, 5),
    ],
)
def test_errors_are_averaged_over_the_domain_or_the_distribution(options, bias2):
    zero = Fixed(lambda x: np.zeros(len(x)))
    assert_allclose(run(zero, **options, trials=2).bias2, bias2, rtol=1e-5)


def test_an_average_that_the_tails_carry_is_never_ok():
    with pytest.raises(ValueError, match="tails are too heavy"):
        run(mean, target="x", design=stats.cauchy(), domain=None)
    with pytest.raises(ValueError, match="tails are too heavy"):
        run(mean, target="2^x", design=stats.geom(0.5), domain=None)
    line = Fixed(lambda x: x[:, 0])
    assert run(line, design=stats.t(2), target="0", trials=40).status == ["heavy-tailed"]


def test_a_noise_function_on_random_points_has_the_mean_of_its_square():
    result = jp.bias_variance("1", 0, domain=(0, 1), points=25, noise=lambda x: x, trials=4000)
    assert abs(result.variance - 1 / 75) < 4 * result.variance_se
    assert_allclose(result.noise, 1 / 3)


def test_a_fit_brings_noise_that_varies_as_its_sigmas_did():
    x = np.linspace(1, 9, 200)
    fit = jp.fit(x, x, 1, sigma=x / 10, absolute_sigma=True)
    result = jp.bias_variance(fit, 1, design="grid", test_x=[2, 8])
    assert_allclose(result.noise_curve, [0.04, 0.64], rtol=0.1)


def test_the_rule_for_an_infinite_variance_holds_on_every_route():
    for options in (
        {"degrees": 3, "noise": "0.1 + x"},
        {"degrees": 3, "noise": 0.1, "design": stats.norm(3, 0.2)},
        {"models": {"cubic": polynomial(3)}, "noise": 0.1},
    ):
        result = jp.bias_variance(**{"test_x": [3]} | options, trials=2000)
        assert (result.status[0], result.points_needed[0]) == ("infinite", 8)
        assert result.variance == result.mse == np.inf and np.isfinite(result.median_mse)


def test_bias_is_still_right_where_the_variance_is_infinite():
    result = jp.bias_variance(degrees=3, noise="1 + x", test_x=[3], trials=2000)
    expected = jp.bias_variance(degrees=3, test_x=[3], trials=2000)
    assert abs(result.bias2 - expected.bias2) < 4 * result.bias2_se < 1e-4


def test_a_ridge_on_calendar_years_loses_no_dataset():
    options = {"target": "sin(x/3)", "domain": (2000, 2020), "design": "grid", "noise": 0}
    exact = jp.bias_variance(**SINE | options, degrees=9, ridge=1e-6)
    result = run(polynomial(9, ridge=1e-6), **options, trials=32)
    assert_allclose(result.bias2, exact.bias2, rtol=1e-5)
    assert not result.dropped


def test_all_models_see_the_same_datasets_whatever_their_kind():
    models = {"jax": polynomial(1), "sklearn": LinearRegression()}
    result = jp.bias_variance(**SINE, models=models, trials=40)
    assert_allclose(*figures(result).T)
    assert_allclose(*result.sample_curves, atol=1e-12)
    assert_array_equal(figures(result)[:, :1], figures(run(polynomial(1), trials=40)))


def test_each_dataset_has_its_own_key_which_serves_its_one_fit():
    def dice(key, x, y, x_test):
        return jnp.full_like(x_test, jax.random.normal(key))

    result = run(dice, target="0", noise=0)
    assert abs(result.variance - 1) < 4 * result.variance_se
    assert_allclose(result.train_mse, result.mse, rtol=2e-3)


def test_the_seed_alone_decides_the_answer_for_a_forest_on_any_number_of_workers(monkeypatch):
    forest, state = RandomForestRegressor(2), np.random.get_state()[1]  # noqa: NPY002
    models = {"forest": forest, "nested": make_pipeline(forest), "dice": Dice()}
    alone, other = (jp.bias_variance(**SINE, models=models, trials=20, seed=s) for s in (1, 2))
    monkeypatch.setattr(runners, "FEW_TRIALS", 0)
    shared = jp.bias_variance(**SINE, models=models, trials=20, seed=1)
    assert_array_equal(figures(alone), figures(shared))
    assert (figures(alone) != figures(other)).all() and (alone.variance > 0.01).all()
    assert not hasattr(forest, "estimators_") and forest.random_state is None
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_learner_is_followed_when_what_it_closes_over_changes(compilations):
    table = np.ones(1000)

    def learner(key, x, y, x_test):
        return jnp.interp(x_test, np.linspace(0, 1, 1000), table)

    assert_allclose(run(learner, target="0").bias2, 1)
    table[:] = 3
    assert_allclose(run(learner, target="0").bias2, 9)
    compilations.clear()
    run(lambda *arguments: learner(*arguments), target="0", seed=1, noise=1, trials=3000)
    assert not compilations


def test_a_new_ridge_or_width_does_not_recompile(compilations):
    first = run(linear(gaussians(np.linspace(0, 1, 24), 0.1), ridge=1), design="grid")
    compilations.clear()
    second = run(linear(gaussians(np.linspace(0, 1, 24), 0.2), ridge=2), design="grid")
    assert not compilations and second.variance < first.variance


@pytest.mark.parametrize(
    "learner",
    [
        linear(lambda x: jp.features(x, 3), ridge=1),
        lambda key, x, y, x_test: jp.predict(jp.solve(x, y, 1), x_test),
    ],
)
def test_a_learner_that_calls_the_solver_is_compiled_once(learner, compilations):
    first = run(learner, trials=40)
    compilations.clear()
    assert_array_equal(figures(run(learner, trials=40)), figures(first))
    assert not compilations


def test_nan_fits_are_counted_and_never_averaged_in():
    def fussy(key, x, y, x_test):
        return jnp.where((x[0] < 0.25) & (x_test > 0.9), jnp.nan, 2.0)

    result = run(fussy, target="0", noise=0)
    assert abs(result.dropped - 500) < 4 * np.sqrt(2000 * 3 / 16) and result.status != ["ok"]
    assert_allclose(figures(result).ravel(), [4, 0, 4, 4])
    assert f"{result.dropped[0]} at mine" in str(result)


def test_a_learner_that_needs_much_memory_gets_a_few_datasets_at_a_time():
    def nearest(key, x, y, x_test):
        return y[jnp.abs(x_test[:, None] - x).argmin(1)]

    models = {"by distances": nearest, "built in": neighbours(1)}
    assert_allclose(*figures(jp.bias_variance(**SINE | {"points": 60}, models=models)).T)


@pytest.mark.real_compiler
def test_memory_does_not_grow_with_the_trials_and_progress_counts_them_all():
    done, trials = [], 100_001
    run(mean)
    tracemalloc.start()
    run(mean, trials=trials, progress=done.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    datasets = trials * 25 * 2 * 8  # bytes; their predictions would take 15 times as many
    assert sum(done) == trials and peak < datasets / 4


@pytest.mark.parametrize("trials", [1, 2, 17])
def test_a_handful_of_trials_is_not_vouched_for(trials):
    result = run(LinearRegression(), trials=trials)
    assert result.status == ["heavy-tailed"] and "heavy-tailed" in str(result)
    assert np.isfinite(figures(result)).all() and result.sample_curves.shape[1] == 20


@pytest.mark.real_compiler
def test_float32_and_a_vast_target_give_the_same_figures():
    expected = figures(run(mean))
    assert_allclose(figures(run(mean, dtype="float32")), expected, rtol=1e-4)
    vast = run(mean, target="1e90*sin(2*pi*x)", noise=3e89)
    assert_allclose(figures(vast), 1e180 * expected)
    assert np.isfinite(figures(vast, "_se")).all()


def test_strict_settings_and_a_transfer_guard_change_nothing():
    x = jnp.linspace(0, 1, 25)
    with (
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.transfer_guard("disallow_explicit"),
    ):
        result = run(neighbours(3), design=x)
    assert_allclose(figures(result), figures(run(neighbours(3), design="grid")), rtol=1e-4)


@pytest.mark.real_compiler
def test_the_route_for_accelerators_gives_the_same_figures(monkeypatch):
    expected = figures(run(mean))
    monkeypatch.setattr(devices, "platform", lambda: "gpu")
    assert_allclose(figures(run(mean)), expected, rtol=1e-12)


def test_a_model_that_contains_the_target_is_ok():
    result = run(polynomial(3), target="1 - x^3", noise=0)
    assert result.status == ["ok"] and (figures(result) < 1e-25).all()
