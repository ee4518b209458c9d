import json
import pickle
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm
from exact import exact
from numpy.testing import assert_allclose

import jaxpoly as jp

CASES = json.loads((Path(__file__).parent / "fit_cases.json").read_text())
NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", *(f"Wampler{k}" for k in range(1, 6))]

X = np.linspace(1, 9, 14)
SIGMA = 0.5 + X / 9
Y = 1 + X - 0.3 * X**2 + SIGMA * np.random.default_rng(0).normal(size=14)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
@pytest.mark.real_compiler
def test_cases_that_break_other_fitters(case):
    x, y = np.array(case["x"], case["x_dtype"]), np.array(case["y"], float)
    sigma, right = case["sigma"] and np.array(case["sigma"], float), case["right"]
    options = {"degree": case["degree"], "sigma": sigma, "intercept": case["intercept"]}
    if not right.get("identifiable", True):
        with pytest.raises(ValueError, match="distinct x"):
            jp.fit(x, y, **options)
        assert not jp.fit(x, y[None], **options).ok[0]
        return
    fit = jp.fit(x, y, **options)
    assert_allclose([fit.coef, jp.solve(x, y, **options)], [right["coef"]] * 2, rtol=1e-12)
    assert_allclose(fit(right["at"]), right["pred"], rtol=1e-13)
    if "dof" in right:
        assert fit.dof == right["dof"]
        assert_allclose(fit.stderr, right["stderr"])
        absolute = jp.fit(x, y, absolute_sigma=True, **options)
        assert_allclose(absolute.stderr, right["stderr_absolute_sigma"])
    if "neighbour_y" in right:
        both = jp.fit(x, [y, right["neighbour_y"]], **options)
        assert_allclose(both.coef, [right["coef"], right["neighbour_coef"]], atol=1e-14)
    if "dslope_dx" in right:
        with jax.enable_x64(True):
            slopes = jax.grad(lambda x, s: jp.fit(x, y, 1, sigma=s).coef[1], (0, 1))(x, 1 + 0 * x)
        assert_allclose(slopes, [right["dslope_dx"], right["dslope_dsigma"]])


@pytest.mark.parametrize("name", NIST)
@pytest.mark.real_compiler
def test_nist_coefficients_have_13_digits_and_standard_errors_9(reference, name):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    x, y = np.loadtxt(reference / f"nist/{name}.csv", delimiter=",", skiprows=1).T
    fit = jp.fit(x, y, certified["degree"], intercept=certified["intercept"])
    assert_allclose(
        fit.coef[certified["powers"]], np.array(certified["coefficients"], float), 1e-13
    )
    stderr = np.array(certified["standard_deviations"], float)
    assert_allclose(fit.stderr[certified["powers"]][stderr > 0], stderr[stderr > 0], 1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_uncertainties_agree_with_statsmodels(intercept):
    new, used = np.array([0.5, X[5], X[8], 12.0]), slice(0 if intercept else 1, None)
    design, new_design = (np.vander(x, 3, increasing=True)[:, used] for x in (X, new))
    peer = sm.WLS(Y, design, weights=SIGMA**-2).fit()
    fit = jp.fit(X, Y, 2, sigma=SIGMA, intercept=intercept)
    assert_allclose(fit.cov[used, used], peer.cov_params())
    assert_allclose([fit.residual_sd**2, fit.dof], [peer.scale, peer.df_resid])
    # By default the new point's sigma is that of the data there, or at the nearer end.
    for sigma, weight in (None, SIGMA[[0, 5, 8, -1]] ** -2), (2.0, 0.25):
        prediction = peer.get_prediction(new_design, weights=weight)
        assert_allclose(fit.interval(new, 0.9), prediction.conf_int(alpha=0.1).T)
        assert_allclose(fit.interval(new, 0.95, "prediction", sigma), prediction.conf_int(True).T)


@pytest.mark.parametrize("absolute", [False, True])
def test_95_percent_intervals_cover_95_percent(absolute):
    rng, runs = np.random.default_rng(2), 20_000
    y = X**2 + SIGMA * rng.normal(size=(runs, 14))
    y[::2, 3:9] = np.nan
    fit = jp.fit(X, y, 2, sigma=SIGMA, absolute_sigma=absolute)
    for kind, truth in ("confidence", 25), ("prediction", 25 + 0.7 * rng.normal(size=runs)):
        lower, upper = fit.interval(5.0, kind=kind, sigma=0.7)
        assert abs(np.mean((lower < truth) & (truth < upper)) - 0.95) < 4 * (0.0475 / runs) ** 0.5


@pytest.mark.parametrize("own_x", [False, True])
def test_a_fit_per_pixel_matches_single_fits(own_x):
    y = np.random.default_rng(3).normal(size=(30, 40, 14))
    x = X + own_x * y[..., :1]
    y[5, 6, :3] = y[0, 0] = np.nan
    fits = jp.fit(x, y, 2)
    assert fits([1, 2, 3]).shape == (30, 40, 3) and fits.ok.sum() == 1199
    assert np.isnan(fits.interval([1.0])[0][0, 0]).all()
    for pixel in (5, 6), (29, 39):
        alone = jp.fit(np.broadcast_to(x, y.shape)[pixel], y[pixel], 2)
        assert fits.dof[pixel] == alone.dof
        assert_allclose(fits.cov[pixel], alone.cov)
        assert_allclose(fits[pixel].stderr, alone.stderr)
        assert_allclose(fits(x)[pixel], alone(np.broadcast_to(x, y.shape)[pixel]))


def test_a_fit_takes_x_of_any_shape():
    fit = jp.fit(X, Y, 2)
    for x in 2.0, np.zeros(0), np.ones((2, 3)), np.linspace(0, 9, 100_001), np.array([1, np.nan]):
        assert_allclose(fit(x), np.polyval(np.polyfit(X, Y, 2), x), atol=1e-12, strict=True)


def test_a_fit_passes_through_transformations_and_pickle():
    fits = jax.jit(jax.vmap(lambda y: jp.fit(X, y, 2)))(jnp.stack([Y, 2 * Y]))
    single = jp.fit(X, Y, 2)
    assert_allclose(jax.vmap(lambda fit: fit(3.0))(fits), np.array([1, 2]) * single(3.0), 1e-5)
    assert_allclose(fits.interval(X)[1][0], single.interval(X)[1], 1e-4)
    assert_allclose(jax.grad(single)(3.0), single.to_numpy().deriv()(3.0), 1e-5)
    assert_allclose(pickle.loads(pickle.dumps(single))(X), single(X))


@pytest.mark.parametrize(
    "x_unit, y_unit", [(1e-200, 1), (1e200, 1), (1, 1e-200), (1, 1e200), (1e200, 1e200)]
)
def test_the_fit_stands_where_powers_overflow(x_unit, y_unit):
    fit, usual = jp.fit(X * x_unit, Y * y_unit, 3), jp.fit(X, Y, 3)
    assert fit.ok
    assert_allclose(np.divide(fit.interval(X * x_unit), y_unit), usual.interval(X))


def test_with_no_degree_of_freedom_only_absolute_sigma_gives_uncertainties():
    fit = jp.fit([0, 1], [1, 3], 1)
    assert fit.ok and fit.dof == 0 and "no degree of freedom" in str(fit)
    assert np.isnan([fit.residual_sd, *fit.stderr, *fit.interval(0.5)]).all()
    absolute = jp.fit([0, 1], [1, 3], 1, sigma=2, absolute_sigma=True)
    assert_allclose(absolute.stderr, [2, 8**0.5])


def test_degree_zero_with_no_intercept_is_the_zero_polynomial():
    fit = jp.fit(X, Y, 0, intercept=False)
    assert fit.coef.tolist() == [0] and fit(3.0) == 0 and fit.dof == 14


@pytest.mark.parametrize("offset, centred", [(0, False), (1990, True), (1.75e9, True)])
def test_the_printed_equation_and_to_numpy_reproduce_the_curve(offset, centred):
    x = offset + X
    fit = jp.fit(x, Y, 5)
    text = str(fit)
    shift = re.search(r"where u = \(x - (\S+)\)", text)
    assert bool(shift) == centred
    coef = [float(line.split()[1]) for line in text.splitlines() if "±" in line]
    assert_allclose(np.polyval(coef[::-1], x - float(shift[1] if shift else 0)), fit(x), atol=1e-5)
    assert_allclose(fit.to_numpy()(x), fit(x), atol=1e-11)


@pytest.mark.parametrize("options", [{"level": 95}, {"kind": "tolerance"}])
def test_interval_refuses_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        jp.fit(X, Y, 1).interval(X, **options)


@pytest.mark.parametrize("x, degree", [(np.r_[1:31, 9999.0], 10), (2.0 ** np.arange(21), 12)])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_curve_and_its_error_are_right_at_isolated_points(x, degree, copies):
    x = np.repeat(x, copies)
    y = np.log1p(x) + 0.01 * np.sin(np.arange(len(x)))
    fit = jp.fit(x, y, degree, absolute_sigma=True)
    assert_allclose([fit(x), fit.stderr_at(x)], exact(x, y, degree).at(x), 1e-10)


def test_a_ridge_on_few_points_extrapolates_exactly():
    x, y, far = np.array([0, 1e-12, 1e-3]), np.array([1.0, 2, 3]), [-3, 5e-4, 10]
    fit = jp.fit(x, y, 5, ridge=1e-4, absolute_sigma=True)
    assert_allclose([fit(far), fit.stderr_at(far)], exact(x, y, 5, ridge=1e-4).at(far), 1e-8)


@pytest.mark.parametrize("rows", [(), (2,)])
@pytest.mark.parametrize("unit", [1e120, 1e-120])
def test_a_coefficient_that_the_dtype_cannot_hold_is_nan(rows, unit):
    y, held = np.broadcast_to(Y, (*rows, 14)), jp.solve(X, Y, 3)[:3] / unit ** np.arange(3)
    fit = jp.fit(X * unit, y, 3)
    for coef in jp.solve(X * unit, y, 3), fit.coef:
        assert_allclose(coef, np.broadcast_to([*held, np.nan], coef.shape))
    assert np.isnan([fit.stderr[..., 3], fit.cov[..., 2, 2]]).all() and np.all(fit.ok)


@pytest.mark.parametrize("points", [7, 40, 3000, 50_000])
@pytest.mark.parametrize("spacing", [np.linspace, np.geomspace])
def test_a_new_points_sigma_follows_x(points, spacing):
    x = np.random.default_rng(0).permutation(spacing(0.01, 50, points))
    fit = jp.fit(x, x, 1, sigma=0.002 + 0.01 * x, absolute_sigma=True)
    at = np.array([-9, 0.01, 0.3, 4, 35, 50, 900])
    assert_allclose(fit.noise_sd(at), 0.002 + 0.01 * at.clip(0.01, 50), 0.1)


def test_sigmas_unrelated_to_x_give_their_root_mean_square_everywhere():
    x, sigma = np.arange(500.0), np.exp(np.random.default_rng(0).normal(size=500))
    fit = jp.fit(x, x, 1, sigma=sigma, absolute_sigma=True)
    assert_allclose([*fit.noise_sd(x), fit.noise_sd()], np.sqrt(np.mean(sigma**2)))
