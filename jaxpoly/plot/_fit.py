"""The figure of a fit to data."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxpoly._fitted import Fit
from jaxpoly._selection import CrossValidation
from jaxpoly.plot._style import BLUE, RED, canvas, label, mark

MOST_DOTS = 20_000


def fit(
    result: Fit,
    x: np.ndarray,
    y: np.ndarray,
    validation: CrossValidation | None = None,
    names: tuple[str, str] = ("x", "y"),
) -> Figure:
    """The data with the fit and its bands, the residuals, and the cross-validation curve."""
    figure, panels = canvas(2 if validation is None else 3, 1, f"{names[1]} against {names[0]}")
    stride = -(-len(x) // MOST_DOTS)
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 400)
    x, y = np.asarray(x)[::stride], np.asarray(y)[::stride]
    dots = {"s": np.clip(3000 / len(x), 2, 36), "color": "black", "alpha": 0.7, "lw": 0}
    sampled = f" (1 row in {stride})" * (stride > 1)
    panels[0].scatter(x, y, **dots, label=f"data{sampled}")
    panels[0].plot(grid, result(grid), color=RED, lw=2.5, label=f"fit, degree {result.degree}")
    for kind, alpha in ("confidence", 0.35), ("prediction", 0.12):
        lower, upper = result.interval(grid, kind=kind)
        panels[0].fill_between(
            grid, lower, upper, color=RED, alpha=alpha, lw=0, label=f"95% {kind}"
        )
    label(panels[0], *names, "The fit")
    panels[1].scatter(x, y - result(x), **dots, label=f"data − fit{sampled}")
    panels[1].axhline(0, color=RED, lw=2)
    label(panels[1], names[0], "residual", "What it leaves")
    if validation is not None:
        valid = np.isfinite(validation.mse)
        degrees, mse, se = (np.asarray(a)[valid] for a in validation[:3])
        panels[2].errorbar(
            degrees, mse, se, fmt="o-", color=BLUE, capsize=3, label="± 1 standard error"
        )
        mark(panels[2], validation.best, validation.mse[validation.best], "chosen")
        if mse.min() > 0 and mse.max() > 20 * mse.min():
            panels[2].set(yscale="log", ylim=(mse.min() / 4, mse.max() * 4))
        panels[2].xaxis.set_major_locator(MaxNLocator(integer=True))
        label(panels[2], "degree", "leave-one-out mean squared error", "Cross-validation")
    return figure
