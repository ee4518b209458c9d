import jax
import numpy as np
import pytest
import statsmodels.api as sm
from exact import exact
from numpy.testing import assert_allclose
from scipy import optimize

import jaxpoly as jp

X = np.linspace(1, 9, 17)
SIGMA = 0.1 + X / 40
Y = 1 + 3 * X - 0.3 * X**2 + SIGMA * np.random.default_rng(0).normal(size=17)
DAYS = np.datetime64("2024-03-01") + (24 * X).astype("timedelta64[h]")


@pytest.mark.parametrize("powers", [[0, 1, 2], [1, 2, 3], [0, 1, 3], [2, 5], [0, 2, 4]])
def test_goodness_slopes_and_integrals_agree_with_statsmodels(powers):
    k = np.array(powers)
    peer = sm.WLS(Y, X[:, None] ** k, weights=SIGMA**-2).fit()
    fit = jp.fit(X, Y, powers, sigma=SIGMA)
    assert_allclose([fit.r_squared, fit.chi2], [peer.rsquared, peer.ssr], 1e-10)
    assert_allclose([fit.coef[k], fit.stderr[k]], [peer.params, peer.bse], 1e-10)
    assert not np.delete([fit.coef, fit.stderr], k, 1).any() and fit.dof == peer.df_resid
    assert_allclose(fit.deriv().interval(4.0), peer.t_test(k * 4.0 ** (k - 1)).conf_int()[0], 1e-10)
    area = peer.t_test((7.0 ** (k + 1) - 2.0 ** (k + 1)) / (k + 1))
    assert_allclose(fit.integ(lbnd=2).interval(7.0), area.conf_int()[0], 1e-10)
    assert "R² = " in str(fit) and "χ² = " in str(fit) and "R²" not in str(fit.deriv())


@pytest.mark.parametrize(
    "x, powers, ridge",
    [
        (1.75e9 + 60 * X, 4, 0),
        (1.75e9 + 3600 * X, [0, 1, 3], 0),
        (1.75e9 + 3600 * X, [1, 2], 0),
        (1.75e9 + 3600 * X, [0, 2, 4], 0),
        (2000 + X, 3, [0, 0, 1, 1]),
        (np.r_[X[:-1], 9999], 7, 0),
        (10 ** (X - 5), 5, 0),
        (X - 5, [1, 3, 5, 7], 0.1),
        (np.floor(X / 5), 4, 0.5),
        (-X, [0, 6], 0),
    ],
)
def test_calculus_is_exact_where_powers_cancel(x, powers, ridge):
    fit = jp.fit(x, Y, powers, sigma=SIGMA, ridge=ridge, absolute_sigma=True)
    right, at = exact(x, Y, powers, SIGMA, ridge), x[1:-1] / 2 + x[:-2] / 2
    assert_allclose(fit.coef, right.coefficients(), 1e-8)
    for m in 0, 1, 2:
        curve = fit.deriv(m)
        assert_allclose([curve(at), curve.stderr_at(at)], right.at(at, m), 1e-8)
    area = fit.integ(lbnd=x[0] - 1)
    expected = np.transpose([right.between(x[0] - 1, end) for end in at])
    assert_allclose([area(at), area.stderr_at(at)], expected, 1e-8)
    assert_allclose(area.deriv()(at), fit(at), 1e-8)


def test_derived_coefficients_are_numpys():
    fit = jp.fit(X, Y, 3)
    plain = np.polynomial.Polynomial(fit.coef)
    for m in range(6):
        assert_allclose(fit.deriv(m).coef, plain.deriv(m).coef)
    for lbnd in 0, 2.5:
        assert_allclose(fit.integ(lbnd=lbnd).coef, plain.integ(lbnd=lbnd).coef)
        assert_allclose(fit.integ(2, lbnd)(X), plain.integ(2, lbnd=lbnd)(X), atol=1e-13)
    assert_allclose(fit.deriv().cov, fit.cov[1:, 1:] * np.outer([1, 2, 3], [1, 2, 3]))
    assert fit.deriv(4).interval(1.0) == (0, 0) and "y = 0" in str(fit.deriv(4))


@pytest.mark.parametrize("own_x", [False, True])
def test_a_batch_does_what_each_of_its_fits_does(own_x):
    y = Y + np.arange(6.0).reshape(2, 3, 1) / 9
    y[0, 1, :4] = y[1, 0] = np.nan
    x = X + own_x * np.arange(3.0)[:, None]
    fits, x = jp.fit(x, y, 2, sigma=SIGMA), np.broadcast_to(x, y.shape)

    def results(fit):
        peak = fit.deriv().invert(0, kind="confidence")
        area = fit.integ(lbnd=3)
        read = fit.invert([6.0, 99], between=(1, 5))
        return [*peak, area(4.0), *fit.deriv().interval([4.0, 5]), area.stderr, *read, fit.chi2]

    together = results(fits)
    assert all(np.isnan(a[1, 0]).all() for a in together)
    for index in (0, 1), (1, 2):
        for found, alone in zip(
            together, results(jp.fit(x[index], y[index], 2, sigma=SIGMA)), strict=True
        ):
            assert_allclose(found[index], alone, 1e-9)


def test_calculus_passes_through_jit_vmap_and_grad(x64):
    def score(y, start):
        fit = jp.fit(X, y, 1)
        return fit.deriv()(2.0) + fit.integ(lbnd=start)(5.0)

    by_y, by_start = jax.jit(jax.vmap(jax.grad(score, (0, 1)), (None, 0)))(Y, np.array([2.0, 3]))
    assert_allclose(by_y[0], [score(row, 2.0) for row in np.eye(17)])
    assert_allclose(by_start, -jp.fit(X, Y, 1)([2.0, 3]))


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize("offset, degree", [(0, 1), (0, 3), (1.75e9, 2), (0, 8)])
def test_the_inverse_is_where_the_curve_and_its_band_cross(kind, offset, degree):
    x = offset + X
    fit = jp.fit(x, Y + 3 * X, degree, sigma=SIGMA)
    found = fit.invert([[12.0, 20.0]], 0.9, kind, between=(x[0], x[12]))
    for y, (place, lower, upper) in zip([12, 20], np.transpose(found)[:, 0], strict=True):
        for side, got in (None, place), (1, lower), (0, upper):

            def miss(u, y=y, side=side):
                return (fit(u) if side is None else fit.interval(u, 0.9, kind)[side]) - y

            expected = optimize.brentq(miss, x[0], x[-1], xtol=1e-14)
            assert_allclose(got - offset, expected - offset, 1e-6 if offset else 1e-11)


def test_bounds_leave_the_data_or_are_infinite():
    x = np.arange(6.0)
    weak = jp.fit(x, [0, 2, 0, 1, 3, 1], 1).invert(1.2)
    assert 0 < weak.x < 5 and (weak.lower, weak.upper) == (-np.inf, np.inf)
    fit = jp.fit(x, [0, 2, 1, 3, 5, 4], 1)
    edge = fit.invert(fit(5.0))
    assert edge.x == 5 and edge.upper > 7
    assert_allclose(fit.interval(edge.upper, kind="prediction")[0], fit(5.0))
    assert_allclose(jp.fit(x, 2 * x, 1).invert([0, 3, 10]), [[0, 1.5, 5]] * 3, atol=1e-12)
    assert_allclose(jp.fit([0, 1], [0, 2], 1).invert(1), [0.5, np.nan, np.nan])


def test_no_crossing_or_several_is_an_error_that_lists_them():
    fit = jp.fit(X, (X - 2) * (X - 2.001) * (X - 7), 3)
    with pytest.raises(ValueError, match=r"several.*\(2, 2.001, 7\)"):
        fit.invert(0)
    with pytest.raises(ValueError, match="never equals 1000"):
        fit.invert(1000)
    with pytest.raises(ValueError, match="several"):
        jp.fit(X, 0 * X, 0).invert(0)
    with pytest.raises(ValueError, match="confidence"):
        fit.deriv().invert(0)
    assert_allclose(fit.invert([0, 1000, np.nan]).x, [np.nan] * 3)
    assert_allclose(fit.invert(0, between=(5, 20)).x, 7)


def test_crossings_are_numpys_roots():
    rng = np.random.default_rng(1)
    fits = jp.fit(X, rng.normal(size=(300, 17)) + X - 5, 6)
    for coef, found in zip(fits.coef, fits.invert(0.0).x, strict=True):
        roots = np.roots(coef[::-1])
        roots = roots.real[(roots.imag == 0) & (abs(roots.real - 5) <= 4)]
        assert_allclose(found, roots[0] if len(roots) == 1 else np.nan, 1e-8)


def test_intervals_of_an_inverse_a_slope_and_a_peak_cover():
    rng, runs = np.random.default_rng(2), 4000
    fits = jp.fit(X, 3 * X - 0.3 * X**2 + 0.15 * rng.normal(size=(runs, 17)), 2)
    reading = fits.invert(4.8 + 0.15 * rng.normal(size=(runs, 1)), between=(0, 4.5))
    peak = fits.deriv().invert(0, kind="confidence")
    for truth, (lower, upper) in (2, reading[1:]), (1.2, fits.deriv().interval(3.0)), (5, peak[1:]):
        assert 0.93 < np.mean((lower < truth) & (truth < upper)) < 0.97


def test_a_fit_on_dates_has_slopes_per_day_and_gives_dates():
    fit, plain = jp.fit(DAYS, Y, 2), jp.fit(X - 1, Y, 2)
    assert_allclose(fit.deriv().interval(DAYS), plain.deriv().interval(X - 1))
    assert_allclose(fit.integ(lbnd=DAYS[2])(DAYS), plain.integ(lbnd=X[2] - 1)(X - 1), atol=1e-12)
    found = np.array(fit.invert(6, between=DAYS[[0, 8]]))
    assert_allclose((found - fit.epoch) / np.timedelta64(1, "D"), plain.invert(6, between=(0, 4)))
    assert "days since 2024-03-02" in str(fit)


def test_three_thermistor_readings_give_the_steinhart_hart_constants():
    constants, log_r = [1.129148e-3, 2.34125e-4, 0, 8.76741e-8], np.log([32650, 10000, 1752.0])
    assert_allclose(jp.solve(log_r, jp.predict(constants, log_r), [0, 1, 3]), constants, 1e-11)
    assert_allclose(jp.fit(log_r, jp.predict(constants, log_r), [3, 0, 1]).coef, constants, 1e-11)


def test_a_free_constant_follows_an_offset_under_a_ridge():
    free = [0, 5, 5]
    assert_allclose(
        jp.solve(X, Y + 1e6, 2, ridge=free) - [1e6, 0, 0], exact(X, Y, 2, None, free).coefficients()
    )
    slope = jp.grad_step(jp.solve(X, Y, 2, ridge=free), X, Y, 1e-3, ridge=free)
    assert_allclose(slope, jp.solve(X, Y, 2, ridge=free))


@pytest.mark.parametrize(
    "powers, options, message",
    [
        ([], {}, "one or more"),
        ([1, 1], {}, "different"),
        ([0, 2], {"intercept": False}, "intercept"),
        ([0.5], {}, "whole number"),
        ([0, 1, 3], {"ridge": [0, 1, 1]}, "each of the 4"),
        (2, {"ridge": [0, -1, 1]}, "0 or more"),
        ([0, 2, 4], {}, "singular"),
        (4, {"ridge": [1, 1, 1, 1, 0.0]}, None),
    ],
)
def test_powers_and_ridges_that_make_no_sense_are_refused(powers, options, message):
    x, y = [-2, -1, 1, 2], [1, 2, 3, 4]
    if message is None:
        assert_allclose(
            jp.solve(x, y, powers, **options), exact(x, y, powers, **options).coefficients()
        )
        return
    with pytest.raises(ValueError, match=message):
        jp.solve(x, y, powers, **options)


@pytest.mark.parametrize(
    "x, powers, ridge",
    [(np.r_[X / 9, 6000], 8, 90), (np.floor(X / 4) + 1e-6 * np.sin(9 * X), [0, 3], 0)],
)
def test_a_slope_is_right_where_the_nodes_of_the_fit_repeat_or_crowd(x, powers, ridge):
    y, at = np.cos(np.arange(len(x))), np.array([0.2, 0.5, 0.9])
    slope = jp.fit(x, y, powers, ridge=ridge).deriv()
    assert_allclose(slope(at), exact(x, y, powers, ridge=ridge).at(at, 1)[0], 1e-10)
