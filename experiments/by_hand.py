"""The main job written by hand: `jax.vmap` fits 100,000 five-point datasets at once."""

import jax
import jax.numpy as jnp

import jaxpoly as jp


def bias2_and_variance(degree: int, trials: int = 100_000) -> tuple[float, float]:
    grid = (jnp.arange(200.0) + 0.5) / 40  # where the fits are tested

    def fitted_curve(x: jax.Array) -> jax.Array:
        return jnp.asarray(jp.predict(jp.solve(x, 1 / (1 + x), degree), grid))

    datasets = 5 * jax.random.uniform(jax.random.key(0), (trials, 5))
    curves = jax.jit(jax.vmap(fitted_curve))(datasets)
    bias2 = (curves.mean(axis=0) - 1 / (1 + grid)) ** 2
    return float(bias2.mean()), float(curves.var(axis=0).mean())


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for degree in 1, 4:
        print(
            "Degree {}: bias² {:.4f}, variance {:.4f}".format(degree, *bias2_and_variance(degree))
        )
