"""Fits under JAX's transformations, dtypes and settings."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit, finite_differences

import jaxpoly as jp

X = np.array([-3.0, -1, 0, 1, 3])
Y = np.array([1.0, 3, 2.5, 2, 5])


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


def test_many_lengths_and_ridges_share_one_compilation(compilations):
    for points in range(30, 130):
        jp.solve(np.arange(points), np.ones(points), 6, ridge=points)
    assert len(compilations) <= 1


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
