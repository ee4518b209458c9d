import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.polynomial import polynomial as P
from numpy.testing import assert_allclose

import jaxpoly as jp

X = np.linspace(-3, 3, 50)
Y = X**3 + 2 * X**2 - 4 * X - 1
START = [2, 1, -1, 1]


@pytest.mark.parametrize("degree", [0, 1, 2, 5])
@pytest.mark.parametrize("shape", [(), (4,), (2, 3)])
def test_features_and_predict_match_numpy(degree, shape):
    rng = np.random.default_rng(0)
    x, coef = rng.normal(size=shape), rng.normal(size=degree + 1)
    assert_allclose(jp.features(x, degree), x[..., None] ** np.arange(degree + 1))
    assert_allclose(jp.predict(coef, x), P.polyval(x, coef), strict=True)
    assert_allclose(jax.jit(jp.predict)(coef, x), P.polyval(x, coef), atol=1e-5)


def test_predict_takes_a_batch_of_coefficients():
    coef = np.arange(6.0).reshape(2, 3)
    assert_allclose(jp.predict(coef, X), P.polyval(X, coef.T))


@pytest.mark.parametrize("xp", [np, jnp])
def test_powers_of_integers_never_wrap(xp):
    x = xp.array([100_000], "int32")
    assert_allclose(jp.features(x, 4)[0, 4], 1e20, rtol=1e-6)
    assert_allclose(jp.predict(xp.array([0, 0, 1]), x), 1e10, rtol=1e-6)


def test_features_have_a_gradient_at_zero():
    assert jax.jacobian(jp.features)(0.0, 3).tolist() == [0, 1, 0, 0]


def test_loss_and_step_follow_their_equations_and_skip_gaps():
    sigma, coef = 1 + X**2, np.array(START, float)
    design, scaled = P.polyvander(X, 3) / sigma[:, None], Y / sigma
    residual = scaled - design @ coef
    x, y, sigma = np.r_[X, np.nan, 1, 2], np.r_[Y, 1, np.nan, 7], np.r_[sigma, 1, 1, np.inf]
    assert_allclose(
        jp.loss(coef, x, y, sigma=sigma, ridge=0.3), (residual @ residual + 0.3 * coef @ coef) / 2
    )
    assert_allclose(
        jp.grad_step(coef, x, y, 0.01, sigma=sigma, ridge=0.3),
        coef - 0.01 * (0.3 * coef - design.T @ residual),
    )
    assert np.isfinite(jax.grad(jp.loss, (0, 1, 2))(coef, x, y, sigma=sigma)[1]).all()


def test_descent_reproduces_the_textbook_run():
    run = jp.descend(START, X, Y, 400, lr=2e-4)
    assert run.path.shape == (401, 4) and run.path[0].tolist() == START
    assert_allclose(run.losses[[0, -1]], [4717.945286402774, 10.146314044834655], rtol=1e-12)
    expected = [-0.3879408364053621, -3.3069162356106405, 1.8883030676876649, 0.8958715401508472]
    assert_allclose(run.coef, expected, rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"sigma": 1 + X**2, "ridge": 2.0}])
def test_descent_at_its_own_rate_reaches_the_solution(options):
    run = jp.descend(START, X, Y, 20_000, **options)
    assert_allclose(run.coef, jp.solve(X, Y, 3, **options), atol=1e-10)
    assert (np.diff(run.losses) <= 1e-12).all()


@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize("lr", [3.4e-4, 1.0])
def test_a_diverging_descent_names_the_largest_stable_rate(xp, lr):
    with pytest.raises(ValueError, match="diverges.*0.00033369"):
        jp.descend(START, xp.asarray(X), Y, 400, lr=lr)


def test_descent_passes_through_jit_vmap_and_grad(x64):
    def last_loss(lr):
        return jp.descend(START, X, Y, 10, lr=lr).losses[-1]

    slopes = jax.jit(jax.vmap(jax.grad(last_loss)))(jnp.array([1e-4, 2e-4]))
    expected = [(last_loss(lr + 1e-9) - last_loss(lr - 1e-9)) / 2e-9 for lr in (1e-4, 2e-4)]
    assert_allclose(slopes, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: jp.loss(START, X, Y[:, None]), "last axis"),
        (lambda: jp.descend(START, X, Y[:, None], 3), "last axis"),
        (lambda: jp.features(X, -1), "degree must be 0 or more"),
        (lambda: jp.features(X, 1.5), "whole number"),
        (lambda: jp.loss(START, X, Y, sigma=0), "sigma must be positive"),
        (lambda: jp.loss(START, X, Y, ridge=-1), "ridge"),
        (lambda: jp.descend(START, X, Y, 10**9), "limited"),
        (lambda: jp.grad_step(START, X, Y, np.nan), "lr"),
        (lambda: jp.predict([], X), "at least one"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_step_on_jax_arrays_goes_down_the_gradient_of_the_loss(x64):
    coef, options = jnp.array(START, float), {"sigma": 1 + X**2, "ridge": 0.3}
    stepped = jp.grad_step(coef, X, Y, 0.01, **options)
    assert_allclose(stepped, coef - 0.01 * jax.grad(jp.loss)(coef, X, Y, **options), 1e-14)
    assert_allclose(stepped, jp.grad_step(START, X, Y, 0.01, **options), 1e-13)
