"""Bias² and variance along x in the main job, and how fast each sampler finds the exact answer."""

from collections.abc import Iterator

import numpy as np
from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp
from jaxpoly import plot

GRID = np.arange(500) * 0.01
TRIALS = [1_000, 4_000, 16_000, 64_000, 256_000, 1_024_000]
SEEDS = 16


def exact_variance(x: np.ndarray) -> float:
    """Of degree 4, averaged over x. docs/method.md derives it."""
    u, mean_log = 1 + x, np.log(6) / 5
    return np.mean(((u**2 / 6 - 2 * u * mean_log + 1) ** 5 - (u * mean_log - 1) ** 10) / u**2)


def figures() -> Iterator[tuple[str, Figure]]:
    result, exact = jp.bias_variance(test_x=GRID), exact_variance(GRID)
    figure, panels = plot.canvas(2, title="Much the same bias, far more variance")
    for row, axes in enumerate(panels):
        plot.stacked_errors(axes, result, row)
        print(
            f"Degree {result.degrees[row]}: bias² {result.bias2[row]:.3g}, "
            f"variance {result.variance[row]:.3g}."
        )
    plot.share_scale(panels)
    yield "bias_variance", figure

    print(f"The exact variance of degree 4 on this grid is {exact:.6f}.")
    figure, (axes,) = plot.canvas(title="The variance of degree 4: error against the exact answer")
    for sampler, colour in ("plain", plot.ORANGE), ("adaptive", plot.BLUE):
        variances = [
            [
                jp.bias_variance(
                    degrees=4, test_x=GRID, trials=n, sampler=sampler, seed=s
                ).variance[0]
                for s in range(SEEDS)
            ]
            for n in TRIALS
        ]
        errors = 100 * np.sqrt(np.mean((np.array(variances) / exact - 1) ** 2, axis=1))
        axes.loglog(TRIALS, errors, "o-", color=colour, lw=2.5, label=f"{sampler} sampler")
        print(
            f"The {sampler} sampler is off by {errors[0]:.3g}% at {TRIALS[0]:,} trials "
            f"and {errors[-1]:.2g}% at {TRIALS[-1]:,}."
        )
    axes.yaxis.set_major_formatter("{x:g}%")
    plot.label(axes, "trials", f"RMS error over {SEEDS} seeds")
    yield "convergence", figure


if __name__ == "__main__":
    save(figures(), __doc__)
