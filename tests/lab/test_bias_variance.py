import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less
from oracles import numpy_bias_variance, reciprocal_target

import jaxpoly as jp
from jaxpoly._lab.polynomial import pilot

pytestmark = pytest.mark.real_compiler

MAIN_JOB = np.array([0.00778134, 0.007537063479512152, 0.0078161, 0.34591470653790596])
# Pieces of one curve, by their left ends. Compiling is most of a test's time, and a new domain
# needs none, so each size below serves several targets.
PIECES = {
    -5: lambda xp, x: xp.sin(2 * np.pi * x),
    10: lambda xp, x: 1 + 2 * x,
    20: lambda xp, x: xp.sqrt(abs(x - 20)),
    30: lambda xp, x: abs(x - 32.5),
    40: lambda xp, x: xp.sign(x - 42),
    50: lambda xp, x: xp.maximum(x - 53, 0),
    60: lambda xp, x: xp.exp(-((x - 60) ** 2)),
    70: lambda xp, x: 0 * x,
    80: lambda xp, x: 3 + 0 * x,
    1000: lambda xp, x: 1 / xp.maximum(x - 999, 1),
    10**6: lambda xp, x: xp.sin(x),
}
SINE, LINE, ROOT, KINK = (0, 1), (10, 15), (20, 25), (30, 35)


def pieces(x, xp=jnp):
    y = 0 * x
    for left, piece in PIECES.items():
        y = xp.where(x >= left - 1, piece(xp, x), y)
    return y


TWO_POINTS = {"target": "sin(pi*x)", "domain": (-1, 1), "points": 2, "degrees": [0, 1]}
THROUGH_ORIGIN = TWO_POINTS | {"intercept": False, "degrees": [1, 2]}
EIGHT = {"target": pieces, "points": 8, "degrees": [1, 2, 7]}
NOISY = {"target": pieces, "domain": SINE, "noise": 0.3, "points": 25, "degrees": [1, 2, 3, 5]}
RIDGE = NOISY | {"points": 10, "ridge": 0.001, "degrees": [3, 9, 11]}
HEAVY_TAIL = {"target": pieces, "domain": LINE, "degrees": [4, 5], "points": 11, "noise": 0.1}


def figures(result, suffix="", degree=None, names=("bias2", "variance")):
    rows = slice(None) if degree is None else result.degrees == degree
    return np.concatenate([getattr(result, name + suffix)[rows] for name in names])


def test_the_main_job_is_right_to_three_digits_with_honest_errors():
    runs = [jp.bias_variance(seed=seed) for seed in range(50)]
    values, errors = (np.array([figures(run, suffix) for run in runs]) for suffix in ("", "_se"))
    assert_array_less(np.sqrt(np.mean((values / MAIN_JOB - 1) ** 2, 0)), [0.004] * 3 + [0.0015])
    assert (np.mean(np.abs(values - MAIN_JOB) < 2.2 * errors, 0) >= 0.85).all()
    assert_array_less(errors.max(0), 3 * values.std(0))
    assert all(run.status.tolist() == ["ok", "ok"] and not run.dropped.any() for run in runs)


def test_float32_is_within_5_percent_for_every_seed_and_counts_what_it_drops():
    for seed in range(200):
        result = jp.bias_variance(seed=seed, dtype="float32")
        assert_allclose(figures(result), MAIN_JOB, rtol=0.05)
        assert result.dropped[0] == 0 < result.dropped[1] < 1000


def test_float32_sums_do_not_drift():
    result = jp.bias_variance(trials=30_000_000, dtype="float32", sampler="plain")
    assert abs(result.variance[0] - MAIN_JOB[2]) < 5 * result.variance_se[0] < 3e-5


@pytest.mark.parametrize(
    "setup, degree, expected, doubt",
    [
        ({}, 4, MAIN_JOB[1::2], 1e-12),
        ({}, 1, MAIN_JOB[::2], 5e-5),
        ({"test_x": np.arange(500) / 100}, 4, (0.007437078751463328, 0.3420627333495331), 1e-12),
        (TWO_POINTS, 0, (0.5, 0.25), 1e-12),
        (TWO_POINTS, 1, (0.2067168, 1.676282), 1e-6),
        (TWO_POINTS | {"ridge": 0.1}, 1, (0.2309699, 0.3296046), 1e-6),
        (THROUGH_ORIGIN, 1, (0.2706435, 0.2365759), 1e-6),
        (NOISY, 3, (0.0045576, 0.022204), 0.002),
        (RIDGE, 9, (0.06537, 0.4847), 0.003),
    ],
)
def test_reference_values(setup, degree, expected, doubt):
    result, expected = jp.bias_variance(**setup), np.array(expected)
    errors = np.hypot(figures(result, "_se", degree), doubt * expected)
    allowed = np.minimum(0.03 * expected, 5 * errors)
    assert_array_less(np.abs(figures(result, "", degree) - expected), allowed)
    assert result.status[result.degrees == degree] == "ok"
    assert_allclose(result.mse, result.bias2 + result.variance + setup.get("noise", 0) ** 2)


@pytest.mark.parametrize(
    "setup, a, domain, trials",
    [({}, 1, (1, 4), 12_345), ({}, 1, (-0.5, 2.5), 100_001), (EIGHT, -999, (1000, 1004), 250_000)],
)
def test_curves_match_the_closed_form_for_other_targets_and_sizes(setup, a, domain, trials):
    result = jp.bias_variance(**setup, domain=domain, trials=trials)
    degree = result.degrees[-1]
    curves = reciprocal_target(a, *domain, degree + 1, np.linspace(*domain, 100_001))
    misses = np.abs(figures(result, "", degree) - np.trapezoid(curves, dx=1e-5))
    assert_array_less(misses, 5 * figures(result, "_se", degree))
    assert_allclose(result.variance_curve[-1], curves[1][::200], atol=0.05 * curves[1].max())


@pytest.mark.parametrize("test_x", [[2.5], [0, 5, 7], np.linspace(1, 3, 40)])
def test_chosen_test_points_match_the_closed_form(test_x):
    result = jp.bias_variance(test_x=test_x)
    expected = np.mean(reciprocal_target(1, 0, 5, 5, np.array(test_x, float)), 1)
    assert_array_less(np.abs(figures(result)[1::2] - expected), 5 * figures(result, "_se")[1::2])
    assert_allclose(figures(result), np.r_[result.bias2_curve, result.variance_curve].mean(1))


@pytest.mark.parametrize(
    "degree, setup, f",
    [
        (2, EIGHT | {"domain": KINK}, None),
        (1, EIGHT | {"domain": (40, 45)}, None),
        (3, NOISY | {"domain": (50, 55), "noise": 0.2}, None),
        (2, NOISY | {"domain": (1e6, 1e6 + 4), "noise": 0.1}, None),
        (2, NOISY | {"domain": (60, 65), "noise": 0.05}, None),
        (1, NOISY | {"domain": LINE, "noise": 1}, None),
        (3, RIDGE | {"domain": (0, 2), "noise": 0.2, "ridge": 0.5}, None),
        (11, RIDGE | {"domain": (-1.2, 1), "noise": 0.1, "ridge": 2}, None),
        (
            2,
            {"target": "log(x)", "domain": (1, 9), "points": 14, "noise": 0.3, "intercept": False},
            np.log,
        ),
        (0, {"target": "tanh(3*x)", "domain": (-3, 1), "points": 1}, lambda x: np.tanh(3 * x)),
        (12, {"target": "sin(40*x)", "domain": (0, 5), "points": 400}, lambda x: np.sin(40 * x)),
    ],
)
def test_other_setups_agree_with_numpy_and_scatter_no_more(degree, setup, f):
    setup = {"degrees": degree, "trials": 20_000 if setup["points"] < 200 else 4000} | setup
    shared = {name: value for name, value in setup.items() if name not in ("target", "degrees")}
    oracle = numpy_bias_variance(f or (lambda x: pieces(x, np)), degree, **shared)
    runs = [jp.bias_variance(**setup, seed=seed) for seed in range(4)]
    names = "bias2", "variance", "train_mse"
    expected, doubts = (np.array([getattr(oracle, n + end) for n in names]) for end in ("", "_se"))
    allowed = 5 * np.hypot(figures(runs[0], "_se", degree, names), doubts) + 1e-5 * expected
    assert (np.abs(figures(runs[0], "", degree, names) - expected) <= allowed).all()
    assert np.mean([figures(run, "_se", degree)[1] for run in runs]) < 1.7 * oracle.variance_se
    medians = [figures(run, "", degree, ["median_mse"]) for run in runs]
    assert_allclose(np.mean(medians), oracle.median_mse, rtol=0.03)


def test_noise_makes_few_points_infinite_and_leaves_the_bias():
    five, one_short = jp.bias_variance(noise=0.1), jp.bias_variance(**HEAVY_TAIL)
    assert five.status.tolist() == one_short.status.tolist() == ["ok", "infinite"]
    assert five.variance[1] == five.mse[1] == np.inf and np.isfinite(five.median_mse).all()
    assert_allclose(five.bias2[1], MAIN_JOB[1], rtol=0.02)
    assert "at least 10 for degree 4" in " ".join(str(five).split())
    assert five.train_mse[1] == 0
    assert_allclose(one_short.train_mse, 0.01 * np.array([6, 5]) / 11)


@pytest.mark.parametrize("degree, tolerance", [(1, 0.03), (4, 0.15)])
def test_the_median_is_over_noisy_datasets(degree, tolerance):
    """The quartic's errors spread over many decades, so both medians are rough."""
    oracle = numpy_bias_variance(lambda x: 1 / (1 + x), degree, (0, 5), 5, noise=0.1)
    median = figures(jp.bias_variance(noise=0.1), "", degree, ["median_mse"])
    assert_allclose(median, oracle.median_mse, rtol=tolerance)


def test_sample_curves_are_unweighted_noisy_fits():
    runs = [jp.bias_variance(**NOISY, trials=2000, seed=seed) for seed in range(25)]
    lines = np.concatenate([run.sample_curves[0] for run in runs])
    assert runs[0].sample_curves.shape == (4, 20, 501)
    assert_allclose(np.diff(lines, 2), 0, atol=1e-12)
    whole = jp.bias_variance(**NOISY)
    errors = np.sqrt(whole.variance_curve[0] / len(lines))
    assert_array_less(np.abs(lines.mean(0) - whole.mean_curve[0]), 4 * errors)
    assert_allclose(lines.var(0).mean(), whole.variance[0], rtol=0.2)


def test_drawing_clusters_finds_a_heavy_tail_that_plain_draws_cannot_vouch_for():
    for seed in range(10):
        result = jp.bias_variance(**HEAVY_TAIL, seed=seed)
        assert_allclose(figures(result, "", 4), [0, 2.867], rtol=0.05)
    plain = jp.bias_variance("x", 1, points=5, noise=0.1, sampler="plain")
    assert plain.status[0] == "heavy-tailed"


@pytest.mark.parametrize("domain", [ROOT, KINK])
@pytest.mark.parametrize("sampler", ["adaptive", "plain"])
def test_a_root_or_a_kink_is_never_ok(domain, sampler):
    for seed in range(20):
        result = jp.bias_variance(pieces, domain=domain, seed=seed, sampler=sampler)
        assert result.status[1] == "heavy-tailed"


def test_no_intercept_is_infinite_only_if_the_target_misses_the_origin():
    misses = jp.bias_variance(degrees=[1, 2, 4], points=4, intercept=False)
    assert misses.status.tolist() == ["ok", "infinite", "infinite"]
    assert np.isinf(misses.bias2).tolist() == [False, False, True]
    assert jp.bias_variance(**THROUGH_ORIGIN).status.tolist() == ["ok", "ok"]


@pytest.mark.parametrize("domain", [(70, 75), (80, 85), LINE])
def test_a_target_that_the_model_contains_has_no_error(domain):
    result = jp.bias_variance(pieces, domain=domain)
    assert not figures(result).any() and result.status.tolist() == ["ok", "ok"]
    assert not result.train_mse.any()


@pytest.mark.parametrize("trials", [1, 2, 17])
def test_a_handful_of_trials_is_not_vouched_for(trials):
    result = jp.bias_variance(trials=trials, sampler="plain")
    assert np.isfinite(figures(result)).all() and "ok" not in result.status
    assert "heavy-tailed" in str(result)


def test_the_seed_alone_decides_the_answer():
    same, again, other = (figures(jp.bias_variance(seed=seed)) for seed in (1, 1, 2**32 + 1))
    assert (same == again).all() and (same != other).all() and not jax.config.jax_enable_x64


def test_a_function_is_followed_when_its_globals_change(compilations):
    def target(x):
        return scale * jnp.tanh(3 * x)

    expected = figures(jp.bias_variance("tanh(3*x)", 0, points=1))
    for scale in 1, 2:
        result = jp.bias_variance(target, 0, points=1)
        assert_allclose(figures(result), scale**2 * expected, rtol=1e-6)
    compilations.clear()
    jp.bias_variance(lambda x: 2 * jnp.tanh(3 * x), 0, points=1)
    assert not compilations


def test_a_fit_brings_its_curve_domain_and_noise():
    years = np.arange(2000.0, 2021)
    fit = jp.fit(years, (years - 2008) ** 2 + np.random.default_rng(0).normal(size=21), 2)
    result = jp.bias_variance(fit, 2, design="grid", points=21, test_x=years)
    assert_allclose(result.truth, fit(years))
    assert_allclose([result.noise[0], result.variance[0] * 21 / 3], fit.residual_sd**2)
    assert jp.bias_variance(fit, [0, 1], points=12).status.tolist() == ["ok", "ok"]
    assert jax.jit(lambda fit: fit(2010.0))(fit).dtype == jnp.float32


def test_a_sweep_over_ridge_noise_seed_or_trials_does_not_recompile(compilations):
    jp.bias_variance(**RIDGE, trials=1000)
    compilations.clear()
    jp.bias_variance(**RIDGE | {"ridge": 1e-12, "noise": 0.2, "domain": (1, 2)}, seed=7, trials=543)
    assert not compilations


@pytest.mark.parametrize("ridge, used", [(1, False), (1e-9, True)])
def test_under_a_ridge_clusters_are_drawn_only_where_they_help(monkeypatch, ridge, used):
    tuned, tune = [], pilot.tune
    monkeypatch.setattr(pilot, "tune", lambda *args: tuned.append(tune(*args)) or tuned[0])
    jp.bias_variance(**RIDGE | {"ridge": ridge}, trials=100)
    assert (tuned[0].numbers.proposal.clustered > 0) == used


def test_a_bias_that_is_nearly_all_integrated_has_the_least_error_bar():
    result = jp.bias_variance("sin(20*x)", 0, points=50, trials=10**6)
    assert result.bias2_se >= 0.99e-6 * result.bias2 and result.mse_se >= 0.99e-6 * result.bias2


def test_test_points_over_many_decades_give_a_low_degree_its_own_bias():
    test_x, x = np.geomspace(1e-9, 5, 60), 5 * np.random.default_rng(0).random((20_000, 30))
    result = jp.bias_variance(degrees=[2, 20], test_x=test_x, points=30, trials=20_000)
    powers = np.polynomial.polynomial.polyvander(x, 2)
    coef = np.linalg.solve(powers.mT @ powers, powers.mT @ (1 / (1 + x))[..., None])[..., 0]
    mean = np.polynomial.polynomial.polyval(test_x, coef.mean(0))
    # Each side has a standard error of about 0.5%.
    assert_allclose(result.bias2[0], np.mean((mean - 1 / (1 + test_x)) ** 2), rtol=0.03)


def test_progress_counts_every_trial():
    done = []
    jp.bias_variance(trials=5_000_003, progress=done.append)
    assert sum(done) == 5_000_003
