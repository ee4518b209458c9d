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


def covered(fits, x, truth=0):
    lower, upper = fits.interval(x)
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("wild", [0, 0.2])
@pytest.mark.parametrize("points, degree", [(8, 1), (20, 1), (12, 2), (50, 3)])
def test_intervals_cover_with_and_without_outliers(points, degree, wild, absolute):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, points)
    y = rng.normal(size=(2000, points))
    y += 20 * rng.choice([-1, 0, 1], y.shape, p=[wild / 2, 1 - wild, wild / 2])
    fits = jp.fit(x, y, degree, sigma=1.0, absolute_sigma=absolute, robust=True)
    assert covered(fits, x) > 0.92
    assert not absolute or np.all(fits.noise_sd()[fits.ok] == 1)


@pytest.mark.parametrize("level", [0, 5, 1e9])
@pytest.mark.parametrize(
    "points, spikes",
    [
        (8, {5: 4}),
        (10, {7: 99, 9: 99}),
        (12, {0: 1e36}),
        (6, {2: 4, 3: 4}),
        (30, {0: 4, 11: -1e4, 29: 70}),
    ],
)
def test_a_few_spikes_on_flat_readings_leave_them_flat(level, points, spikes):
    y = np.full(points, float(level))
    y[list(spikes)] += list(spikes.values())
    fit = jp.fit(np.arange(points), y, 1, robust=True)
    assert_allclose(fit.coef, [level, 0], rtol=1e-14, atol=1e-6)
    assert np.all(fit.stderr > 1e-3)


def test_many_equal_blanks_do_not_flatten_the_few_standards():
    x = np.r_[np.zeros(8), 1, 2]
    assert_allclose(jp.fit(x, 2 * x, 1, robust=True).coef, [0, 2], atol=1e-12)


@pytest.mark.parametrize("sigma", [None, np.where(X == 0, 0.01, 1)])
def test_many_markers_on_a_steady_reading_are_wild(sigma):
    y = np.where(np.arange(24) % 5 == 4, -9999, 20.5)
    assert_allclose(jp.fit(X, y, 1, sigma=sigma, robust=True).coef, [20.5, 0], atol=1e-6)


def test_the_errors_of_exact_data_do_not_grow_with_an_outlier():
    mild, wild = (jp.fit(X, 2 * X + size * (X[20] == X), 1, robust=True) for size in (1e2, 1e9))
    assert_allclose(mild.stderr, wild.stderr, 1e-4)


def test_rounded_readings_keep_their_trend_beside_spikes():
    rng, x = np.random.default_rng(0), np.arange(60.0)
    y = np.round(19.7 + 0.01 * x + rng.normal(0, 0.35, (500, 60)))
    plain = jp.fit(x, y, 1)
    y[:, 17] = -9999
    fits = jp.fit(x, y, 1, robust=True)
    # One point pulled in to the edge moves a slope by about one standard error.
    assert fits.ok.all() and np.all(abs(fits.coef - plain.coef) < 3 * plain.stderr)
    assert 0.7 < np.median(fits.stderr / plain.stderr) < 1.5


@pytest.mark.parametrize("dry", [0.45, 0.6, 0.8, 0.9])
def test_rainfall_gets_a_slope_whose_interval_covers(dry):
    rng, x = np.random.default_rng(0), np.arange(120.0)
    rain = rng.exponential(5, (600, 120)).round(1) * (rng.random((600, 120)) > dry)
    fits = jp.fit(x, rain, 1, robust=True)
    assert fits.ok.all() and fits.stderr[:, 1].min() > 1e-4 and covered(fits.deriv(), 0.0) > 0.92


def test_the_scale_cannot_collapse_on_to_the_wet_days_either():
    fit = jp.fit(range(12), [0, 2.9, 1, 0, 2.5, 0, 1, 0, 0, 0, 0, 5.7], 0, robust=True)
    assert 0 < fit.coef[0] < 1 and fit.stderr[0] > 0.2


def test_ties_are_treated_alike_in_any_unit_and_on_every_route(x64):
    y = np.round(20 + np.random.default_rng(0).normal(0, 0.35, (6, 24)))
    fits = jp.fit(X, y, 1, robust=True)
    traced = jax.jit(lambda y: jp.fit(X, y, 1, robust=True))(y)
    scaled = jp.fit(X, 3.7 * y, 1, robust=True)
    for other, unit in (traced, 1), (scaled, 3.7), (jp.fit(X, y[0], 1, robust=True), 1):
        own = slice(None) if other.ok.ndim else 0
        assert_allclose(other(X) / unit, fits(X)[own], 1e-9)
        assert_allclose(other.stderr / unit, fits.stderr[own], 1e-7)


def test_an_outlier_of_high_leverage_is_followed_to_the_end():
    rng = np.random.default_rng(1)
    x = np.sort(rng.lognormal(0, 1, (8, 100)))
    y = 1 + 2 * x + 0.1 * rng.normal(size=x.shape)
    y[:, 98] = -9999
    for row, fit in enumerate(jp.fit(x, y, 3, robust=True)):
        assert_allclose(fit(x[row]), peer(x[row], y[row], 3).fittedvalues, 1e-6)


def test_a_fit_that_has_not_converged_is_not_ok():
    """statsmodels' own rounds go on moving too."""
    x = np.array([0.5, 0.7, 0.9, 0.9, 0.9, 1.0, 1.5, 2.4, 7.0])
    y = np.array([1.6, 2.3, 2.6, 3.0, 2.6, 3.2, 4.0, 99.0, 14.9])
    assert np.ptp(peer(x, y, 2).fit_history["params"][-10:], axis=0).max() > 1e-6
    with pytest.raises(ValueError, match="did not converge"):
        jp.fit(x, y, 2, robust=True)
    assert jp.fit(x, [y, 2 * x], 2, robust=True).ok.tolist() == [False, True]
