"""The fitting functions inside other people's programs."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxpoly as jp

SHARD_AND_FORK = """
import os; os.environ.update(JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu")
import multiprocessing, warnings
import jax, numpy as np, jaxpoly as jp

x = np.random.default_rng(0).random((4, 30), "f4")
rows, mesh = jax.sharding.PartitionSpec("d"), jax.sharding.Mesh(jax.devices(), ("d",))
def work(x):
    return jp.fit(x, x * x, 3, ridge=1e-9)(x)
sharded = jax.jit(jax.shard_map(work, mesh=mesh, in_specs=rows, out_specs=rows))
assert np.allclose(sharded(x), x * x, atol=1e-3)

def job(points):
    x = np.linspace(0, 1, points)
    try:
        jp.bias_variance()
    except RuntimeError as error:
        return jp.solve(x, x * x, 2)[2], jp.fit([x] * 2, x * x, 2).coef[1, 2], "spawn" in str(error)
warnings.simplefilter("ignore")
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.allclose(pool.map_async(job, [9, 300_000]).get(30), 1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_shard_map_works_and_a_forked_child_answers_or_says_why_not():
    words, env = (
        [sys.executable, "-c", SHARD_AND_FORK],
        os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"},
    )
    done = subprocess.run(words, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr[-2000:]


def test_a_transfer_guard_stops_nothing():
    y, coef = np.array([1, 3, 5, 7, 9, 11.5]), np.ones(2)

    def results(x):
        fit = jp.fit(x, y, 1)
        lower, step = fit.interval(2.0)[0], jp.grad_step(coef, x, y, 0.01)
        return str(fit), [fit(2.0), lower, fit.residual_sd, jp.loss(coef, x, y), step]

    x = jnp.asarray(np.arange(6, dtype="f4"))
    with jax.transfer_guard("disallow"):
        text, found = results(x)
    assert_allclose(np.hstack(found), np.hstack(results(np.arange(6))[1]), rtol=1e-5)
    assert "R² = 0.998" in text


def test_second_derivatives_pass_through_a_loop():
    rows = np.array([np.arange(6.0)] * 2, "f4")

    def slopes(scale):
        return jax.lax.map(lambda x: jp.solve(scale * x, 1 + 2 * x, 1)[1], rows).sum()

    assert_allclose(jax.jit(jax.hessian(slopes))(1.0), 8, rtol=1e-3)
