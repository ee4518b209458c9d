import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less
from oracles import numpy_bias_variance, reciprocal_target

import jaxpoly as jp

MAIN_JOB = np.array([0.00778134, 0.007537063479512152, 0.0078161, 0.34591470653790596])
TWO_POINTS = {"target": "sin(pi*x)", "domain": (-1, 1), "points": 2}
NOISY_SINE = {"target": "sin(2*pi*x)", "domain": (0, 1), "noise": 0.3}
HEAVY_TAIL = {"target": "1+2*x", "degrees": [4], "points": 11, "noise": 0.1}


def figures(result, suffix=""):
    return np.r_[getattr(result, f"bias2{suffix}"), getattr(result, f"variance{suffix}")]


def test_the_main_job_is_right_to_three_digits_with_honest_errors():
    runs = [jp.bias_variance(seed=seed) for seed in range(50)]
    values, errors = (np.array([figures(run, suffix) for run in runs]) for suffix in ("", "_se"))
    assert_array_less(np.sqrt(np.mean((values / MAIN_JOB - 1) ** 2, 0)), [0.004] * 3 + [0.0015])
    assert (np.mean(np.abs(values - MAIN_JOB) < 2.2 * errors, 0) >= 0.85).all()
    assert_array_less(errors.max(0), 3 * values.std(0))
    assert all(run.status.tolist() == ["ok", "ok"] and not run.dropped.any() for run in runs)


def test_float32_is_within_5_percent_for_every_seed_and_counts_what_it_drops():
    for seed in range(50):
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
        (TWO_POINTS | {"intercept": False}, 1, (0.2706435, 0.2365759), 1e-6),
        (NOISY_SINE | {"points": 25}, 3, (0.0045576, 0.022204), 0.002),
        (NOISY_SINE | {"points": 10, "ridge": 0.001}, 9, (0.06537, 0.4847), 0.003),
    ],
)
def test_reference_values(setup, degree, expected, doubt):
    result, expected = jp.bias_variance(degrees=[degree], **setup), np.array(expected)
    allowed = np.minimum(0.03 * expected, 5 * np.hypot(figures(result, "_se"), doubt * expected))
    assert_array_less(np.abs(figures(result) - expected), allowed)
    assert result.status[0] == "ok"
    assert_allclose(result.mse, result.bias2 + result.variance + setup.get("noise", 0) ** 2)


@pytest.mark.parametrize(
    "a, domain, points, trials",
    [(3, (-1, 2), 3, 12_345), (0.5, (0, 3), 4, 100_001), (-999, (1000, 1004), 8, 250_000)],
)
def test_curves_match_the_closed_form_for_other_targets_and_sizes(a, domain, points, trials):
    result = jp.bias_variance(f"1/({a}+x)", points - 1, domain=domain, points=points, trials=trials)
    curves = reciprocal_target(a, *domain, points, np.linspace(*domain, 100_001))
    expected = np.trapezoid(curves, dx=1e-5)
    assert_array_less(np.abs(figures(result) - expected), 5 * figures(result, "_se"))
    assert_allclose(result.variance_curve[0], curves[1][::200], atol=0.05 * curves[1].max())


@pytest.mark.parametrize("test_x", [[2.5], [0, 5, 7], np.linspace(1, 3, 40)])
def test_chosen_test_points_match_the_closed_form(test_x):
    result = jp.bias_variance(test_x=test_x)
    expected = np.mean(reciprocal_target(1, 0, 5, 5, np.array(test_x, float)), 1)
    assert_array_less(np.abs(figures(result)[1::2] - expected), 5 * figures(result, "_se")[1::2])
    assert_allclose(figures(result), np.r_[result.bias2_curve, result.variance_curve].mean(1))


@pytest.mark.parametrize(
    "formula, f, degree, setup",
    [
        ("abs(x-1)", lambda x: abs(x - 1), 2, {"points": 12}),
        ("max(x-3, 0)", lambda x: np.maximum(x - 3, 0), 3, {"points": 40, "noise": 0.2}),
        ("sign(x-2)", lambda x: np.sign(x - 2), 1, {"points": 9}),
        ("sin(x)", np.sin, 2, {"domain": (1e6, 1e6 + 4), "points": 15, "noise": 0.1}),
        ("exp(-x^2)", lambda x: np.exp(-(x**2)), 5, {"points": 100, "noise": 0.05}),
        ("1+2*x", lambda x: 1 + 2 * x, 1, {"points": 100, "noise": 1}),
        ("sqrt(x)", np.sqrt, 3, {"points": 6, "noise": 0.2, "ridge": 0.5}),
        ("cos(x)", np.cos, 7, {"domain": (-2, 1), "points": 4, "noise": 0.1, "ridge": 2}),
        ("log(x)", np.log, 2, {"domain": (1, 9), "points": 14, "noise": 0.3, "intercept": False}),
        ("tanh(3*x)", lambda x: np.tanh(3 * x), 0, {"domain": (-3, 1), "points": 1}),
        ("sin(40*x)", lambda x: np.sin(40 * x), 12, {"points": 400}),
    ],
)
def test_other_setups_agree_with_numpy_and_scatter_no_more(formula, f, degree, setup):
    setup, trials = {"domain": (0, 5)} | setup, 20_000 if setup["points"] < 200 else 4000
    *expected, bias2_se, variance_se = numpy_bias_variance(f, degree, **setup, trials=trials)
    result = jp.bias_variance(formula, degree, **setup, trials=trials)
    allowed = 5 * np.hypot(figures(result, "_se"), [bias2_se, variance_se])
    assert_array_less(np.abs(figures(result) - expected), allowed + 1e-5 * np.array(expected))
    errors = [
        jp.bias_variance(formula, degree, **setup, trials=trials, seed=s).variance_se
        for s in range(4)
    ]
    assert np.mean(errors) < 1.7 * variance_se


@pytest.mark.parametrize("ridge, intercept", [(0, True), (0.3, True), (0, False)])
def test_a_fixed_design_is_exact(ridge, intercept):
    x, at = np.array([1.0, 1, 2, 4, 7, 8]), np.linspace(0, 9, 30)
    options = {"noise": 0.2, "ridge": ridge, "intercept": intercept}
    result = jp.bias_variance("sin(x)", [0, 3], design=x, test_x=at, **options)
    design, at_test = (a[:, None] ** np.arange(1 - intercept, 4) for a in (x, at))
    hat = at_test @ np.linalg.solve(design.T @ design + ridge * np.eye(3 + intercept), design.T)
    assert_allclose(result.mean_curve[1], hat @ np.sin(x), atol=1e-11)
    assert_allclose(result.variance_curve[1], 0.04 * (hat**2).sum(1), atol=1e-11)
    assert_allclose(result.bias2[1], np.mean((hat @ np.sin(x) - np.sin(at)) ** 2))
    assert result.status.tolist() == ["exact"] * 2 and result.setup["domain"] == [1, 8]


def test_a_grid_without_noise_has_no_variance():
    result = jp.bias_variance("x^2", 1, domain=(0, 1), design="grid", points=2)
    assert_allclose(figures(result), [1 / 30, 0])


def test_a_grid_feels_a_value_that_random_points_never_meet():
    result = jp.bias_variance("floor(x)", 0, domain=(0, 1), design="grid", points=4)
    assert_allclose(result.bias2, 1 / 16)


def test_noise_makes_few_points_infinite_and_leaves_the_bias():
    five, nine = (jp.bias_variance(noise=0.1, points=points) for points in (5, 9))
    assert five.status.tolist() == nine.status.tolist() == ["ok", "infinite"]
    assert five.variance[1] == five.mse[1] == np.inf and np.isfinite(five.median_mse).all()
    assert_allclose(five.bias2[1], MAIN_JOB[1], rtol=0.02)
    assert "at least 10 for degree 4" in " ".join(str(five).split())


def test_the_median_is_a_typical_datasets_error():
    x, at = np.random.default_rng(0).uniform(0, 5, (20_000, 5)), np.linspace(0, 5, 501)
    hat = np.vander(at, 2) @ np.linalg.pinv(np.stack([x, 1 + 0 * x], -1))
    errors = (np.einsum("dtp,dp->dt", hat, 1 / (1 + x)) - 1 / (1 + at)) ** 2 + 0.01 * (hat**2).sum(
        -1
    )
    expected = np.median(np.trapezoid(errors, dx=0.002)) + 0.01
    assert_allclose(jp.bias_variance(noise=0.1).median_mse[0], expected, rtol=0.03)


def test_windows_find_a_heavy_tail_that_plain_draws_cannot_vouch_for():
    for seed in range(10):
        result = jp.bias_variance(**HEAVY_TAIL, seed=seed)
        assert_allclose(figures(result), [0, 2.867], rtol=0.05)
    assert jp.bias_variance(**HEAVY_TAIL, sampler="plain").status[0] == "heavy-tailed"


@pytest.mark.parametrize("target", ["sqrt(x)", "abs(x-2.5)"])
@pytest.mark.parametrize("sampler", ["adaptive", "plain"])
def test_a_root_or_a_kink_is_never_ok(target, sampler):
    for seed in range(20):
        assert jp.bias_variance(target, seed=seed, sampler=sampler).status[1] == "heavy-tailed"


def test_no_intercept_is_infinite_only_if_the_target_misses_the_origin():
    assert jp.bias_variance(intercept=False).status.tolist() == ["ok", "infinite"]
    assert jp.bias_variance("x/(1+x)", intercept=False).status.tolist() == ["ok", "ok"]
    assert jp.bias_variance(degrees=1, points=1, intercept=False).bias2[0] == np.inf


@pytest.mark.parametrize("target", ["0", "3", "1 - x/7"])
def test_a_target_that_the_model_contains_has_no_error(target):
    result = jp.bias_variance(target)
    assert not figures(result).any() and result.status.tolist() == ["ok", "ok"]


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
        return scale / (1 + jnp.abs(x))

    expected = figures(jp.bias_variance())
    for scale in 1, 2:
        assert_allclose(figures(jp.bias_variance(target)), scale**2 * expected, rtol=1e-6)
    compilations.clear()
    jp.bias_variance(lambda x: 2 / (1 + jnp.abs(x)))
    assert not compilations


def test_a_fit_brings_its_curve_domain_and_noise():
    years = np.arange(2000.0, 2021)
    fit = jp.fit(years, (years - 2008) ** 2 + np.random.default_rng(0).normal(size=21), 2)
    result = jp.bias_variance(fit, 2, design="grid", points=21, test_x=years)
    assert_allclose(result.truth, fit(years))
    assert_allclose([result.noise[0], result.variance[0] * 21 / 3], fit.residual_sd**2)
    assert jp.bias_variance(fit, [1, 2], points=30).status.tolist() == ["ok", "ok"]
    assert jax.jit(lambda fit: fit(2010.0))(fit).dtype == jnp.float32


def test_a_sweep_over_ridge_noise_seed_or_trials_does_not_recompile(compilations):
    jp.bias_variance(ridge=1.0, noise=1.0)
    compilations.clear()
    jp.bias_variance(ridge=0.01, noise=0.2, seed=7, trials=54_321, domain=(1, 2))
    assert not compilations


def test_progress_counts_every_trial():
    done = []
    jp.bias_variance(trials=5_000_003, progress=done.append)
    assert sum(done) == 5_000_003


@pytest.mark.parametrize(
    "options, message",
    [
        ({"target": "log(x)"}, "not finite at x = 0"),
        ({"target": "tan(x)"}, "not finite near x = (1.57|4.71)"),
        ({"target": "1/sqrt(abs(x-e))"}, "not finite near x = 2.718"),
        ({"target": lambda x: np.sin(x)}, "jax.numpy"),
        ({"target": lambda x: jnp.ones(2)}, "one real number"),
        ({"target": jp.fit([0, 1], [0, 1], 1)}, "pass noise"),
        ({"test_x": [-1]}, "not finite at x = -1"),
        ({"test_x": []}, "at least one"),
        ({"domain": (5, 0)}, "low to high"),
        ({"domain": (0, np.inf)}, "finite"),
        ({"domain": (1e6, 1e6 + 1), "dtype": "float32"}, "too narrow"),
        ({"trials": 0}, "trials must be 1 or more"),
        ({"trials": 1e12}, "limited"),
        ({"points": 10**6}, "limited"),
        ({"noise": np.nan}, "noise"),
        ({"ridge": -1}, "ridge"),
        ({"degrees": [5]}, "6 unknowns"),
        ({"degrees": []}, "degrees"),
        ({"design": [1, 1, 2, 2, 3]}, "3 usable"),
        ({"design": "even"}, "design"),
        ({"sampler": "sobol"}, "sampler"),
        ({"dtype": "int32"}, "dtype"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        jp.bias_variance(**options)
