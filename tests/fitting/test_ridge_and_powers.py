"""Ridges, and lists of powers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact import exact
from numpy.testing import assert_allclose
from oracles import exact_fit

import jaxpoly as jp

X = np.array([-3.0, -1, 0, 1, 3])
Y = np.array([1.0, 3, 2.5, 2, 5])
FAR = {"years": 1950.0 + np.arange(20), "timestamps": 1.7e9 + 30 * np.arange(20.0)}
NEAR = {"decades": np.logspace(-3, 3, 20), "isolated": np.r_[np.linspace(0, 1, 19), 1e4]}


@pytest.mark.parametrize("ridge", [1e-14, 1e-8, 1e-3, 1e3])
@pytest.mark.real_compiler
def test_a_ridge_determines_degree_ten_on_ten_points(ridge):
    rng = np.random.default_rng(1)
    x, y = 10 * rng.random(10), rng.normal(size=10)
    expected = exact_fit(x, y, 10, ridge=ridge)[0]
    assert_allclose(jp.solve(x, y, 10, ridge=ridge), expected, atol=1e-9 * np.abs(expected).max())


def test_a_ridge_determines_a_cubic_through_one_point():
    coef, curve = exact_fit([2.0], [3.0], 3, ridge=0.1, at=X)
    fit = jp.fit([2.0], [3.0], 3, ridge=0.1)
    assert_allclose(np.r_[fit.coef, fit(X)], np.r_[coef, curve])


@pytest.mark.parametrize("powers", [[0, 2, 4, 6], [3, 6, 7, 8], [0, 1, 20], [0, 40]])
@pytest.mark.parametrize("x", [np.r_[np.linspace(0, 1, 11), 1e4], 1.7e9 + 60 * np.arange(12.0)])
def test_chosen_powers_keep_13_digits_on_isolated_x_and_timestamps(x, powers):
    y = np.random.default_rng(0).normal(size=12)
    assert_allclose(jp.fit(x, y, powers)(x), exact(x, y, powers).at(x)[0], rtol=0, atol=1e-13)


def test_a_slight_ridge_costs_a_large_y_no_digits():
    sigma, y = 1 + X**2 / 7, 1e9 + Y
    right = exact(X, y, 2, sigma, 1e-9).coefficients()
    assert_allclose(jp.solve(X, y, 2, sigma=sigma, ridge=1e-9), right, 1e-12)


def test_a_ridge_on_another_power_does_not_make_rounding_count_as_data():
    with pytest.raises(ValueError, match="too close together|more of the coefficients"):
        jp.solve([0.3, 0.1 + 0.2, 1], [1, 2, 3], 3, ridge=[0, 0, 0, 1])
    with pytest.raises(ValueError, match="too close together"):
        jp.solve([1, 1 + 1e-13, 2], [1, 2, 3], [1, 2, 3], ridge=[1, 0, 0, 0])


def uneven_ridges(degree):
    """A free constant, a free line, every third power free, and a ridge that rises."""
    k = np.arange(degree + 1)
    return np.array([k > 0, 1e-4 * (k > 1), 30 * (k % 3 > 0), 1e-3 * (1 + k) ** 2])


@pytest.mark.parametrize("powers", [[*range(4)], [*range(7)], [*range(13)], [0, 1, 2, 4, 5]])
@pytest.mark.parametrize("kind", FAR | NEAR)
def test_an_uneven_ridge_keeps_13_digits_of_the_curve_and_its_errors(kind, powers):
    x, y = (FAR | NEAR)[kind], np.random.default_rng(0).normal(size=20)
    for ridge in uneven_ridges(max(powers)):
        curve, errors = exact(x, y, powers, ridge=ridge).at(x)
        fit = jp.fit(x, y, powers, ridge=ridge, absolute_sigma=True)
        assert_allclose([fit(x), fit.stderr_at(x)], [curve, errors], rtol=0, atol=1e-13)


@pytest.mark.real_compiler
@pytest.mark.parametrize("route", ["batch", "compiled", "jax", "vmap", "long"])
def test_a_free_constant_on_timestamps_is_right_on_every_route(x64, request, route):
    x, y = FAR["timestamps"], np.random.default_rng(0).normal(size=20)
    ridge = uneven_ridges(6)[0]
    if route == "compiled":
        request.getfixturevalue("compile_at_once")
    if route == "long":  # each point 2,000 times, under 2,000 times the ridge
        found = jp.fit(np.tile(x, 2000), np.tile(y, 2000), 6, ridge=2000 * ridge)(x)
    elif route == "jax":
        found = jp.fit(jnp.asarray(x), jnp.asarray(y), 6, ridge=ridge)(x)
    elif route == "vmap":
        curves = jax.vmap(lambda x: jp.fit(x, y, 6, ridge=ridge)(x))
        found = curves(jnp.tile(x, (200, 1)))[-1]
    else:
        found = jp.fit(np.tile(x, (2000, 1)), y, 6, ridge=ridge)[-1](x)
    assert_allclose(found, exact(x, y, 6, ridge=ridge).at(x)[0], rtol=0, atol=1e-13)


def test_an_uneven_ridge_has_a_gradient_where_it_is_zero(x64):
    ridge, design = np.array([0, 0, 0.5, 2]), np.vander(X, 4, increasing=True)
    inverse = np.linalg.inv(design.T @ design + np.diag(ridge))
    slopes = jax.jacobian(lambda ridge: jp.solve(X, Y, 3, ridge=ridge))(ridge)
    assert_allclose(slopes, -inverse * (inverse @ design.T @ Y), atol=1e-13)


@pytest.mark.parametrize("kind", FAR)
def test_the_slope_of_a_ridge_far_past_its_points(kind):
    x, y = FAR[kind][::7], np.array([0.3, -1.2, 0.8])
    right = exact(x, y, 12, ridge=1.0).at(x, derivative=1)[0]
    assert_allclose(jp.fit(x, y, 12, ridge=1.0).deriv()(x), right, 1e-11)
