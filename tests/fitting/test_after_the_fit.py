"""Integrals, inverses and equations, where x is far from 0 or uneven and the degree is high."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxpoly as jp

SECONDS = np.arange(11.0)
UNEVEN = {
    "decades": np.geomspace(1, 1e4, 14),
    "isolated": np.r_[np.linspace(0.05, 0.9, 13), 1e4],
    "clusters": np.r_[np.linspace(0, 1, 7), np.linspace(1000, 1001, 7)],
}


@pytest.mark.parametrize("start", [0, 50, 2000, 1e5, 1.7e9, -1.7e9])
def test_an_integral_is_right_or_names_its_lower_bound(start):
    x = start + SECONDS
    fit = jp.fit(x, 3 * SECONDS**2, 2)
    assert_allclose(fit.integ(lbnd=start)(x[-1]), 1000)
    if abs(start) <= 2000:
        assert_allclose(np.diff(fit.integ()(x[[0, -1]])), 1000, 1e-6)
    else:
        with pytest.raises(ValueError, match="lbnd"):
            fit.integ()


def test_a_lost_integral_is_nan_in_a_batch_and_under_jit(x64):
    x, y = np.array([SECONDS, 1.7e9 + SECONDS]), 3 * SECONDS**2
    for area in jp.fit(x, y, 2).integ(), jax.jit(lambda x: jp.fit(x, y, 2).integ())(x):
        assert area.ok.tolist() == [True, False]
        assert_allclose(area(x[:, -1:]), [[1000], [np.nan]])


@pytest.mark.parametrize("x", UNEVEN.values(), ids=UNEVEN)
@pytest.mark.parametrize("degree", [2, 5, 8])
@pytest.mark.parametrize("kind, sigma", [("confidence", None), ("prediction", 1 + np.arange(14))])
def test_an_inverse_is_on_the_curve_and_its_bounds_are_the_nearest(x, degree, kind, sigma):
    rng, read = np.random.default_rng(0), 0
    beyond = np.geomspace(1e-3, 1e6, 300)
    grid = np.r_[x[0] - beyond, np.interp(np.arange(0, 13, 0.005), range(14), x), x[-1] + beyond]
    for y in np.arange(14) / 14 + 0.03 * rng.normal(size=(4, 14)):
        fit = jp.fit(x, y, degree, sigma=sigma)
        levels = fit(np.linspace(x[0], x[6], 27)[1:-1])
        low, high = fit.interval(grid, kind=kind)
        for level, u, *bounds in zip(
            levels, *fit.invert(levels, 0.95, kind, x[[0, 6]]), strict=True
        ):
            if np.isnan(u):
                continue
            read += 1
            assert_allclose(fit(u), level, 1e-9)
            excluded = (level < low - 1e-9) | (level > high + 1e-9)
            assert not (excluded & (bounds[0] < grid) & (grid < bounds[1])).any()
            for bound in np.extract(np.isfinite(bounds), bounds):
                below, above = fit.interval(bound + np.array([-1e-8, 0, 1e-8]), kind=kind)
                assert not np.all((below < level) & (level < above))
    assert read > 20


def test_no_crossing_hides_beside_a_vast_swing():
    x, roots = UNEVEN["isolated"], [0.2, 0.5, 0.8]
    y = np.r_[np.polyval(np.poly(roots), x[:-1]), 1]
    with pytest.raises(ValueError, match="several") as refusal:
        jp.fit(x, y, 9).invert(0)
    listed = np.array(str(refusal.value).split("(")[1].split(")")[0].split(","), float)
    assert_allclose(listed[(listed > 0.05) & (listed < 0.9)], roots, 1e-6)


@pytest.mark.parametrize("x", [np.linspace(-1, 1, 300), np.repeat(UNEVEN["clusters"], 20)])
def test_to_numpy_and_the_equation_follow_the_curve_or_say_that_they_cannot(x):
    y, refused = np.random.default_rng(0).normal(size=len(x)), []
    for degree in 2, 4, 9, 13, *((40, 60) if x[0] else ()):
        fit = jp.fit(x, y, degree)
        try:
            assert_allclose(fit.to_numpy()(x), fit(x), atol=1e-7)
        except ValueError as error:
            assert f"degree {degree}" in str(error)
            refused.append(degree)
    assert 2 not in refused and degree in refused and "no equation" in str(fit)
