"""The panels for a fit in several variables."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from jaxpoly._fitting.fitted import Fit
from jaxpoly.plot._points import MOST_DOTS, Data, across, draw_data, format_dates, label_below, ring
from jaxpoly.plot._style import GREEN, RED

GRID_POINTS = 120  # along each variable
CONTOURS = 12
MOST_DOTS_ON_MAP = 300  # more would hide the contours


def draw_contours(axes: Axes, fit: Fit, data: Data, names: Sequence[str]) -> None:
    """The fit in two variables. The data have its colours, so a point that it misses stands out."""
    a, b = across(fit, data, GRID_POINTS)
    heights = fit(dict(zip(fit.variables, (a, b[:, None]), strict=True)))
    # The colours span the fit at the data, since it may swing far in an empty corner.
    at_data = data.thinned(MOST_DOTS)[0].fitted(fit)
    levels = MaxNLocator(CONTOURS).tick_values(at_data.min(), at_data.max())
    filled = axes.contourf(a, b, heights, levels, cmap="viridis", extend="both")
    if len(data.y) <= MOST_DOTS_ON_MAP:
        colours: dict = {"c": data.y, "cmap": filled.cmap, "norm": filled.norm}
        axes.scatter(
            data.x[0], data.x[1], s=45, ec="white", lw=1, clip_on=False, zorder=3, **colours
        )
    _finish_map(axes, data, filled, names[-1])
    label_below(axes, names[0], names[1], "The fit", legend=False)


def draw_residual_map(axes: Axes, residuals: Data, names: Sequence[str], meaning: str) -> None:
    """Each residual where it lies. Patches of one colour show what the fit misses."""
    shown, note = residuals.thinned(MOST_DOTS)
    size, is_sparse = np.clip(9e4 / len(shown.y), 5, 60), len(shown.y) <= MOST_DOTS_ON_MAP
    colours: dict = {"c": shown.y, "cmap": "RdBu_r", "norm": CenteredNorm()}
    dots = axes.scatter(shown.x[0], shown.x[1], s=size, ec="0.3", lw=0.6 * is_sparse, **colours)
    if residuals.is_outlier.any():
        a, b = residuals.take(residuals.is_outlier).x
        ring(axes, a, b, GREEN)
    _finish_map(axes, shown, dots, meaning)
    label_below(axes, names[0], names[1], f"What it leaves{note}")


def draw_against_fitted(axes: Axes, fit: Fit, data: Data) -> None:
    """Observed y against fitted y. A perfect fit lies on the diagonal."""
    fitted = data.fitted(fit)
    ends = [fitted.min(), fitted.max()]
    axes.plot(ends, ends, color=RED, lw=2, label="observed = fitted", zorder=1)
    draw_data(axes, data._replace(x=(fitted,)), "data")


def _finish_map(axes: Axes, data: Data, colours: ScalarMappable, meaning: str) -> None:
    bar = axes.figure.colorbar(colours, ax=axes)
    bar.set_label(meaning, size=13, parse_math=False)
    bar.ax.tick_params(labelsize=11)
    for axis, values in zip((axes.xaxis, axes.yaxis), data.x, strict=True):
        format_dates(axis, values)
