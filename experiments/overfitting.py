"""Fit ten noisy points on a line with a polynomial of degree 10."""

from collections.abc import Iterator

import numpy as np
from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp
from jaxpoly import plot

RIDGE = 1e-10


def figures() -> Iterator[tuple[str, Figure]]:
    rng = np.random.default_rng(0)

    def sample(points: int) -> tuple[np.ndarray, np.ndarray]:
        x = rng.uniform(0, 10, points)
        return x, 1 + 2 * x + rng.normal(size=points)

    train, test, grid = sample(10), sample(10_000), np.linspace(0, 10, 1000)
    print(f"Eleven unknowns on ten points need a tiny ridge: degree 10 uses {RIDGE:g}.")
    figure, (axes,) = plot.canvas(title="Degree 10 fits the noise")
    axes.scatter(*train, color="black", s=50, zorder=3, label="training data")
    axes.plot(grid, 1 + 2 * grid, "--", color="black", lw=2, label="truth, 1 + 2x")
    for fit, colour in (jp.fit(*train, 1), plot.GREEN), (jp.fit(*train, 10, ridge=RIDGE), plot.RED):
        seen, unseen = (np.mean((fit(x) - y) ** 2) for x, y in (train, test))
        errors = f"training mse {seen:.2g}, test mse {unseen:,.1f}"
        print(f"Degree {fit.degree}: {errors}.")
        axes.plot(grid, fit(grid), color=colour, lw=2.5, label=f"degree {fit.degree}: {errors}")
    axes.set_ylim(-15, 35)
    plot.label(
        axes, "x", "y", loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2, columnspacing=1
    )
    yield "overfitting", figure


if __name__ == "__main__":
    save(figures(), __doc__)
