"""Which way each shape goes, and that every way gives the exact answer."""

import itertools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact import exact
from numpy.testing import assert_allclose, assert_array_less

import jaxpoly as jp
from jaxpoly._runtime import batch, compiling

pytestmark = pytest.mark.real_compiler

POINTS, DEGREE = 16, 4


def test_small_numpy_work_compiles_nothing(compilations):
    x, y = np.random.default_rng(0).random((2, 3000))
    for degree in range(10):
        fit = jp.fit(x, y, degree, sigma=1 + x, robust=degree == 2)
        str(fit), fit(x), fit.interval(x, kind="prediction"), fit.cov, fit.deriv(), fit.integ()
    jp.cross_validate(x, y, 9), jp.grad_step([0, 0], x, y, 0.1), jp.descend([0, 0], x, y, 50)
    assert not compilations


def test_a_large_batch_is_compiled_only_once_it_has_been_repeated(compilations):
    x, y = np.random.default_rng(0).random((2, 2001, 51))
    first = jp.solve(x, y, 2)
    assert not compilations
    for _ in range(500):
        later = jp.solve(x, y, 2)
    assert len(compilations) == 1 and later.flags.writeable
    assert_allclose(later, first, atol=1e-13)


@pytest.mark.parametrize("points, counts", [(7, [4700, 37_451, 80_001]), (9001, [4, 29, 61])])
def test_one_program_serves_any_number_of_series_on_any_number_of_cores(
    compilations, compile_at_once, monkeypatch, points, counts
):
    for count, cores in itertools.product(counts, [1, 3, 64]):
        monkeypatch.setattr(batch, "cores", lambda cores=cores: cores)
        x, slopes = np.random.default_rng(count).random((count, points)), np.arange(float(count))
        assert_allclose(jp.solve(x, 1 + slopes[:, None] * x, 1)[:, 1], slopes, 1e-12, 1e-12)
    assert len(compilations) == 1


def test_small_work_is_never_compiled_however_often_it_is_repeated(compilations, compile_at_once):
    x, y = np.random.default_rng(0).random((2, 100, 30))
    jp.fit(x, y, 3), jp.descend([0, 0], x[0], y[0], 100)
    assert not compilations


def test_a_million_numbers_of_any_shape_do_not_wait_for_the_compiler(compilations):
    x, y = np.random.default_rng(0).random((2, 10**6))
    for shape in (-1,), (10, -1), (1000, -1), (-1, 5):
        jp.solve(x.reshape(shape), y.reshape(shape), 3)
    assert not compilations


def hard_data(kind, rng):
    x, sigma = np.sort(rng.random(POINTS)), np.exp(rng.normal(size=POINTS))
    y = np.sin(3 * x) + 0.01 * rng.normal(size=POINTS)
    if kind == "timestamps":
        x = 1.75e9 + 600 * x
    elif kind == "decades":
        x = 10 ** (8 * x - 4)
    elif kind == "isolated":
        x[-2:] = 1e5
    elif kind == "two clusters":
        x = 1e-4 * x + (x > 0.5)
    elif kind == "offset":
        y = 9192631770 + 1e-3 * y
    elif kind == "weightless":
        x[5], sigma[5] = 1e8, 1e40
    elif kind == "pinned":
        sigma[7] = 1e-15
    elif kind == "sigmas":
        sigma = 10 ** rng.uniform(-5, 5, POINTS)
    elif kind == "gaps":
        y[[0, 4, 15]] = np.nan
    elif kind == "negative":
        x, y, sigma = -1e-30 * (1 + x), 1e100 * y, 1e100 * sigma
    return x, y, sigma


def by_every_route(function, x, y, sigma, degree=DEGREE):
    """Results, each with how many times its route repeated the points."""
    many, copies = 4096, 4096
    yield "short", function(x, y, degree, sigma=sigma), 1
    for route, work in ("NumPy", np.inf), ("compiled", 0):
        with mock.patch.object(compiling, "WORTH_COMPILING", work):
            for name, rows, own in ("small", 3, 1), ("large", many, 1), ("one x", many, 0):
                xs, ys, sigmas = (
                    np.tile(a, (rows, 1)) if own or a is y else a for a in (x, y, sigma)
                )
                yield f"{name}, {route}", function(xs, ys, degree, sigma=sigmas)[-1], 1
            long = [np.tile(a, copies) for a in (x, y, sigma)]
            yield f"long, {route}", function(*long[:2], degree, sigma=long[2] * copies**0.5), copies
    with jax.enable_x64(True):
        traced = function(jnp.asarray(x), y, degree, sigma=sigma)
    yield "traced", jax.tree.map(lambda a: np.asarray(a)[()], traced), 1


KINDS = ["plain", "timestamps", "decades", "isolated", "two clusters", "offset", "weightless"]


@pytest.mark.parametrize("kind", [*KINDS, "pinned", "sigmas", "gaps", "negative"])
@pytest.mark.parametrize("seed", [0, 1])
def test_every_route_gives_the_exact_answer_on_hard_data(kind, seed):
    x, y, sigma = hard_data(kind, np.random.default_rng(seed))
    right = exact(x, y, DEGREE, sigma)
    (curve, error), coef = right.at(x), right.coefficients()
    for route, found, _ in by_every_route(jp.solve, x, y, sigma):
        assert_allclose(found, coef, rtol=1e-7, err_msg=route)

    def fit(*args, **options):
        return jp.fit(*args, **options, absolute_sigma=True)

    for route, found, copies in by_every_route(fit, x, y, sigma):
        assert_allclose(found.coef, coef, rtol=1e-7, err_msg=route)
        slack = 1e-9 * np.abs(curve - curve[7]).clip(np.nanstd(y)) + 1e-15 * np.abs(curve)
        assert_array_less(np.abs(found(x) - curve), slack, err_msg=route)
        assert_allclose(found.stderr_at(x), error, rtol=1e-7, err_msg=route)
        assert_allclose(found.chi2, float(right.chi2), rtol=1e-7, err_msg=route)
        assert found.dof == np.isfinite(y).sum() * copies - DEGREE - 1
        assert_allclose(found.domain, [f(x[np.isfinite(y)]) for f in (np.min, np.max)])


UNEVEN = {
    "two clusters": lambda u: (u > 0.5) + 1e-4 * u,
    "three clusters": lambda u: 5 + np.arange(POINTS) % 3 + 1e-7 * u,
    "isolated": lambda u: np.r_[u[1:], 1e4],
    "log-spaced": lambda u: 10 ** (12 * u - 6),
}


@pytest.mark.parametrize("spread", UNEVEN.values(), ids=UNEVEN)
def test_the_curve_has_13_digits_on_uneven_x_by_every_route(spread):
    rng = np.random.default_rng(0)
    x, y, sigma = spread(rng.random(POINTS)), rng.normal(size=POINTS), np.ones(POINTS)
    curve = exact(x, y, DEGREE).at(x)[0]
    for route, found, _ in by_every_route(jp.fit, x, y, sigma):
        assert_allclose(found(x), curve, rtol=0, atol=1e-13, err_msg=route)


@pytest.mark.parametrize("place", [0, 77_777, -1])
@pytest.mark.parametrize("far, sigma", [(1e5, 1.0), (0.5, 1e-12), (3.0, 1e3)])
def test_one_unusual_point_in_a_long_series_keeps_its_13_digits(place, far, sigma):
    """Each of 20 other points is repeated, so that the exact answer is quick to find."""
    rng, copies = np.random.default_rng(0), 5000
    x, y = np.r_[rng.random(20), far], rng.normal(size=21)
    right = exact(x, y, 6, np.r_[np.full(20, copies**-0.5), sigma])
    index = np.insert(np.tile(np.arange(20), copies), place, 20)
    fit = jp.fit(x[index], y[index], 6, sigma=np.where(index == 20, sigma, 1), absolute_sigma=True)
    curve, error = right.at(x)
    assert_allclose(fit(x), curve, rtol=1e-13, atol=1e-13)
    assert_allclose(fit.stderr_at(x), error, 1e-12)


@pytest.mark.parametrize(
    "powers, options", [([1, 2], {}), ([0, 1, 3], {"ridge": 0.5}), ([0, 9], {}), (13, {})]
)
def test_every_option_gives_one_answer_in_numpy_compiled_and_traced(powers, options, x64):
    rng = np.random.default_rng(0)
    x, y = 1 + rng.random(40), rng.normal(size=(900, 40))
    y[::3, 7] = np.nan
    curves = [exact(x, row, powers, **options).at(x)[0] for row in y[:2]]
    with mock.patch.object(compiling, "WORTH_COMPILING", 0):
        compiled = jp.fit(x, y, powers, **options)
    for fits in (
        jp.fit(x, y, powers, **options),
        compiled,
        jp.fit(x, jnp.array(y), powers, **options),
    ):
        assert_allclose(fits(x)[:2], curves, atol=1e-12)


@pytest.mark.parametrize("x, degree", [(1950 + np.arange(40.0), 8), (-5 - np.arange(8) / 8, 12)])
def test_a_long_series_keeps_its_digits_where_a_ridge_decides_some_coefficients(x, degree):
    y, copies = np.random.default_rng(0).normal(size=len(x)), 5000
    fit = jp.fit(np.tile(x, copies), np.tile(y, copies), degree, ridge=0.01 * copies)
    assert_allclose(fit(x), exact(x, y, degree, ridge=0.01).at(x)[0], rtol=0, atol=1e-12)
