import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import xarray as xr
from exact import exact_surface
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import PolynomialFeatures

import jaxpoly as jp

RNG = np.random.default_rng(0)
A, B, C = RNG.uniform(-1, 1, (3, 50))
Y = np.exp(A * B + A) - C + 0.05 * RNG.normal(size=50)
SIGMA = RNG.uniform(0.5, 2, 50)
AB, ABC = {"a": A, "b": B}, {"a": A, "b": B, "c": C}
RAW = {"counts": np.round(8e6 + 2e6 * A), "T": 300 + 40 * B}
NEW = {"a": np.array([0.3, -1.4]), "b": np.array([0.9, 0.1]), "c": np.array([0.0, 0.5])}

MODELS = {
    "total": (3, {}),
    "each": ({"c": 1, "a": 3, "b": 2}, {}),
    "sum": ({"a": 2, "b": 1, "c": 3}, {"interactions": False}),
    "origin": (2, {"intercept": False}),
    "chosen": ([(1, 1, 0), (0, 0, 0), (0, 0, 4), (2, 0, 1)], {}),
}


def monomials(x, terms):
    return np.transpose([np.prod(np.transpose(list(x.values())) ** term, 1) for term in terms])


def first(x, count):
    return {name: values[:count] for name, values in x.items()}


@pytest.mark.parametrize("sigma", [None, SIGMA])
@pytest.mark.parametrize("model", MODELS)
def test_coefficients_covariance_and_intervals_match_statsmodels(model, sigma):
    degree, options = MODELS[model]
    fit = jp.fit(ABC, Y, degree, sigma=sigma, **options)
    peer = sm.WLS(Y, monomials(ABC, fit.powers), 1 if sigma is None else sigma**-2).fit()
    assert_allclose(fit.coef, peer.params, 1e-10)
    assert_allclose(jp.solve(ABC, Y, degree, sigma=sigma, **options), peer.params, 1e-10)
    assert_allclose(fit.cov, peer.cov_params(), 1e-9)
    assert_allclose([fit.r_squared, fit.dof], [peer.rsquared, peer.df_resid], 1e-10)
    bands = peer.get_prediction(monomials(NEW, fit.powers), weights=1.0)
    assert_allclose(fit.interval(NEW), bands.conf_int().T, 1e-10)
    assert_allclose(fit.interval(NEW, kind="prediction", sigma=1), bands.conf_int(True).T, 1e-10)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=3), st.booleans())
def test_terms_are_those_of_polynomial_features_within_the_limits(limits, interactions):
    x = dict(list(ABC.items())[: len(limits)])
    fit = jp.fit(x, Y, dict(zip(x, limits, strict=True)), interactions=interactions)
    peer = PolynomialFeatures(max(limits)).fit(pd.DataFrame(x))
    kept = (peer.powers_ <= limits).all(1) & (interactions | ((peer.powers_ > 0).sum(1) < 2))
    assert fit.powers == tuple(map(tuple, peer.powers_[kept].tolist()))
    assert fit.terms == tuple(peer.get_feature_names_out()[kept])
    assert (fit.degree, fit.variables) == (max(limits), tuple(x))


def test_chosen_terms_and_their_ridges_keep_the_order_given():
    terms, ridge = [(1, 1), (0, 0), (0, 2), (1, 0)], [5.0, 0, 0.1, 30]
    design = monomials(AB, terms)
    expected = np.linalg.solve(design.T @ design + np.diag(ridge), design.T @ Y)
    assert jp.fit(AB, Y, terms).terms == ("a b", "1", "b^2", "a")
    assert_allclose(jp.fit(AB, Y, terms, ridge=ridge).coef, expected, 1e-12)
    assert_allclose(jp.solve(AB, [Y, Y], terms, ridge=ridge)[1], expected, 1e-12)
    assert jp.fit(A, Y, [0, 2]).terms == ("1", "x", "x^2")


def test_longleys_data_and_a_quartic_in_raw_counts_and_kelvins_have_twelve_digits():
    longley = sm.datasets.longley.load_pandas()
    columns = {name: column.to_numpy() for name, column in longley.exog.items()}
    for x, y, degree in (columns, longley.endog.to_numpy(), 1), (RAW, Y, 4):
        fit = jp.fit(x, y, degree, absolute_sigma=True)
        exact = exact_surface(x, y, fit.powers)
        assert_allclose(fit.coef, np.array(list(exact.coef), float), 1e-12)
        assert_allclose(
            [fit(first(x, 5)), fit.stderr_at(first(x, 5))], exact.on_surface(first(x, 5)), 1e-12
        )


@pytest.mark.parametrize(
    "degree, ridge, points",
    [
        ([(0, 0), (2, 0), (0, 2), (2, 2)], 0.0, 50),
        ([(1, 0), (1, 1), (0, 8)], 0.0, 50),
        (3, 1.0, 50),
        (3, [0] + [1e-3] * 9, 50),
        (3, 1.0, 6),
    ],
)
def test_skipped_terms_and_ridges_keep_their_digits_far_from_zero(degree, ridge, points):
    x, y = first(RAW, points), Y[:points]
    fit = jp.fit(x, y, degree, ridge=ridge, absolute_sigma=True)
    exact = exact_surface(x, y, fit.powers, ridge=ridge)
    assert_allclose(
        [fit(first(x, 5)), fit.stderr_at(first(x, 5))], exact.on_surface(first(x, 5)), 1e-12
    )
    assert_allclose(monomials(x, fit.powers) @ fit.coef, fit(x), 1e-8)


def test_a_robust_fit_matches_statsmodels():
    y = Y + 9 * (np.arange(50) % 12 == 0)
    fit = jp.fit(ABC, y, 2, robust=True)
    peer = sm.RLM(y, monomials(ABC, fit.powers)).fit(conv="coefs", tol=1e-13, maxiter=500)
    assert_allclose([fit.coef, fit.stderr], [peer.params, peer.bse], 1e-7)


def test_a_gap_in_any_variable_leaves_the_point_out_of_its_series_alone(either_route):
    a, y = np.tile(A, (700, 1)), np.tile(Y, (700, 1))
    a[1, 3] = y[2, 3] = y[3, 2:] = np.nan
    fits = jp.fit({"a": a, "b": B}, y, 1)
    without = jp.fit({"a": np.delete(A, 3), "b": np.delete(B, 3)}, np.delete(Y, 3), 1)
    assert fits.ok[:5].tolist() == [True, True, True, False, True]
    assert_allclose(fits.cov[:3], [jp.fit(AB, Y, 1).cov, without.cov, without.cov], 1e-11)
    assert_allclose(fits(first(AB, 2))[1], without(first(AB, 2)), 1e-12)
    assert np.isnan(without({"a": 0, "b": np.nan}))


@pytest.mark.parametrize("options", [{}, {"ridge": 0.5}, {"intercept": False}])
@pytest.mark.parametrize("rare", [False, True])
def test_a_long_series_gives_what_a_batch_does(options, rare):
    rng = np.random.default_rng(1)
    a, b, noise = rng.uniform(1, 2, (3, 40_000))
    if rare:  # only a few points tell the variables apart
        b = np.where(np.arange(len(a)) % 1000 == 7, b, a)
    x, y = {"a": a, "b": b}, np.where(noise < 1.1, np.nan, a * b + noise)
    long, batch = jp.fit(x, y, 2, **options), jp.fit(x, y[None], 2, **options)[0]
    assert_allclose([long.coef, long.stderr], [batch.coef, batch.stderr], 1e-9)
    scores = jp.cross_validate(x, y, 2, **options).mse
    assert_allclose(scores, jp.cross_validate(x, y[None], 2, **options).mse[0], 1e-10)


def test_dates_and_timestamps_are_variables_like_any_other():
    days = np.arange(50)
    dates, nanoseconds = (
        np.datetime64("2020-03-01") + days.astype("m8[D]"),
        1_700_000_000 * 10**9 + days,
    )
    plain, dated = (jp.fit({"t": t, "b": B}, Y, 2) for t in (days, dates))
    assert dated.epoch == {"t": dates[0]} and "t in days since 2020-03-01" in str(dated)
    expected = plain({"t": 9, "b": 0.5})
    assert_allclose(dated({"t": "2020-03-10", "b": 0.5}), expected, 1e-13)
    assert_allclose([dated.at(b=0.5)(dates[9]), dated.at(t=dates[9])(0.5)], expected, 1e-13)
    exact = jp.fit({"t": nanoseconds, "b": B}, Y, 2)
    assert_allclose(
        [exact({"t": nanoseconds[9], "b": 0.5}), exact.at(t=nanoseconds[9])(0.5)], expected, 1e-12
    )


def test_tables_and_labelled_arrays_give_variables_by_name():
    fit = jp.fit(AB, Y, 2)
    cube = xr.Dataset({"a": ("row", A), "b": ("row", B)})
    for x in pd.DataFrame(AB), pl.DataFrame(AB), cube:
        assert_array_equal(jp.fit(x, Y, 2).coef, fit.coef)
    assert_array_equal(jp.solve(pd.DataFrame(AB), pd.Series(Y), 2, axis=0), jp.solve(AB, Y, 2))
    assert_array_equal(fit(pd.DataFrame(ABC)[["c", "b", "a"]]), fit(AB))
    on_grid = fit({"a": xr.DataArray(A, dims="i"), "b": xr.DataArray(B, dims="j")})
    assert_array_equal(on_grid, fit({"a": A[:, None], "b": B}))
    both = xr.DataArray(np.c_[Y, 2 * Y], dims=("row", "k"))
    assert_allclose(jp.solve(cube, both, 2), [fit.coef, 2 * fit.coef], 1e-11)
    assert jp.solve(np.c_[A, B], Y, 1, axis=0).shape == (2, 2)


@pytest.mark.parametrize("model", MODELS)
def test_at_is_the_same_fit_with_the_same_errors(model):
    degree, options = MODELS[model]
    fit = jp.fit(ABC, Y, degree, sigma=SIGMA, **options)
    for fixed in {"b": 0.4}, {"c": -0.2, "b": 0.4}:
        part, free = fit.at(**fixed), {name: NEW[name] for name in NEW if name not in fixed}
        whole = fit.interval(NEW | fixed, kind="prediction")
        assert_allclose(part.interval(free, kind="prediction"), whole, 1e-12)
        design = monomials(free, part.powers)
        assert_allclose(design @ part.coef, fit(NEW | fixed), 1e-12)
        assert_allclose(
            np.diag(design @ part.cov @ design.T), fit.stderr_at(NEW | fixed) ** 2, 1e-10
        )


def test_a_sensor_is_read_backwards_at_known_temperatures():
    fit, temperatures = jp.fit(RAW, 3 * A + A * B + 0.01 * C, 2), np.array([280.0, 310])
    line = fit.at(T=310)
    found = line.invert(1.0)
    assert_allclose(fit({"counts": found.x, "T": 310}), 1, 1e-12)
    assert_allclose(fit.interval({"counts": found.lower, "T": 310}, kind="prediction")[1], 1, 1e-9)
    assert_allclose(np.array(fit.at(T=temperatures).invert([[0.0], [1.0]]))[:, 1, 0], found, 1e-12)
    assert_allclose(
        line.integ(lbnd=7e6)(9e6), np.diff(line.to_numpy().integ()([7e6, 9e6]))[0], 1e-9
    )


@pytest.mark.parametrize("model", MODELS)
def test_partial_derivatives_follow_from_the_coefficients_and_their_covariance(model):
    degree, options = MODELS[model]
    fit = jp.fit(ABC, Y, degree, **options)
    slope, powers = fit.deriv(wrt="b"), np.array(fit.powers)
    design = monomials(NEW, np.maximum(powers - (0, 1, 0), 0)) * powers[:, 1]
    assert_allclose(
        [slope(NEW), monomials(NEW, slope.powers) @ slope.coef], [design @ fit.coef] * 2, 1e-11
    )
    assert_allclose(slope.stderr_at(NEW) ** 2, np.diag(design @ fit.cov @ design.T), 1e-10)
    assert_allclose(slope.at(a=1, c=2)(0.5), fit.at(a=1, c=2).deriv()(0.5), 1e-11)
    assert_allclose(slope.deriv(wrt="a")(NEW), fit.deriv(wrt="a").deriv(wrt="b")(NEW), 1e-11)
    assert_array_equal(fit.deriv(9, wrt="c")(NEW), 0)


@pytest.mark.parametrize("x", [AB, RAW, {"t (s)": 1.7e9 + 1e4 * A, "u1": B}])
@pytest.mark.parametrize("degree", [3, [(0, 0), (1, 0), (2, 1)]])
def test_the_printed_equation_reproduces_the_surface(x, degree):
    fit = jp.fit(x, Y, degree)
    equation, *lines = str(fit).splitlines()
    values = dict(x)
    for line in lines:
        if line.startswith("where"):
            symbol, meaning = line.removeprefix("where ").split(" = ")
            values[symbol] = eval(meaning.replace("t (s)", "t"), {"t": x.get("t (s)"), **x})
    total = 0
    for term in equation.removeprefix("y = ").replace("- ", "+ -").split(" + "):
        number, *factors = term.split()
        powers = [(factor + "^1").split("^")[:2] for factor in factors]
        total = total + float(number) * np.prod([values[name] ** int(k) for name, k in powers], 0)
    assert_allclose(total, fit(x), atol=1e-6 * np.ptp(Y))


@pytest.mark.parametrize(
    "options", [{}, {"ridge": 0.3}, {"intercept": False}, {"interactions": False}]
)
def test_cross_validation_is_refitting_without_each_point(options):
    x, y, sigma = first(AB, 16), Y[:16], SIGMA[:16]
    found = jp.cross_validate(x, y, {"a": 3, "b": 1}, sigma=sigma, **options)
    for degree in 1, 2, 3:
        without = np.where(np.eye(16), np.nan, y)
        fits = jp.fit(x, without, {"a": degree, "b": 1}, sigma=sigma, **options)
        assert_allclose(found.mse[degree], np.mean(((y - fits(x).diagonal()) / sigma) ** 2), 1e-9)


def test_replicates_that_share_an_error_do_not_raise_the_degree():
    rng = np.random.default_rng(2)
    x = {name: np.repeat(values, 6) for name, values in first(AB, 20).items()}
    y = np.repeat(A[:20] + B[:20] + 0.1 * rng.normal(size=20), 6) + 1e-3 * rng.normal(size=120)
    found = jp.cross_validate(x, y, 4)
    assert (found.mse.argmin(), found.best) == (4, 1)


@pytest.mark.parametrize("degree, ridge", [(2, 0.0), ([(1, 1), (0, 0)], 0.1)])
def test_jit_vmap_and_grad_agree_with_numpy(x64, degree, ridge):
    def figure(a, y, b):
        fit = jp.fit({"a": a, "b": B}, y, degree, sigma=SIGMA, ridge=ridge)
        return fit.at(b=b)(0.3) + fit.deriv(wrt="a").stderr_at({"a": 0.3, "b": b})

    y = np.where(np.arange(50) == 4, np.nan, Y)
    batched = jax.jit(jax.vmap(jax.value_and_grad(figure, (0, 1, 2)), (None, 0, None)))
    values, slopes = batched(A, np.array([y, np.nan * y]), 0.2)
    assert_allclose(values, [figure(A, y, 0.2), np.nan], 1e-11)
    ahead, behind = (figure(A + h * C, y + h * B, 0.2 + h) for h in (1e-6, -1e-6))
    by_a, by_y, by_b = map(np.asarray, slopes)
    assert_allclose(by_a[0] @ C + by_y[0] @ B + by_b[0], (ahead - behind) / 2e-6, 1e-6)
    assert all(np.isfinite(slope).all() for slope in slopes)


def test_float32_keeps_raw_counts_and_chooses_the_same_degree():
    x, y = (
        {name: jnp.asarray(values, "float32") for name, values in RAW.items()},
        jnp.asarray(Y + C),
    )
    assert_allclose(jp.fit(x, y, 3)(x), jp.fit(RAW, Y + C, 3)(RAW), atol=1e-4)
    assert jp.cross_validate(x, y, 4).best == jp.cross_validate(RAW, Y + C, 4).best


SECONDS = 1.7e9 + 1e5 * A
GRID = dict(zip("ab", np.indices((5, 5)), strict=True))


@pytest.mark.parametrize(
    "x, y, degree, message",
    [
        (ABC | {"K": C + 273.15}, Y, 2, "^'c' and 'K' are collinear"),
        (ABC | {"sum": A + 2 * B}, Y, 1, "^'a', 'b' and 'sum' are collinear"),
        ({"s": SECONDS, "days": SECONDS / 86400}, Y, 1, "'s' and 'days' are collinear"),
        (
            {"s": np.cos(3 * A), "c": np.sin(3 * A), "b": B},
            Y,
            2,
            r"c\^2 is collinear.*'s' and 'c':",
        ),
        (AB | {"k": np.ones(50)}, Y, 1, "'k' is constant"),
        (AB | {"k": A > 0}, Y, 2, "'k' has only 2 distinct values"),
        ({"a": np.tile(A[:25], 2), "b": np.tile(B[:25], 2)}, Y, 6, "28 terms in 'a' and 'b'.* 25"),
        ({"a": A, "b": B[1:]}, Y, 1, r"x\['a'\] has 50 points but x\['b'\] has 49"),
        (pd.DataFrame(AB), Y[1:], 1, r"x\['a'\] has 50 points but y has 49"),
        ({"a": A, "b": np.r_[B[1:], np.inf]}, Y, 1, r"x\['b'\]\[49\] is infinite"),
        ({"a": A, "b": ["x"] * 50}, Y, 1, r"x\['b'\] must hold real numbers"),
        ({"a": pd.Series(A), "b": pd.Series(B)[::-1]}, Y, 1, r"index of x\['a'\] differs"),
        (pd.DataFrame(np.c_[A, B], columns=["a", "a"]), Y, 1, "more than one variable called 'a'"),
        ({}, Y, 1, "no variables"),
        (AB, Y, {"a": 1, "B": 1}, "lacks 'b', and has the unknown 'B'"),
        (AB, Y, [(1, 0, 0)], "an exponent for each of 'a' and 'b'"),
        (AB, Y, [2, 1], "For a degree in each variable"),
        (ABC, Y, 100, "limited to 1,000.*176,851"),
        (ABC, Y, [(99, 99, 99)], "limited to 1,000"),
        (np.c_[A, B], Y, 1, r"\{'a': x\[:, 0\], 'b': x\[:, 1\]\}"),
        (GRID, np.eye(5), 1, r"x\['a'\] is constant along the last axis.*ravel"),
    ],
)
def test_bad_variables_are_named(x, y, degree, message):
    for function in jp.fit, jp.solve:
        with pytest.raises(ValueError, match=message):
            function(x, y, degree)


def test_collinear_variables_do_not_pass_for_degree_0_and_a_ridge_settles_them():
    x = {"a": A, "twice": 2 * A}
    with pytest.raises(ValueError, match="'a' and 'twice' are collinear"):
        jp.cross_validate(x, Y, 3)
    assert not jp.fit(x, [Y, Y], 1).ok.any()
    _, by_a, by_twice = jp.solve(x, Y, 1, ridge=0.01)
    assert_allclose(by_twice, 2 * by_a, 1e-10)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda fit: fit(A), "in 'a' and 'b', so give x by name"),
        (lambda fit: fit({"a": 1}), "lacks 'b'"),
        (lambda fit: fit.interval({"a": 1, "b": 1, "z": 1}), "unknown 'z'"),
        (lambda fit: fit({"a": A, "b": B[1:]}), r"do not broadcast: x\['a'\] has \(50,\)"),
        (lambda fit: fit.at(z=1), "unknown 'z'"),
        (lambda fit: fit.at(a=1, b=1), "leave a variable free"),
        (lambda fit: fit.deriv(), "name one with wrt"),
        (lambda fit: fit.deriv(wrt="z"), "unknown 'z'"),
        (lambda fit: fit.invert(1), "fix the others first"),
        (lambda fit: fit.integ(), "fix the others first"),
        (jp.bias_variance, "must be in one variable"),
    ],
)
def test_a_surface_refuses_what_does_not_name_its_variables(call, message):
    with pytest.raises(ValueError, match=message):
        call(jp.fit(AB, Y, 2))
