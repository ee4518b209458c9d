"""The data of a fit, as the figures draw them."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import ArrayLike

from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.predictors import X, as_x, by_name
from jaxpoly._runtime.arrays import as_array, on_host
from jaxpoly._runtime.dates import dates_after
from jaxpoly._runtime.labels import aligned
from jaxpoly._solver.arithmetic import spread_out
from jaxpoly.plot._style import BLUE, label

MOST_DOTS = 20_000
MOST_ERROR_BARS = 500  # more would merge into a band
# Inside the axes, a legend finds the emptiest corner, which is just where an outlier lies.
LEGEND_ANCHOR = 0.5, -0.17


class Data(NamedTuple):
    """Flat NumPy arrays of one length."""

    x: tuple[np.ndarray, ...]  # for each variable; dates, if the fit is on dates
    y: np.ndarray
    sigma: np.ndarray | None
    is_outlier: np.ndarray

    def take(self, which: np.ndarray | slice) -> Data:
        sigma = None if self.sigma is None else self.sigma[which]
        return Data(tuple(x[which] for x in self.x), self.y[which], sigma, self.is_outlier[which])

    def without_gaps(self) -> Data:
        return self.take(~np.any([np.isnan(values) for values in (*self.x, self.y)], axis=0))

    def thinned(self, most: int) -> tuple[Data, str]:
        """At most so many points, and what a legend should add if that is not all."""
        stride = -(-len(self.y) // most)
        if stride <= 1:
            return self, ""
        # Even steps could pick the same few columns of a grid.
        return self.take(spread_out(len(self.y) // stride, len(self.y))), f" (1 row in {stride})"

    def fitted(self, fit: Fit) -> np.ndarray:
        named = dict(zip(fit.variables, self.x, strict=True))
        return np.asarray(fit(named if len(named) > 1 else self.x[0]))

    def residuals(self, fit: Fit) -> Data:
        """With the residuals as y, in units of any sigma."""
        residuals = self.y - self.fitted(fit)
        return self._replace(
            y=residuals if self.sigma is None else residuals / self.sigma, sigma=None
        )


def as_data(
    fit: Fit, x: X, y: ArrayLike, sigma: ArrayLike | None, outliers: ArrayLike, by: object
) -> Data:
    """The arguments of a figure, once they are seen to be one series."""
    variables = fit._settings.variables
    columns = dict(zip((own.label for own in variables), by_name("x", x, variables), strict=True))
    _, named = aligned(-1, **columns, y=y, sigma=sigma, by=by)
    xs = [on_host(as_x(named[own.label], own).values).astype(float) for own in variables]
    ys = on_host(as_array("y", named["y"])).astype(float)
    sigmas = None if sigma is None else on_host(as_array("sigma", named["sigma"]))
    sigma_fits = sigmas is None or sigmas.shape in ((), ys.shape)
    for variable, values in zip(variables, xs, strict=True):
        if values.ndim != 1 or values.shape != ys.shape or not sigma_fits:
            raise ValueError(
                f"x, y and sigma must be one series, and {variable.label} has the shape "
                f"{values.shape}"
            )
    is_outlier = np.zeros(len(ys), bool)
    is_outlier[np.asarray(outliers) if np.size(outliers) else slice(0)] = True
    return Data(
        tuple(as_drawn(own.epoch, values) for own, values in zip(variables, xs, strict=True)),
        ys,
        None if sigmas is None else np.broadcast_to(sigmas, ys.shape),
        is_outlier,
    )


def as_drawn(epoch: np.datetime64 | None, x: np.ndarray) -> np.ndarray:
    return x if epoch is None else dates_after(epoch, x)


def across(fit: Fit, data: Data, count: int) -> list[np.ndarray]:
    """Even steps over the range of each variable."""
    steps = []
    for variable, x in zip(fit._settings.variables, data.x, strict=True):
        least, greatest = as_x(np.array([x.min(), x.max()]), variable).values
        steps.append(as_drawn(variable.epoch, np.linspace(float(least), float(greatest), count)))
    return steps


def dot_size(count: int) -> float:
    return float(np.clip(3000 / max(count, 1), 2, 36))


def draw_data(axes: Axes, data: Data, name: str) -> None:
    """y against the first variable, with any error bars and outliers."""
    shown, note = data.thinned(MOST_DOTS)
    size = dot_size(len(shown.y))
    axes.scatter(shown.x[0], shown.y, s=size, color="0.15", lw=0, label=name + note, zorder=2)
    if data.sigma is not None:
        barred, note = data.thinned(MOST_ERROR_BARS)
        bars = barred.x[0], barred.y, barred.sigma
        axes.errorbar(
            *bars, fmt="none", ecolor="0.4", elinewidth=1, label=f"± sigma{note}", zorder=1.5
        )
    if data.is_outlier.any():
        far = data.take(data.is_outlier)
        ring(axes, far.x[0], far.y)
        axes.scatter(far.x[0], far.y, s=size, color="0.15", lw=0, zorder=4)
    format_dates(axes.xaxis, data.x[0])


def ring(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str = BLUE) -> None:
    axes.scatter(x, y, s=170, fc="none", ec=colour, lw=2, label="outlier", zorder=4)


def format_dates(axis: Axis, values: np.ndarray) -> None:
    if values.dtype.kind == "M":
        axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
        axis.set_major_formatter(ConciseDateFormatter(locator))


def label_below(axes: Axes, x: str, y: str, title: str, legend: bool = True) -> None:
    """With the legend under the axes."""
    placing = {"loc": "upper center", "bbox_to_anchor": LEGEND_ANCHOR}
    label(axes, x, y, title, legend, ncols=2, frameon=False, **placing)
