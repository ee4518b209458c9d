import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit

import jaxpoly as jp

X = np.random.default_rng(0).uniform(1, 5, 12)
Y = X**2 + 0.3 * np.random.default_rng(1).normal(size=12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0.0, 0.5])
def test_errors_equal_those_of_refitting_without_each_point(ridge, intercept):
    sigma = 1 + X / 3

    def left_out(i, degree):
        if not degree + intercept:
            return Y[i] / sigma[i]
        x, y, s = (np.delete(a, i) for a in (X, Y, sigma))
        return (Y[i] - exact_fit(x, y, degree, s, ridge, intercept, at=[X[i]])[1][0]) / sigma[i]

    errors = np.array([[left_out(i, degree) for i in range(12)] for degree in range(7)]) ** 2
    mse, mse_se = errors.mean(1), errors.std(1, ddof=1) / 12**0.5
    x, y, s = np.r_[X, 2], np.r_[Y, np.nan], np.r_[sigma, 1]
    result = jp.cross_validate(x, y, 6, sigma=s, ridge=ridge, intercept=intercept)
    assert_allclose([result.mse, result.mse_se], [mse, mse_se], rtol=1e-8)
    assert result.best == np.argmax(mse <= mse.min() + mse_se[mse.argmin()])


def test_degrees_that_cannot_be_validated_are_infinite():
    result = jp.cross_validate([0, 0, 1, 1, 2], [0, 1, 2, 3, 4], 6)
    assert np.isfinite(result.mse).tolist() == [True, True] + [False] * 5


@pytest.mark.parametrize("degree", range(5))
def test_exact_data_choose_their_own_degree(degree):
    assert jp.cross_validate(X, (X - 2) ** degree, 6).best == degree


def test_a_batch_chooses_for_each_series():
    ys = np.array([Y, 2 * X, Y * np.nan])
    assert jp.cross_validate(X, ys, 4).best.tolist() == [2, 1, -1]
    assert jax.vmap(lambda y: jp.cross_validate(X, y, 4).best)(ys).tolist() == [2, 1, -1]


def test_one_point_cannot_be_validated():
    with pytest.raises(ValueError, match="needs 2 usable points"):
        jp.cross_validate([1, 2], [1, np.nan], 1)


@pytest.mark.parametrize("points, degree, t", [(200, 1, 5), (3000, 1, 8), (1000, 3, 7)])
def test_a_clear_term_in_much_noise_is_found(points, degree, t):
    x = np.linspace(-1, 1, points)
    term = np.polynomial.Legendre.basis(degree)(x)
    y = t * term / np.linalg.norm(term) + np.random.default_rng(0).normal(size=(100, points))
    assert np.mean([jp.cross_validate(x, row, 8).best == degree for row in y]) >= 0.9


@pytest.mark.parametrize("shared, curvature, degree", [(0.14, 0, 1), (0, 0.01, 2)])
def test_replicates_raise_the_degree_only_if_their_errors_are_their_own(shared, curvature, degree):
    rng, x = np.random.default_rng(0), np.tile(np.arange(8.0), 3)
    y = x + curvature * x**2 + shared * np.tile(rng.normal(size=(400, 8)), 3)
    y += 0.02 * rng.normal(size=y.shape)
    y[::3, 5] = np.nan
    best = jp.cross_validate(x, y, 6).best
    assert np.mean(best == degree) >= 0.75
    assert best[:20].tolist() == [jp.cross_validate(x, row, 6).best for row in y[:20]]
    assert (jp.cross_validate(x, y + 1e9, 6).best == best).all()


@pytest.mark.real_compiler
def test_neither_an_offset_nor_float32_changes_the_degree():
    x = np.linspace(0, 1, 12, dtype="f4")
    ys = np.array([[0], [101325]], "f4") + (x + 0.1 * np.sin(997 * x))
    assert jp.cross_validate(x, ys, 4).best.tolist() == [1, 1]
    assert jax.vmap(lambda y: jp.cross_validate(x, y, 4).best)(ys).tolist() == [1, 1]


@pytest.mark.parametrize("kind", ["plain", "gaps", "levels", "options"])
def test_a_long_series_is_validated_as_a_short_one_is(kind):
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=20_000) if kind == "levels" else np.r_[rng.random(19_999), 50]
    y = (
        1e6
        + x**2
        + np.where(rng.random(20_000) < 0.3 * (kind == "gaps"), np.nan, rng.normal(size=20_000))
    )
    options = {"sigma": 1 + x, "ridge": 0.1, "intercept": False} if kind == "options" else {}
    long, whole = jp.cross_validate(x, y, 4, **options), jp.cross_validate(x, y[None], 4, **options)
    assert_allclose(long.mse[:3], whole.mse[0, :3], 1e-6)
    assert_allclose(long.mse_se[:3], whole.mse_se[0, :3], 1e-6)
    assert long.best == whole.best[0] and (np.isinf(long.mse) == np.isinf(whole.mse)).all()
