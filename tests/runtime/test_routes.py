"""Which way each shape goes, and that every way gives the exact answer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact import exact
from numpy.testing import assert_allclose, assert_array_less

import jaxpoly as jp
from jaxpoly._fitting import arguments
from jaxpoly._runtime import routes
from jaxpoly._runtime.routes import Attempt, Route

pytestmark = pytest.mark.real_compiler

POINTS, DEGREE = 16, 4


@pytest.mark.parametrize(
    "shape, xp, route",
    [
        ((12,), np, Route.NUMPY),
        ((5000,), np, Route.NUMPY),
        ((30, 40), np, Route.NUMPY),
        ((10**5,), np, Route.CONDENSED),
        ((10**4, 24), np, Route.COMPILED),
        ((12,), jnp, Route.TRACED),
        ((10**4, 24), jnp, Route.TRACED),
    ],
)
def test_each_shape_takes_its_route(shape, xp, route):
    model = arguments.model_of(3, True)
    data = arguments.problem(np.ones(shape), xp.asarray(np.ones(shape)), model, None, 0.0, -1)
    assert routes.choose(data) is route
    with routes.uncompiled():
        assert routes.choose(data) is (Route.NUMPY if route is Route.COMPILED else route)


@pytest.mark.parametrize(
    "own_x, gaps, ridge, first",
    [
        (True, False, 0.0, Attempt(0, complete=True)),
        (True, True, 0.0, Attempt(0)),
        (True, True, 0.1, Attempt(0)),
        (False, False, 0.0, Attempt(0, complete=True)),
        (False, True, 0.0, Attempt(0)),
    ],
)
def test_ordinary_batches_need_only_their_first_shortcut(monkeypatch, own_x, gaps, ridge, first):
    rng, made = np.random.default_rng(0), []
    x, y = rng.uniform(-1, 1, (2, 300, 40))
    y[rng.random(y.shape) < 0.1 * gaps] = np.nan
    y[:50] *= np.nan if gaps and not ridge else 1

    def settle(kernel, model, ladder, *rest, real=routes.settle):
        made.append(ladder[0])
        return real(kernel, model, ladder, *rest)

    monkeypatch.setattr(routes, "settle", settle)
    jp.fit(x if own_x else x[0], y, 3, ridge=ridge)
    assert made == [first]


def test_small_numpy_work_compiles_nothing(compilations):
    x, y = np.random.default_rng(0).random((2, 3000))
    for degree in range(10):
        fit = jp.fit(x, y, degree, sigma=1 + x, robust=degree == 2)
        str(fit), fit(x), fit.interval(x, kind="prediction"), fit.cov, fit.deriv(), fit.integ()
    jp.cross_validate(x, y, 9), jp.grad_step([0, 0], x, y, 0.1), jp.descend([0, 0], x, y, 50)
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


def by_every_route(function, x, y, sigma):
    """Results, each with how many times its route repeated the points."""
    many, copies = 4096, 4096
    yield "short", function(x, y, DEGREE, sigma=sigma), 1
    for name, rows, own in ("small", 3, 1), ("large", many, 1), ("one x", many, 0):
        xs, ys, sigmas = (np.tile(a, (rows, 1)) if own or a is y else a for a in (x, y, sigma))
        yield name, function(xs, ys, DEGREE, sigma=sigmas)[-1], 1
    long = [np.tile(a, copies) for a in (x, y, sigma)]
    yield "long", function(*long[:2], DEGREE, sigma=long[2] * copies**0.5), copies
    with jax.enable_x64(True):
        traced = function(jnp.asarray(x), y, DEGREE, sigma=sigma)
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
