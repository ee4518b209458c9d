"""The figure of a fit to data."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.predictors import as_x
from jaxpoly._fitting.selection import CrossValidation
from jaxpoly._runtime.arrays import as_array, on_host
from jaxpoly._runtime.dates import dates_after
from jaxpoly._runtime.labels import aligned
from jaxpoly.plot._style import BLUE, RED, Panels, label, mark, panels_for, tint

MOST_DOTS = 20_000
MOST_ERROR_BARS = 500  # more would merge into a band
CURVE_POINTS = 400
LOG_SCALE_RATIO = 20  # between the greatest error and the least
# Inside the axes, a legend finds the emptiest corner, which is just where an outlier lies.
LEGEND_ANCHOR = 0.5, -0.17


class _Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None

    def take(self, which: np.ndarray | slice) -> _Data:
        return _Data(
            self.x[which], self.y[which], None if self.sigma is None else self.sigma[which]
        )


def fit(
    result: Fit,
    x: ArrayLike,
    y: ArrayLike,
    validation: CrossValidation | None = None,
    names: tuple[str, str] = ("x", "y"),
    *,
    sigma: ArrayLike | None = None,
    outliers: ArrayLike = (),
    ax: Panels = None,
) -> Figure:
    """The data with the fit and its bands, the residuals, and the cross-validation curve.

    `result` is one fit, and x and y are `(n,)`. With `sigma` the data get error bars, and the
    residuals are in units of it. `outliers` are the indices of points to ring. `ax` is one, two or
    three axes, which take the panels in that order.

    >>> import jaxpoly as jp
    >>> x, y = [0, 1, 2, 3], [1.0, 2.9, 5.2, 7.1]
    >>> figure = jp.plot.fit(jp.fit(x, y, 1, sigma=0.1), x, y, sigma=0.1)
    >>> [axes.get_title() for axes in figure.axes]
    ['The fit', 'What it leaves']
    """
    data = _as_data(result, x, y, sigma)
    ringed = data.take(np.asarray(outliers) if np.size(outliers) else slice(0))
    data = data.take(~np.isnan(data.x) & ~np.isnan(data.y))
    if not len(data.x):
        raise ValueError("there are no points to draw: each lacks an x or a y")
    count = 2 if validation is None else 3
    if ax is not None:
        count = min(count, max(np.size(np.asarray(ax, object)), 1))
    figure, panels = panels_for(ax, count, f"{names[1]} against {names[0]}")

    _draw_curve(panels[0], result, data.x)
    _draw_data(panels[0], data, ringed, "data")
    _label(panels[0], *names, "The fit")
    if count > 1:
        panels[1].axhline(0, color=RED, lw=2, zorder=1)
        _draw_data(panels[1], _residuals(result, data), _residuals(result, ringed), "data − fit")
        residual = "residual" if sigma is None else "residual / sigma"
        _label(panels[1], names[0], residual, "What it leaves", legend=len(data.x) > MOST_DOTS)
    if count > 2 and validation is not None:
        _draw_validation(panels[2], validation)
    return figure


def _label(axes: Axes, x: str, y: str, title: str, legend: bool = True) -> None:
    label(
        axes,
        x,
        y,
        title,
        legend,
        loc="upper center",
        bbox_to_anchor=LEGEND_ANCHOR,
        ncols=2,
        frameon=False,
    )


def _as_data(result: Fit, x: ArrayLike, y: ArrayLike, sigma: ArrayLike | None) -> _Data:
    """As flat NumPy arrays, with x as dates if the fit is on dates."""
    if np.ndim(result.ok):
        raise ValueError("a plot shows one fit: pick it out of the batch with fit[index]")
    _, named = aligned(-1, x=x, y=y, sigma=sigma)
    xs = on_host(as_x(named["x"], result._settings.variables[0]).values).astype(float)
    ys = on_host(as_array("y", named["y"])).astype(float)
    sigmas = None if sigma is None else on_host(as_array("sigma", named["sigma"]))
    sigma_fits = sigmas is None or sigmas.shape in ((), xs.shape)
    if xs.ndim != 1 or ys.shape != xs.shape or not sigma_fits:
        raise ValueError(f"x, y and sigma must be one series, and x has the shape {xs.shape}")
    return _Data(
        xs if result.epoch is None else dates_after(result.epoch, xs),
        ys,
        None if sigmas is None else np.broadcast_to(sigmas, xs.shape),
    )


def _residuals(result: Fit, data: _Data) -> _Data:
    residuals = data.y - np.asarray(result(data.x)) if len(data.x) else data.y
    return _Data(data.x, residuals if data.sigma is None else residuals / data.sigma, None)


def _draw_curve(axes: Axes, result: Fit, x: np.ndarray) -> None:
    """The bands are opaque and lie under the data, since EPS has no transparency."""
    least, greatest = as_x(np.array([x.min(), x.max()]), result._settings.variables[0]).values
    grid = np.linspace(float(least), float(greatest), CURVE_POINTS)
    grid = grid if result.epoch is None else dates_after(result.epoch, grid)
    axes.plot(grid, result(grid), color=RED, lw=2.5, label=f"fit, degree {result.degree}", zorder=3)
    for kind, strength, depth in ("confidence", 0.4, 0.6), ("prediction", 0.14, 0.5):
        band, colour = result.interval(grid, kind=kind), tint(RED, strength)
        axes.fill_between(grid, *band, color=colour, lw=0, label=f"95% {kind}", zorder=depth)


def _draw_data(axes: Axes, data: _Data, ringed: _Data, name: str) -> None:
    stride = -(-len(data.x) // MOST_DOTS)
    shown = data.take(slice(None, None, stride))
    name = name if stride == 1 else f"{name} (1 row in {stride})"
    size = np.clip(3000 / len(shown.x), 2, 36)
    axes.scatter(shown.x, shown.y, s=size, color="0.15", lw=0, label=name, zorder=2)
    if data.sigma is not None:
        stride = -(-len(data.x) // MOST_ERROR_BARS)
        barred = data.take(slice(None, None, stride))
        name = "± sigma" if stride == 1 else f"± sigma (1 row in {stride})"
        axes.errorbar(*barred, fmt="none", ecolor="0.4", elinewidth=1, label=name, zorder=1.5)
    if len(ringed.x):
        axes.scatter(ringed.x, ringed.y, s=170, fc="none", ec=BLUE, lw=2, label="outlier", zorder=4)
        axes.scatter(ringed.x, ringed.y, s=size, color="0.15", lw=0, zorder=4)
    if data.x.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=6)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _draw_validation(axes: Axes, validation: CrossValidation) -> None:
    valid = np.isfinite(np.asarray(validation.mse))
    degrees, mse, se = (
        np.asarray(field)[valid]
        for field in (validation.degrees, validation.mse, validation.mse_se)
    )
    axes.errorbar(degrees, mse, se, fmt="o-", color=BLUE, capsize=3, label="± 1 standard error")
    best = int(validation.best)
    mark(axes, best, float(validation.mse[best]), "chosen")
    if mse.min() > 0 and mse.max() > LOG_SCALE_RATIO * mse.min():
        axes.set(yscale="log", ylim=(mse.min() / 4, mse.max() * 4))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label(axes, "degree", "leave-one-out mse", "Cross-validation")
