"""What jaxpoly needs of XLA beyond its public promises."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxpoly._runtime import compiling

pytestmark = pytest.mark.real_compiler

LINEAR_ALGEBRA_ON_EVERY_CORE = """
import jaxpoly as jp

learner = jp.learners.linear(jp.learners.legendre(30))
result = jp.bias_variance("x", models={"30": learner}, domain=(-1, 1), points=15, trials=2000)
assert result.train_mse[0] < 1e-15
"""


def test_linear_algebra_on_every_core_does_not_deadlock():
    """On JAX's own CPU client, with two cores, this never ends."""
    words = [sys.executable, "-c", LINEAR_ALGEBRA_ON_EVERY_CORE]
    env = os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(words, capture_output=True, text=True, env=env, timeout=120)
    assert done.returncode == 0, done.stderr[-2000:]


def twice(x):
    return 2 * jax.lax.optimization_barrier(jnp.sin(x) * jnp.exp(x))


def test_the_options_that_speed_depends_on_take_effect():
    """XLA ignores the name of a pass that it does not know, and the main job is 11 times slower."""
    text = compiling.program(twice, (), (np.ones(2**22),)).compiled.as_text()
    assert "opt-barrier" in text  # so nothing is fused across it
    assert '"outer_dimension_partitions":["' not in text  # which would compete with our threads
