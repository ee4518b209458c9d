"""Each of `jp.learners` on one dataset, against an answer found another way."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

import jaxpoly as jp
from jaxpoly.learners import descent, gaussians, legendre, linear, neighbours, polynomial

rng = np.random.default_rng(0)
X, Y, NEW = rng.uniform(-1, 1, 15), rng.normal(size=15), np.linspace(-1, 1, 9)


def least_norm(features, y, new, ridge=0):
    """In 80 digits, from the smaller system of normal equations."""
    with mpmath.workdps(80):
        a, b = mpmath.matrix(features.tolist()), mpmath.matrix(y.tolist())
        if a.rows < a.cols:
            coef = a.T * mpmath.lu_solve(a * a.T + ridge * mpmath.eye(a.rows), b)
        else:
            coef = mpmath.lu_solve(a.T * a + ridge * mpmath.eye(a.cols), a.T * b)
        return np.array((mpmath.matrix(new.tolist()) * coef).tolist(), float).ravel()


@pytest.mark.parametrize("ridge, intercept", [(0, True), (0.5, True), (0, False)])
def test_polynomial_is_least_squares(ridge, intercept):
    powers = (x[:, None] ** np.arange(1 - intercept, 4) for x in (X, NEW))
    found = polynomial(3, ridge=ridge, intercept=intercept)(None, X, Y, NEW)
    assert_allclose(found, least_norm(next(powers), Y, next(powers), ridge), atol=1e-12)


@pytest.mark.parametrize("degree, origin", [(8, 2000), (32, 0)])
@pytest.mark.real_compiler
def test_polynomial_keeps_its_digits_far_from_zero_and_at_a_high_degree(degree, origin):
    x = np.cos(np.linspace(0, np.pi, 60))
    y = np.sign(x - 0.3)
    expected = np.polynomial.Legendre.fit(x, y, degree)(NEW)
    assert_allclose(polynomial(degree)(None, x + origin, y, NEW + origin), expected, atol=1e-8)


@pytest.mark.parametrize("steps, lr", [(0, 0.01), (1, 0.01), (37, None), (1000, 0.05)])
def test_descent_reaches_what_descend_does(steps, lr):
    expected = jp.predict(jp.descend(np.zeros(6), X, Y, steps, lr=lr).coef, NEW)
    assert_allclose(descent(5, steps, lr=lr)(None, X, Y, NEW), expected, atol=1e-12)


@pytest.mark.parametrize("shape, k", [((15,), 4), ((15,), 15), ((200,), 9), ((40, 3), 5)])
def test_neighbours_agree_with_scikit_learn(shape, k):
    rng = np.random.default_rng(1)
    x, y, new = rng.normal(size=shape), rng.normal(size=shape[0]), 2 * rng.normal(size=shape)
    twin = KNeighborsRegressor(k).fit(x.reshape(len(y), -1), y)
    assert_allclose(neighbours(k)(None, x, y, new), twin.predict(new.reshape(len(y), -1)))


@pytest.mark.parametrize("degree, ridge", [(5, 0), (14, 0), (14, 1e-9), (16, 0), (40, 0.1)])
@pytest.mark.real_compiler
def test_linear_is_accurate_on_both_sides_of_the_peak_and_on_it(degree, ridge, x64):
    features, rng = legendre(degree), np.random.default_rng(2)
    x, y = rng.uniform(-1, 1, (8, 15)), rng.normal(size=(8, 15))
    learner = jax.jit(jax.vmap(linear(features, ridge=ridge), (None, 0, 0, None)))
    for one_x, one_y, found in zip(x, y, learner(None, x, y, NEW), strict=True):
        expected = least_norm(features(one_x), one_y, features(NEW), ridge)
        allowed = max(1e-14 * np.linalg.cond(features(one_x)), 1e-7)
        assert_allclose(found, expected, atol=allowed * np.abs(expected).max())


def test_linear_takes_the_least_norm_when_points_repeat():
    x, features = np.repeat(X[:5], 3), legendre(7)
    expected = features(NEW) @ np.linalg.pinv(features(x), 1e-12) @ Y
    assert_allclose(linear(features)(None, x, Y, NEW), expected, atol=1e-9)


@pytest.mark.parametrize("ridge", [0, 1e-3])
@pytest.mark.parametrize("powers, points", [(range(6), 4), (range(9), 6), ([0, 1, 2, 3, 3], 15)])
def test_linear_drops_none_of_many_or_dependent_features_for_its_scale(powers, points, ridge):
    def features(x):
        return (5000 * (x[:, None] + 1)) ** np.array(powers)

    x, y = X[:points], Y[:points]
    expected = least_norm(features(x), y, features(NEW), ridge or 1e-30)
    found = linear(features, ridge=ridge)(None, x, y, NEW)
    assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())


def test_linear_drops_no_feature_for_its_scale():
    x, new = 500 * (X + 1), 500 * (NEW + 1)
    found = linear(lambda x: jp.features(x, 7))(None, x, Y, new)
    assert_allclose(found, np.polynomial.Polynomial.fit(x, Y, 7)(new), rtol=1e-7)


def test_features_follow_their_formulas_in_numpy_and_in_jax():
    x = np.array([0.0, 1, 3, 4])
    t, bumps = x / 2 - 1, np.exp(-((x[:, None] - [1, 2]) ** 2) / 0.5)
    for features, expected in (
        (legendre(3, (0, 4)), np.c_[t**0, t, (3 * t**2 - 1) / 2, (5 * t**3 - 3 * t) / 2]),
        (gaussians([1, 2], 0.5), np.c_[x**0, bumps]),
    ):
        assert_allclose(features(x), expected, atol=1e-15)
        assert_allclose(jax.jit(features.__call__)(jnp.asarray(x)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "learner", [polynomial(2), descent(2, 5), neighbours(3), linear(legendre(2), ridge=0.1)]
)
def test_a_learner_is_a_pure_jax_function(learner):
    x, y, new = map(jnp.asarray, (X, Y, NEW))
    value, slope = jax.jit(jax.value_and_grad(lambda y: learner(None, x, y, new).sum()))(y)
    assert value.dtype == jnp.float32
    assert_allclose(value, slope @ y, rtol=1e-4)  # each is linear in y


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: polynomial(-1), "degree"),
        (lambda: polynomial(2, ridge=-1), "ridge"),
        (lambda: descent(2, 1.5), "steps"),
        (lambda: neighbours(0), "k must"),
        (lambda: neighbours(16)(None, X, Y, NEW), "no 16 neighbours among 15"),
        (lambda: neighbours(1)(None, X, Y[1:], NEW), "a y for each x"),
        (lambda: linear(3), "function of x"),
        (lambda: linear(lambda x: x)(None, X, Y, NEW), "a row of real numbers"),
        (lambda: legendre(2, (1, 0)), "low to high"),
        (lambda: gaussians([0], 0), "width"),
        (lambda: gaussians([], 1), "centres"),
    ],
)
def test_a_bad_learner_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
