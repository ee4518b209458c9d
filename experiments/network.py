"""A learner of your own: a network with one hidden layer, from random weights, at three widths."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from _script import save
from jax import Array
from matplotlib.figure import Figure

import jaxpoly as jp

WIDTHS, STEPS, RATE, MOMENTUM = [1, 3, 12], 500, 0.05, 0.9
TRIALS = 500


def network(width: int, key: Array, x: Array, y: Array, x_test: Array) -> Array:
    def predict(weights: Array, x: Array) -> Array:
        slope, shift, height = weights
        return jnp.tanh(x[:, None] * slope + shift) @ height / width**0.5

    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        weights, velocity = state
        slope = jax.grad(lambda weights: jnp.mean((predict(weights, x) - y) ** 2))(weights)
        velocity = MOMENTUM * velocity - RATE * slope
        return (weights + velocity, velocity), None

    start = jax.random.normal(key, (3, width))
    (weights, _), _ = jax.lax.scan(step, (start, jnp.zeros_like(start)), length=STEPS)
    return predict(weights, x_test)


def figures() -> Iterator[tuple[str, Figure]]:
    models = {f"width {width}": functools.partial(network, width) for width in WIDTHS}
    result = jp.bias_variance(
        "sin(pi*x)", models=models, domain=(-1, 1), points=25, noise=0.3, trials=TRIALS
    )
    print(result)
    yield "network", jp.plot.fits(result)


if __name__ == "__main__":
    save(figures(), __doc__)
