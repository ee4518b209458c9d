import jax
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import jaxpoly as jp

X = np.linspace(0, 10, 24)


def spoiled(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = 1 + 2 * X + 0.3 * rng.normal(size=(rows, 24))
    return y + 20 * (rng.random(y.shape) < 0.1)


def peer(x, y, degree, sigma=1.0):
    keep = ~np.isnan(y)
    design = np.vander(x, degree + 1, increasing=True) / np.reshape(sigma, (-1, 1))
    return sm.RLM((y / sigma)[keep], design[keep]).fit(tol=1e-13, maxiter=2000, conv="coefs")


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_huber_fits_agree_with_statsmodels_alone_and_in_a_batch(degree):
    y, sigma = spoiled(12), 1 + X / 5
    y[::2, 3:8] = y[5] = np.nan
    fits = jp.fit(X, y, degree, sigma=sigma, robust=True)
    assert np.flatnonzero(~fits.ok).tolist() == [5]
    for row in np.flatnonzero(fits.ok):
        right, alone = (
            peer(X, y[row], degree, sigma),
            jp.fit(X, y[row], degree, sigma=sigma, robust=True),
        )
        for fit in fits[row], alone:
            assert_allclose([fit.coef, fit.stderr], [right.params, right.bse], 1e-7)
            assert_allclose(fit.chi2, np.sum(right.resid**2), 1e-7)


@pytest.mark.parametrize("place", [0, 11, 23])
@pytest.mark.parametrize("size", [1e3, 1e30])
def test_how_wild_an_outlier_is_makes_no_difference(place, size):
    y = 1 + 2 * X + 0.1 * np.sin(9 * X)
    wild, mild = y + size * (X[place] == X), y + 50 * (X[place] == X)
    fit = jp.fit(1.75e9 + X, wild, 1, robust=True)
    assert_allclose(fit(1.75e9 + X), peer(X, mild, 1).fittedvalues, 1e-6)


def test_one_bad_point_among_exact_ones_is_ignored():
    assert_allclose(jp.fit(X, 1 + 2 * X + 9 * (X == 0), 1, robust=True).coef, [1, 2])


def test_a_robust_fit_is_traced_and_differentiated(x64):
    y = spoiled(2)

    def slope(y):
        return jp.fit(X, y, 1, robust=True).coef[1]

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(slope)))(y)
    assert_allclose(values, [slope(row) for row in y])
    nudged = [(slope(y[0] + step) - slope(y[0] - step)) / 2e-4 for step in 1e-4 * np.eye(24)]
    assert_allclose(slopes[0], nudged, atol=1e-6)
