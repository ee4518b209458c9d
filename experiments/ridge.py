"""A ridge trades variance for bias: Gaussian features, after figure 3.5 of Bishop (2006)."""

from collections.abc import Iterator

import numpy as np
from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp

FEATURES = jp.learners.gaussians(np.linspace(0, 1, 24), 0.1)


def run(models: dict) -> jp.Decomposition:
    return jp.bias_variance("sin(2*pi*x)", models=models, domain=(0, 1), points=25, noise=0.3)


def figures() -> Iterator[tuple[str, Figure]]:
    logs = 2.6, -0.31, -2.4
    result = run({f"ln λ = {k}": jp.learners.linear(FEATURES, ridge=np.exp(k)) for k in logs})
    print(result)
    yield "ridge_fits", jp.plot.fits(result)

    result = run({k: jp.learners.linear(FEATURES, ridge=np.exp(k)) for k in range(-4, 4)})
    print(f"The least error is at ln λ = {result.labels[result.mse.argmin()]}.")
    figure = jp.plot.tradeoff(result, yscale="linear")
    figure.axes[0].set_xlabel("ln λ")
    yield "ridge_tradeoff", figure


if __name__ == "__main__":
    save(figures(), __doc__)
