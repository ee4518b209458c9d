import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact import exact
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose
from oracles import exact_fit, finite_differences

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


@pytest.mark.parametrize("ridge", [1e-14, 1e-8, 1e-3, 1e3])
@pytest.mark.real_compiler
def test_a_ridge_determines_degree_ten_on_ten_points(ridge):
    rng = np.random.default_rng(1)
    x, y = 10 * rng.random(10), rng.normal(size=10)
    expected = exact_fit(x, y, 10, ridge=ridge)[0]
    assert_allclose(jp.solve(x, y, 10, ridge=ridge), expected, atol=1e-9 * np.abs(expected).max())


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


@pytest.mark.parametrize("degree", [2, 7])
def test_gradients_agree_with_finite_differences_on_symmetric_x_through_zero(x64, degree):
    x = np.linspace(-2, 2, 9)
    arguments = [x, np.cos(3 * x) + x, 1 + x**2, 0.3]

    def score(x, y, sigma, ridge):
        fit = jp.fit(x, y, degree, sigma=sigma, ridge=ridge)
        return jp.solve(x, y, degree, sigma=sigma).sum() + fit(0.7) + fit.stderr.sum()

    for i, slope in enumerate(jax.jit(jax.grad(score, range(4)))(*arguments)):
        expected = finite_differences(
            lambda value, i=i: score(*arguments[:i], value, *arguments[i + 1 :]), arguments[i]
        )
        assert_allclose(slope, expected, rtol=1e-5, atol=1e-7)


def test_the_ridge_has_a_gradient_at_zero(x64):
    slope = jax.jacobian(lambda ridge: jp.solve(X, Y, 2, ridge=ridge))(0.0)
    design = np.vander(X, 3, increasing=True)
    assert_allclose(slope, -np.linalg.solve(design.T @ design, jp.solve(X, Y, 2)), rtol=1e-12)


def test_transformations_nest_in_any_order(x64):
    def slope(x, y):
        return jp.solve(x, y, 1)[1]

    ys = jnp.stack([Y, 2 * Y])
    expected = np.broadcast_to(X / (X @ X), (2, 5))
    batched = jax.vmap(jax.jit(slope), (None, 0))
    assert_allclose(jax.vmap(jax.grad(slope, 1), (None, 0))(X, ys), expected, atol=1e-15)
    assert_allclose(jax.grad(lambda y: batched(X, y).sum())(ys), expected, atol=1e-15)
    assert_allclose(jax.vmap(batched, (0, None))(jnp.stack([X, 2 * X]), ys)[1, 1], X @ Y / (X @ X))
    assert_allclose(jax.hessian(lambda y: slope(X, y) ** 2)(Y), 2 * np.outer(*expected), atol=1e-15)


def test_a_batch_large_enough_to_go_in_pieces_nests_and_differentiates(x64):
    x, y = np.random.default_rng(5).normal(size=(2, 2, 1000, 12))
    y[1, 500, 0] = np.nan
    line = jax.vmap(jax.vmap(lambda x, y: jp.solve(x, y, 1)))
    assert_allclose(line(x, y), jp.solve(x, y, 1), atol=1e-12)
    centred = x[0] - x[0].mean(1, keepdims=True)
    slopes = jax.grad(lambda y: jax.jit(line)(x, y)[..., 1].sum())(y)
    assert_allclose(slopes[0], centred / (centred**2).sum(1, keepdims=True), atol=1e-12)


def test_dead_series_harm_no_gradient(x64):
    x = jnp.array([X, X, X, 0 * X, X])
    y = jnp.array([Y, Y * np.nan, Y + np.inf, Y, Y])
    sigma = jnp.ones((5, 5)).at[4, 0].set(0)

    def score(shift, rows):
        fit = jp.fit(x[rows] + shift, y[rows] + shift * X[None], 2, sigma=sigma[rows] + shift)
        return sum(map(jnp.nansum, (fit.coef, fit(shift), fit.stderr, fit.residual_sd)))

    assert jp.fit(x, y, 2, sigma=sigma).ok.tolist() == [True, False, False, False, False]
    slope = jax.jit(jax.grad(score))
    assert_allclose(slope(0.0, np.arange(5)), slope(0.0, np.zeros(5, int)) / 5)


def test_numpy_is_float64_and_jax_keeps_its_dtype():
    assert isinstance(coef := jp.solve(X.astype("float32"), list(Y), 1), np.ndarray)
    assert coef.dtype == np.float64 and coef.flags.writeable and not jax.config.jax_enable_x64
    assert jp.solve(jnp.asarray(X), Y, 1).dtype == jnp.float32
    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        assert jp.solve(jnp.asarray(X, "float32"), Y, 1, ridge=0.1).dtype == jnp.float32
        assert jp.solve(jnp.arange(5), Y, 1).dtype == jnp.float64


def test_numpy_arguments_stay_float64_inside_a_transformation():
    seen = []

    def scaled(factor):
        seen.append(jp.solve(X + 1e9, Y, 1))
        return factor * seen[-1][1]

    jax.vmap(jax.jit(scaled))(jnp.ones(2))
    assert_allclose(seen[0], exact_fit(X + 1e9, Y, 1)[0], rtol=1e-14)


def test_numpy_arguments_ignore_the_callers_jax_contexts():
    with jax.set_mesh(jax.sharding.Mesh(jax.devices(), ("all",))), jax.disable_jit():
        assert_allclose(jp.solve(np.arange(20), np.ones(20), 13)[0], 1)


@pytest.mark.real_compiler
def test_timestamps_survive_float32_and_int64():
    seconds, expected = 1_750_000_000 + 7 * X.astype("int32"), jp.fit(X, Y, 3)(X)
    assert_allclose(
        jax.jit(lambda y: jp.fit(seconds + 0.5, y, 3)(seconds + 0.5))(Y), expected, 1e-5
    )
    assert_allclose(jax.jit(lambda x: jp.fit(x, Y, 3)(x))(seconds), expected, 1e-5)
    assert_allclose(jax.jit(lambda fit: fit(seconds))(jp.fit(seconds, Y, 3)), expected, 1e-5)
    nanoseconds = 1_750_000_000_000_000_000 + 7 * X.astype("int64")
    assert_allclose(jp.fit(nanoseconds, Y, 3)(nanoseconds), expected, 1e-13)


def test_masked_points_are_missing():
    assert_allclose(jp.solve(X, np.ma.masked_greater(Y, 4), 1), np.polyfit(X[:4], Y[:4], 1)[::-1])


def test_many_lengths_and_ridges_share_one_compilation(compilations):
    for points in range(30, 130):
        jp.solve(np.arange(points), np.ones(points), 6, ridge=points)
    assert len(compilations) <= 1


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


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_fitter_lowers_for_accelerators(platform):
    def everything(x, y):
        fit = jp.fit(x[0], y[0], 12, ridge=0.1)
        descent = jp.descend(jnp.zeros(3), x[0], y[0], 5)
        return jp.solve(x, y, 3), fit(x), fit.cov, jp.cross_validate(x, y, 3), descent

    data = jax.ShapeDtypeStruct((4, 30), "float32")
    text = jax.export.export(jax.jit(everything), platforms=[platform])(data, data).mlir_module()
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


def test_a_ridge_determines_a_cubic_through_one_point():
    coef, curve = exact_fit([2.0], [3.0], 3, ridge=0.1, at=X)
    fit = jp.fit([2.0], [3.0], 3, ridge=0.1)
    assert_allclose(np.r_[fit.coef, fit(X)], np.r_[coef, curve])


@pytest.mark.parametrize("x", [[0.1 + 0.2 - 0.3, 0, 1], [5, 5 + 1e-14, 6, 6]])
def test_x_that_differ_only_by_rounding_count_as_one(x):
    with pytest.raises(ValueError, match="too close together"):
        jp.solve(x, np.arange(len(x)), 2)


@pytest.mark.parametrize("powers", [[0, 2, 4, 6], [3, 6, 7, 8], [0, 1, 20], [0, 40]])
@pytest.mark.parametrize("x", [np.r_[np.linspace(0, 1, 11), 1e4], 1.7e9 + 60 * np.arange(12.0)])
def test_chosen_powers_keep_13_digits_on_isolated_x_and_timestamps(x, powers):
    y = np.random.default_rng(0).normal(size=12)
    assert_allclose(jp.fit(x, y, powers)(x), exact(x, y, powers).at(x)[0], rtol=0, atol=1e-13)


def test_a_slight_ridge_costs_a_large_y_no_digits():
    sigma, y = 1 + X**2 / 7, 1e9 + Y
    right = exact(X, y, 2, sigma, 1e-9).coefficients()
    assert_allclose(jp.solve(X, y, 2, sigma=sigma, ridge=1e-9), right, 1e-12)


@pytest.mark.parametrize("options", [{}, {"ridge": 0.3}, {"sigma": 2 + X / 3, "intercept": False}])
@pytest.mark.parametrize("gap", [False, True])
def test_series_on_one_x_get_what_each_would_alone(options, gap):
    y = 1e9 * np.arange(4)[:, None] + np.random.default_rng(0).normal(size=(4, 5))
    y[3, 1] = np.nan if gap else y[3, 1]
    alone = [jp.solve(X, row, 2, **options) for row in y]
    assert_allclose(jp.solve(X, y, 2, **options), alone, 1e-12, 1e-5 * bool(options))


def test_a_ridge_on_another_power_does_not_make_rounding_count_as_data():
    with pytest.raises(ValueError, match="too close together|more of the coefficients"):
        jp.solve([0.3, 0.1 + 0.2, 1], [1, 2, 3], 3, ridge=[0, 0, 0, 1])
    with pytest.raises(ValueError, match="too close together"):
        jp.solve([1, 1 + 1e-13, 2], [1, 2, 3], [1, 2, 3], ridge=[1, 0, 0, 0])
