"""Ordinary inputs at the corners of the design: far origins, high powers, few points, no data."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from exact import exact
from numpy.testing import assert_allclose, assert_array_less

import jaxpoly as jp


@pytest.mark.parametrize("own_x", [False, True])
def test_a_large_jax_batch_of_short_series(own_x):
    x, y = np.arange(12.0), np.random.default_rng(0).normal(size=(400, 12))
    x = np.tile(x, (400, 1)) if own_x else x
    found, right = jp.fit(jnp.asarray(x), jnp.asarray(y), 1), jp.fit(x, y, 1)
    assert_allclose([found.coef, found.stderr], [right.coef, right.stderr], atol=1e-5)
    scores = jp.cross_validate(jnp.asarray(x), jnp.asarray(y), 1)
    assert_allclose(scores.mse, jp.cross_validate(x, y, 1).mse, 1e-4)


@pytest.mark.parametrize("powers", [[2], [4], [4, 6], [5, 6, 9], [20], [50]])
@pytest.mark.parametrize("start", [-2.0, 1.0])
def test_derivatives_of_high_chosen_powers(powers, start):
    x = start + np.linspace(0, 4, 8)
    curve = np.polynomial.Polynomial(np.isin(range(max(powers) + 1), powers) * 2.0)
    fit = jp.fit(x, curve(x), powers)
    for order in 1, 2:
        right = curve.deriv(order)(x)
        assert_allclose(fit.deriv(order)(x), right, 1e-9, 1e-11 * np.abs(right).max())


@pytest.mark.parametrize("degree", [30, 60])
@pytest.mark.parametrize("ends", [(-1, 1), (-1, 0.2), (-0.3, 1), (-1, 0), (0, 1)])
def test_a_ridge_far_past_the_points_is_right_between_them(degree, ends):
    x, between = np.linspace(*ends, 10), np.linspace(*ends, 57)
    design = np.vander(x, degree + 1, increasing=True)
    coef = design.T @ np.linalg.solve(design @ design.T + np.eye(10), np.cos(x))
    right = np.polynomial.polynomial.polyval(between, coef)
    assert_allclose(jp.fit(x, np.cos(x), degree, ridge=1.0)(between), right, 1e-10)


@pytest.mark.parametrize(
    "start, step, xp, points",
    [(1_700_000_000, 60, jnp, 12), (17 * 10**17, 1024, np, 12), (17 * 10**17, 1024, np, 20_000)],
)
def test_integers_that_the_dtype_cannot_hold(start, step, xp, points):
    x = start + 7 + step * np.arange(points)
    fit = jp.fit(x, xp.arange(float(points)), 1)
    least, greatest = (int(end) for end in fit.domain)
    slack = 3 * int(np.spacing(fit.domain[1]))
    assert x[0] - slack <= least <= x[0] and x[-1] <= greatest <= x[-1] + slack
    places = np.array([0, 5, points - 1])
    found = np.asarray(fit.invert(places).x, float)
    assert_array_less(np.abs(found - x[places]), slack)
    assert_allclose(fit.in_powers_of(x[1], step)[0], [1, 1], 1e-5)


@pytest.mark.parametrize("points", [3, 8, 13])
@pytest.mark.parametrize("slope", [2, 0.1, -7.3])
def test_a_blank_is_read_back_at_the_end_of_the_range(points, slope):
    x = np.arange(float(points))
    assert_allclose(jp.fit(x, slope * x, 1).invert(0).x, 0, atol=1e-13)
    assert_allclose(jp.fit(-x, slope * x, 1).invert(0).x, 0, atol=1e-13)
    with pytest.raises(ValueError, match="never equals inf"):
        jp.fit(x, slope * x, 1).invert(np.inf)


def test_small_values_are_read_back_beside_large_ones():
    x = np.logspace(-4, 4, 30)
    assert_allclose(jp.fit(x, x**2, 2, sigma=x**2).invert(x[1:] ** 2).x, x[1:], 1e-8)


@pytest.mark.parametrize("points, degree", [(3, 1), (5, 2), (7, 3), (10, 4)])
def test_robust_intervals_cover_on_short_series(points, degree):
    x, y = np.linspace(0, 1, points), np.random.default_rng(0).normal(size=(400, points))
    lower, upper = jp.fit(x, y, degree, robust=True).interval(x)
    assert np.mean((lower < 0) & (upper > 0)) > 0.9


@pytest.mark.parametrize("points", [20, 20_000])
@pytest.mark.parametrize("sigma", [None, 2.0])
def test_a_series_of_gaps_alone(points, sigma):
    x, y = np.arange(float(points)), np.full(points, np.nan)
    for function in jp.fit, jp.solve, jp.cross_validate:
        with pytest.raises(ValueError, match="usable points"):
            function(x, y, 1, sigma=sigma)
    assert jp.fit(x, y, 1, sigma=sigma, ridge=1.0).coef.tolist() == [0, 0]


@pytest.mark.parametrize(
    "text", ["2020-01-03", "20200103", "2020-01-03T00:00Z", "2020-01-03 01:00+01:00"]
)
def test_iso_text_as_new_x(text):
    fit = jp.fit(np.arange("2020-01-01", "2020-01-06", dtype="M8[D]"), np.arange(5), 1)
    assert_allclose([fit(text), *fit([text, text])], 2)


def test_a_constant_has_no_r_squared_under_a_ridge():
    x = np.linspace(1, 2, 40)
    assert np.isnan(jp.fit(x, 0 * x + 3, 0, sigma=x, ridge=0.3).r_squared)


def test_the_gradient_of_an_integral_by_its_start(x64):
    x = np.arange(5.0)
    fit = jp.fit(x, np.cos(x), 2)
    for start in 0.0, 1.5:
        slope = jax.grad(lambda a: fit.integ(lbnd=a).coef[0])(start)
        assert_allclose(slope, -exact(x, np.cos(x), 2, np.ones(5)).at(np.array([start]))[0][0])


def test_unnamed_axes_are_not_guessed_beside_named_ones():
    x = xr.DataArray(np.arange(4.0), dims="t")
    y = xr.DataArray(np.eye(4), dims=["t", "p"])
    with pytest.raises(ValueError, match="sigma has several axes but no names"):
        jp.fit(x, y, 1, sigma=1 + np.eye(4), axis="t")
    with pytest.raises(ValueError, match="dimension 'q'"):
        jp.fit(x.data, x.data, 1, sigma=x + 1, axis="q")
    with pytest.raises(ValueError, match="whole Dataset"):
        jp.fit(x, y.to_dataset(name="y"), 1)


def test_tables_of_one_column_need_not_share_its_name():
    table = pd.DataFrame({"x": [0.0, 1, 2], "y": [1.0, 3, 5]})
    assert_allclose(jp.fit(table[["x"]], table[["y"]], 1, axis=0).coef, [[1, 2]])


def test_the_shape_of_a_fit_prints():
    assert "(2,)" in repr(jax.eval_shape(lambda x: jp.fit(x, x, 1), jnp.arange(4.0)))
