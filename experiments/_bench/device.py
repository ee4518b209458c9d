"""The main job on JAX's default device: is it right there, and how many datasets a second?"""

import functools
import timeit
from collections.abc import Callable, Iterator

import jax
import numpy as np

import jaxpoly as jp
from _bench import main_job
from jaxpoly._text.numbers import duration, with_error

HEADERS = [
    "work",
    "device",
    "degree-4 variance",
    "check",
    "first call",
    "warm",
    "datasets a second",
]
EXACT = 0.34591470653790596  # docs/method.md derives it
ALLOWED = 5  # standard errors
PEER_TRIALS = 100_000


def rows() -> Iterator[list[str]]:
    platform = jax.default_backend()
    many = 10**7 if platform == "cpu" else 10**9
    for dtype in ["float32"] if platform == "tpu" else ["float64", "float32"]:
        for trials in 100_000, many:
            run = functools.partial(jp.bias_variance, trials=trials, dtype=dtype)
            speed, result = _speed(run, trials), run()
            value, error = result.variance[1], result.variance_se[1]
            check = "right" if abs(value - EXACT) <= ALLOWED * error else f"WRONG: not {EXACT:.6f}"
            work = f"{trials:,} trials, {dtype}"
            yield [work, result.device, with_error(value, error), check, *speed]
    peer = functools.partial(main_job.vmap_polyfit, PEER_TRIALS)
    work, device = f"vmap(jnp.polyfit), {PEER_TRIALS:,} trials", jax.devices()[0].device_kind
    yield [work, device, "", "", *_speed(peer, PEER_TRIALS)]


def _speed(run: Callable[[], object], trials: int) -> list[str]:
    first, *later = timeit.repeat(run, number=1, repeat=6)
    return [duration(first), duration(min(later)), f"{np.round(trials / min(later), -3):,.0f}"]
