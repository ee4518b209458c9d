"""The figure of a fit to data."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.groups import find_groups
from jaxpoly._fitting.predictors import X
from jaxpoly._fitting.selection import CrossValidation
from jaxpoly.plot._points import MOST_DOTS, Data, across, as_data, draw_data, label_below
from jaxpoly.plot._style import (
    BLUE,
    RED,
    Panels,
    canvas,
    label,
    mark,
    panels_for,
    tint,
)
from jaxpoly.plot._surface import draw_against_fitted, draw_contours, draw_residual_map

CURVE_POINTS = 400
LOG_SCALE_RATIO = 20  # between the greatest error and the least
MOST_GROUPS = 24  # panels that can still be read on a slide
SLIDE = 13.3, 7.5  # inches


def fit(
    result: Fit,
    x: X,
    y: ArrayLike,
    validation: CrossValidation | None = None,
    names: Sequence[str] | None = None,
    *,
    sigma: ArrayLike | None = None,
    outliers: ArrayLike = (),
    by: ArrayLike | None = None,
    ax: Panels = None,
) -> Figure:
    """The data with the fit and its bands, the residuals, and the cross-validation curve.

    `result` is one fit, and x and y are `(n,)`. Two variables get a contour map, and more get the
    observed y against the fitted. `names` has one for each variable, and then one for y. With
    `sigma` the data get error bars, and the residuals are in units of it. `outliers` are the
    indices of points to ring. `ax` is one, two or three axes, which take the panels in that order.

    A fit to groups needs the same `by`. The first 24 groups get a small panel each.

    >>> import jaxpoly as jp
    >>> x, y = [0, 1, 2, 3], [1.0, 2.9, 5.2, 7.1]
    >>> figure = jp.plot.fit(jp.fit(x, y, 1, sigma=0.1), x, y, sigma=0.1)
    >>> [axes.get_title() for axes in figure.axes]
    ['The fit', 'What it leaves']
    """
    _check_batch(result, by)
    names = (*result.variables, "y") if names is None else tuple(names)
    if len(names) != len(result.variables) + 1:
        raise ValueError(f"names must hold one for each variable and one for y, not {names}")
    data = as_data(result, x, y, sigma, outliers, by)
    title = f"{names[-1]} against {', '.join(names[:-1])}"
    if by is not None:
        return _small_panels(result, data, by, names, title, ax)
    if not len((data := data.without_gaps()).y):
        raise ValueError("there are no points to draw: each lacks an x or a y")
    count = 2 if validation is None else 3
    if ax is not None:
        count = min(count, max(np.size(np.asarray(ax, object)), 1))
    figure, panels = panels_for(ax, count, title)
    if len(data.x) == 2 and result.ok:
        if ax is None:  # the colour bars need room
            figure.set_figwidth(5.8 * count)
        draw_contours(panels[0], result, data, names)
    else:
        label_below(panels[0], *_draw_fit(panels[0], result, data, names), "The fit")
    if count > 1:
        _draw_residuals(panels[1], result, data, names)
    if count > 2 and validation is not None:
        _draw_validation(panels[2], validation)
    return figure


def _check_batch(result: Fit, by: object) -> None:
    is_grouped = result.groups is not None and result.ok.ndim == 1
    if is_grouped and by is None:
        raise ValueError("a plot of groups needs their labels: pass the fit's by=")
    if not is_grouped and result.ok.ndim:
        raise ValueError("a plot shows one fit: pick it out of the batch with fit[index]")
    if not is_grouped and by is not None:
        raise ValueError("by= needs a fit to groups: for one group, pass only its own rows")


def _draw_fit(axes: Axes, result: Fit, data: Data, names: Sequence[str]) -> tuple[str, str]:
    """The curve through the data, or in several variables the fitted y. Returns the axes' names."""
    if len(data.x) > 1:
        if result.ok:
            draw_against_fitted(axes, result, data)
        return f"fitted {names[-1]}", f"observed {names[-1]}"
    (grid,) = across(result, data, CURVE_POINTS)
    axes.plot(grid, result(grid), color=RED, lw=2.5, label=f"fit, degree {result.degree}", zorder=3)
    # The bands are opaque and lie under the data, since EPS has no transparency.
    for kind, strength, depth in ("confidence", 0.4, 0.6), ("prediction", 0.14, 0.5):
        band, colour = result.interval(grid, kind=kind), tint(RED, strength)
        axes.fill_between(grid, *band, color=colour, lw=0, label=f"95% {kind}", zorder=depth)
    draw_data(axes, data, "data")
    return names[0], names[1]


def _draw_residuals(axes: Axes, result: Fit, data: Data, names: Sequence[str]) -> None:
    residuals, x_name = data.residuals(result), names[0]
    meaning = "residual" if data.sigma is None else "residual / sigma"
    if len(data.x) == 2:
        draw_residual_map(axes, residuals, names, meaning)
        return
    if len(data.x) > 2:
        residuals, x_name = residuals._replace(x=(data.fitted(result),)), f"fitted {names[-1]}"
    axes.axhline(0, color=RED, lw=2, zorder=1)
    draw_data(axes, residuals, "data − fit")
    label_below(axes, x_name, meaning, "What it leaves", legend=len(data.y) > MOST_DOTS)


def _small_panels(
    result: Fit, data: Data, by: object, names: Sequence[str], title: str, ax: Panels
) -> Figure:
    groups, labels = find_groups(by, len(data.y)), np.asarray(result.groups)[:MOST_GROUPS]
    if not np.isin(labels, groups.labels).all():
        raise ValueError("by lacks some of the fit's groups: pass the labels that it was made with")
    if len(result) > MOST_GROUPS:
        title += f": the first {MOST_GROUPS} of {len(result):,} groups"
    figure, panels = (
        _slide_of(len(labels), title) if ax is None else panels_for(ax, len(labels), "")
    )
    axis_names, entries = (names[0], names[-1]), {}
    for axes, name, own in zip(panels, labels, result, strict=False):
        rows = data.take(groups.rows_of(int(np.searchsorted(groups.labels, name)))).without_gaps()
        if len(rows.y):
            axis_names = _draw_fit(axes, own, rows, names)
        if data.x[0].dtype.kind != "M" or len(data.x) > 1:
            axes.locator_params("x", nbins=4)  # more would run together in a small panel
        heading = str(name) if own.ok else f"{name} (not fitted)"
        label(axes, *(("", "") if ax is None else axis_names), heading, legend=False)
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True):
            entries[text.split(",")[0].split(" (")[0]] = handle  # not the degree, nor the thinning
    if ax is None:
        figure.supxlabel(axis_names[0], size=13, parse_math=False)
        figure.supylabel(axis_names[1], size=13, parse_math=False)
        figure.legend(
            entries.values(), entries, loc="outside right center", fontsize=11, frameon=False
        )
    return figure


def _slide_of(count: int, title: str) -> tuple[Figure, list[Axes]]:
    rows = round(math.sqrt(count / 1.6)) or 1
    figure, panels = canvas(-(-count // rows), rows, title)
    figure.set_size_inches(SLIDE[0], min(figure.get_figheight(), SLIDE[1]))
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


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
    label_below(axes, "degree", "leave-one-out mse", "Cross-validation")
