"""A process that goes on meeting new shapes must not run out of memory maps."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxpoly as jp
from jaxpoly._runtime import compiling

pytestmark = pytest.mark.skipif(not compiling.MAPS.exists(), reason="only Linux limits the maps")


def maps():
    return compiling.MAPS.read_bytes().count(b"\n")


def numpy_batch(n):
    x = np.random.default_rng(n).random((300, 200 + n))
    assert_allclose(jp.solve(x, 2 * x, 1)[:, 1], 2)


def jax_arrays(n):
    x = jnp.asarray(np.linspace(0, 1, 200 + n, dtype="f4"))
    assert_allclose(jp.solve(x, x, 1)[1], 1, 1e-5)


def laboratory(n):
    models = {"mean": lambda key, x, y, x_test: y.mean() + 0 * x_test}
    assert_allclose(
        jp.bias_variance("1", models=models, points=200 + n, trials=2).mse, 0, atol=1e-20
    )


@pytest.mark.parametrize("work", [numpy_batch, jax_arrays, laboratory])
def test_old_programs_give_their_memory_maps_back(work, monkeypatch, compile_at_once):
    """Linux's own limit takes minutes to reach, so this one is lower."""
    monkeypatch.setattr(compiling, "FEWEST_PROGRAMS", 2)
    monkeypatch.setattr(compiling, "MOST_MAPS", 0)
    counts = []
    for n in range(8):
        work(n)
        counts.append(maps())
    assert min(counts[5:]) <= max(counts[:3])


def test_many_models_are_each_compiled_once_however_few_programs_are_kept(
    compilations, monkeypatch
):
    monkeypatch.setattr(compiling, "MOST_MAPS", 0)
    models, done = {k: jp.learners.neighbours(k) for k in range(1, 25)}, []
    options = {"design": "grid", "points": 24, "noise": 1, "test_x": [1], "trials": 4096}
    result = jp.bias_variance("0", models=models, progress=done.append, **options)
    assert np.all(abs(result.variance - 1 / np.arange(1, 25)) < 4 * result.variance_se)
    assert sum(done) == 4096 and len(compilations) < 2 * len(models)
