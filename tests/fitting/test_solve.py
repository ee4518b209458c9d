"""`solve` on one series and on batches, and what it refuses."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose
from oracles import exact_fit

import jaxpoly as jp

X = np.array([-3.0, -1, 0, 1, 3])
Y = np.array([1.0, 3, 2.5, 2, 5])


@given(
    seed=st.integers(0, 10**6),
    offset=st.sampled_from([0, -3, 2000, 1e6]),
    unit=st.sampled_from([1e-9, 1e-2, 1, 1e7]),
    intercept=st.booleans(),
    ridge=st.sampled_from([0, 1e-8, 1.0]),
)
@pytest.mark.real_compiler
def test_any_offset_unit_weights_and_gaps_give_the_exact_curve(
    seed, offset, unit, intercept, ridge
):
    rng = np.random.default_rng(seed)
    x, y = (offset + 10 * rng.random(20)) * unit, rng.normal(size=20)
    sigma, keep = np.exp(rng.normal(size=20)), rng.permutation(20) > 4
    options = {"ridge": ridge, "intercept": intercept}
    fit = jp.fit(x, np.where(keep, y, np.nan), 4, sigma=sigma, **options)
    assert_allclose(
        fit(x), exact_fit(x[keep], y[keep], 4, sigma[keep], at=x, **options)[1], atol=1e-9
    )


@pytest.mark.real_compiler
def test_degree_forty_is_right_to_near_machine_precision():
    x = 7 + 3 * np.cos(np.linspace(0, np.pi, 200))
    y = np.random.default_rng(2).normal(size=200)
    assert_allclose(jp.fit(x, y, 40)(x), Chebyshev.fit(x, y, 40)(x), atol=1e-13)


@pytest.mark.parametrize("rows", [(), (3,), (700,)])
@pytest.mark.real_compiler
def test_x_that_spans_decades_defeats_no_shortcut(rows):
    x = np.logspace(0, 5, 12)
    y = np.log(x)
    got = jp.solve(np.broadcast_to(x, (*rows, 12)).copy(), y, 5)
    assert_allclose(got, np.broadcast_to(exact_fit(x, y, 5)[0], got.shape), rtol=1e-9)


@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("rows", [7, 7001])
def test_each_series_of_a_batch_stands_alone(x64, either_route, xp, shared, rows):
    rng = np.random.default_rng(3)
    x, sigma = 1 + rng.random((2, 10) if shared else (2, rows, 10))
    y = rng.normal(size=(rows, 10))
    y[1, 3:5] = y[2, 2:] = y[-1, 0] = np.nan
    y[3, 0] = np.inf
    got = jp.solve(xp.asarray(x), xp.asarray(y), 2, sigma=xp.asarray(sigma))
    assert np.flatnonzero(np.isnan(got).any(1)).tolist() == [2, 3]
    for row in 0, 1, 4, rows // 2 + 1, rows - 1:
        keep = ~np.isnan(y[row])
        own_x, own_sigma = (a[keep] if shared else a[row, keep] for a in (x, sigma))
        expected = np.polyfit(own_x, y[row, keep], 2, w=1 / own_sigma)[::-1]
        assert_allclose(got[row], expected, rtol=1e-9)


@pytest.mark.parametrize("degree, intercept", [(0, True), (1, True), (1, False)])
def test_a_gap_in_x_alone_is_seen_in_a_large_batch(degree, intercept):
    x = np.tile(X, (5000, 1))
    x[7, 0] = np.nan
    expected = exact_fit(X[1:], Y[1:], degree, intercept=intercept)[0]
    assert_allclose(jp.solve(x, Y, degree, intercept=intercept)[7], expected)


def test_leading_axes_broadcast():
    got = jp.solve(X + np.arange(2.0)[:, None, None], Y * np.arange(3.0)[:, None], 1)
    assert got.shape == (2, 3, 2)
    assert_allclose(got[1, 2], np.polyfit(X + 1, 2 * Y, 1)[::-1])
    assert (
        jp.solve(np.zeros((0, 5)), Y, 1).shape == jp.solve(X, np.zeros((0, 5)), 1).shape == (0, 2)
    )


@pytest.mark.parametrize("kind", ["random", "sorted", "levels", "gaps", "ridge"])
def test_a_long_series_gives_the_plain_answer(kind):
    rng = np.random.default_rng(4)
    x, y, sigma = rng.normal(size=50_001), rng.normal(size=50_001), 1 + rng.random(50_001)
    x = {"sorted": np.sort(x), "levels": np.sort(x.round())}.get(kind, x)
    y[rng.random(y.size) < (0.6 if kind == "gaps" else 0)] = np.nan
    ridge, keep = 500.0 * (kind == "ridge"), ~np.isnan(y)
    design = np.vander(x[keep], 4, increasing=True) / sigma[keep, None]
    inverse = np.linalg.inv(design.T @ design + ridge * np.eye(4))
    coef = inverse @ design.T @ (y / sigma)[keep]
    dof = keep.sum() - np.trace(inverse @ design.T @ design)
    fit = jp.fit(x, y, 3, sigma=sigma, ridge=ridge)
    assert_allclose(
        [jp.solve(x, y, 3, sigma=sigma, ridge=ridge), fit.coef], [coef, coef], atol=1e-13
    )
    assert_allclose(fit.dof, dof, rtol=1e-12)
    assert_allclose(fit.cov, inverse * np.sum(((y / sigma)[keep] - design @ coef) ** 2) / dof)


def test_masked_points_are_missing():
    assert_allclose(jp.solve(X, np.ma.masked_greater(Y, 4), 1), np.polyfit(X[:4], Y[:4], 1)[::-1])


@pytest.mark.parametrize("function", [jp.solve, jp.fit])
@pytest.mark.parametrize(
    "arguments, options, message",
    [
        ((X, Y[:, None], 1), {}, "last axis"),
        ((X[:, None], Y[:, None], 1), {}, "flatten"),
        ((X, Y, -1), {}, "degree must be 0 or more"),
        ((X, Y, 101), {}, "limited to 100"),
        ((X, Y, 5), {}, "needs 6 points with distinct x.*have 5"),
        ((X**2, Y, 3), {}, "needs 4 points with distinct x.*have 3"),
        ((X, Y, 5), {"intercept": False}, "nonzero"),
        ((np.arange(50_000) % 3, np.ones(50_000), 3), {}, "have 3"),
        (([0.1 + 0.2, 0.3, 1], [1, 2, 3], 2), {}, "too close together"),
        ((jnp.zeros(5), Y, 1), {}, "distinct"),
        ((X, np.r_[Y[:4], np.inf], 1), {}, r"y\[4\] is infinite"),
        ((X, Y, 1), {"sigma": [1, 1, 0, 1, 1]}, "sigma must be positive"),
        ((X, Y, 1), {"sigma": [1, 2]}, "last axis"),
        ((X, Y, 1), {"ridge": np.nan}, "ridge"),
        (([], [], 0), {}, "empty"),
        ((X * 1j, Y, 1), {}, "real numbers"),
        ((np.arange(5).astype("timedelta64[M]"), Y, 1), {}, "unit of time"),
        ((X, np.broadcast_to(Y, (10**10, 5)), 1), {}, "limited"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments, **options)


@pytest.mark.parametrize("x", [[0.1 + 0.2 - 0.3, 0, 1], [5, 5 + 1e-14, 6, 6]])
def test_x_that_differ_only_by_rounding_count_as_one(x):
    with pytest.raises(ValueError, match="too close together"):
        jp.solve(x, np.arange(len(x)), 2)


@pytest.mark.parametrize("options", [{}, {"ridge": 0.3}, {"sigma": 2 + X / 3, "intercept": False}])
@pytest.mark.parametrize("gap", [False, True])
def test_series_on_one_x_get_what_each_would_alone(options, gap):
    y = 1e9 * np.arange(4)[:, None] + np.random.default_rng(0).normal(size=(4, 5))
    y[3, 1] = np.nan if gap else y[3, 1]
    alone = [jp.solve(X, row, 2, **options) for row in y]
    assert_allclose(jp.solve(X, y, 2, **options), alone, 1e-12, 1e-5 * bool(options))
