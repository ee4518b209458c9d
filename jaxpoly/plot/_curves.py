"""Figures of one result along x."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxpoly._lab import table
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.settings import level
from jaxpoly._text.numbers import significant
from jaxpoly.plot._style import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    RED,
    Panels,
    label,
    own_scale,
    panels_for,
    share_scale,
    tint,
)

MOST_PANELS = 12
FEWEST_JOINED = 12  # with fewer x, a line between them would show what was never measured
MOST_DOTS = 5000  # of real data; more make a large file and no clearer figure


def decomposition(result: Decomposition, *, ax: Panels = None) -> Figure:
    """The mean fits against the truth, then bias² and variance stacked along x for each row.

    `ax` holds the axes to draw into: one, and one more for each row.

    >>> from jaxpoly import bias_variance
    >>> len(decomposition(bias_variance(design="grid")).axes)
    3
    """
    rows = _rows(result, None)
    figure, (curves, *panels) = panels_for(ax, 1 + len(rows), result.settings.heading())
    _draw_truth(curves, result)
    styles = itertools.product(["--", ":", "-."], [GREEN, RED, PURPLE, BLUE])
    for row, (dashes, colour) in zip(rows, styles, strict=False):
        text = f"mean fit, {level(result.labels[row])}"
        _draw_curve(curves, result, result.mean_curve[row], colour, dashes, text)
    label(curves, "x", "y", "The mean of all the fits")
    for row, axes in zip(rows, panels, strict=True):
        stacked_errors(axes, result, row)
        if result.status[row] == "infinite" and len(rows) > 1:
            own_scale(axes)
    if finite := [panels[row] for row in rows if result.status[row] != "infinite"]:
        share_scale(finite)
    return figure


def fits(
    result: Decomposition, rows: int | str | Sequence[int | str] | None = None, *, ax: Panels = None
) -> Figure:
    """Some single fits around the mean of all, against the truth, in a panel for each row.

    `rows` picks some: text is a label, and an integer a position. Wild fits may leave their panel.

    >>> from jaxpoly import bias_variance
    >>> fits(bias_variance(design="grid", noise=0.1), "degree 4").axes[0].get_title()
    'Degree 4'
    """
    chosen = _rows(result, rows)
    figure, panels = panels_for(ax, len(chosen), result.settings.heading())
    for row, axes in zip(chosen, panels, strict=True):
        singles = [fit for fit in result.sample_curves[row] if np.isfinite(fit).all()]
        for k, single in enumerate(singles):
            text = "" if k else f"{len(singles)} single fits"
            _draw_curve(axes, result, single, tint(BLUE, 0.35), "-", text, width=1)
        _draw_truth(axes, result)
        _draw_curve(axes, result, result.mean_curve[row], RED, "--", "mean of all fits")
        axes.set_ylim(*_range_of_fits(result, row))
        label(axes, "x", "y", _title(result, row))
    share_scale(panels)
    return figure


def stacked_errors(axes: Axes, result: Decomposition, row: int | str) -> None:
    """Draw one row's bias², variance and noise along x, on a scale that suits them.

    >>> from jaxpoly import bias_variance, plot
    >>> figure, (axes,) = plot.canvas()
    >>> stacked_errors(axes, bias_variance(design="grid"), 0)
    """
    (row,) = _rows(result, row)
    order, status = np.argsort(result.x), result.status[row]
    at_least = "at least " if status == "heavy-tailed" else ""
    steady = "mean " if result.settings.noise_text else ""
    bias2, variance, noise = (
        significant(a[row]) for a in (result.bias2, result.variance, result.noise)
    )
    layers = [
        (f"{table.bias_name(result.settings)}, mean {bias2}", result.bias2_curve[row], BLUE),
        (f"variance, mean {at_least}{variance}", result.variance_curve[row], ORANGE),
    ]
    if result.noise[row] > 0:
        layers.append((f"noise, {steady}{noise}", result.noise_curve, "silver"))
    floor = np.zeros(len(order))
    for text, curve, colour in layers:
        if np.isfinite(curve).any():
            top = floor + np.nan_to_num(curve[order])
            _fill(axes, result, floor, top, colour, text)
            floor = top
    ceiling = 1.35 * floor.max() or 1.0
    if status == "infinite":  # it fills the panel, so that it cannot be taken for a small error
        text = f"variance, infinite\n(median mse {significant(result.median_mse[row], 2)})"
        ceiling *= 3
        _fill(axes, result, floor, np.full(len(order), ceiling), ORANGE, text, hatch="//")
    axes.margins(x=0.02)
    axes.set_ylim(0, ceiling)
    label(axes, "x", "squared error", _title(result, row), loc="upper right", framealpha=1)


def _rows(result: Decomposition, rows: int | str | Sequence[int | str] | None) -> list[int]:
    if not isinstance(result, Decomposition):
        raise ValueError("this plot takes one Decomposition: pick one from the sweep by position")
    if result.x.ndim > 1:
        raise ValueError("x has several features, so there is no curve to draw: use plot.tradeoff")
    labels = result.labels
    places: dict[object, int] = {text: k for k, text in enumerate(labels)}
    places |= {k: k % len(labels) for k in range(-len(labels), len(labels))}
    wanted = range(len(labels)) if rows is None else np.ravel(np.array(rows, object))
    if unknown := [row for row in wanted if row not in places]:
        raise ValueError(
            f"there is no row {unknown[0]!r}: give a position from 0 to {len(labels) - 1}, or a "
            f"label as text, of {', '.join(map(repr, labels))}"
        )
    if not 0 < len(wanted) <= MOST_PANELS:
        raise ValueError(f"a figure holds 1 to {MOST_PANELS} rows: use fewer, or plot.tradeoff")
    return [places[row] for row in wanted]


def _title(result: Decomposition, row: int) -> str:
    name = result.labels[row].capitalize() if result.degrees.size else level(result.labels[row])
    notes = {"infinite": ": the variance is infinite", "heavy-tailed": " (heavy-tailed)"}
    return name + notes.get(result.status[row], "")


def _range_of_fits(result: Decomposition, row: int) -> tuple[float, float]:
    """All of the truth, and the fits as far as its own range again on either side."""
    curves = np.r_[result.truth, result.sample_curves[row].ravel(), result.mean_curve[row]]
    typical = np.nanquantile(curves, [0.1, 0.9])
    lo, hi = min(result.truth.min(), typical[0]), max(result.truth.max(), typical[1])
    room = (hi - lo) or 1.0
    lo, hi = max(np.nanmin(curves), lo - room), min(np.nanmax(curves), hi + room)
    return lo - 0.05 * room, hi + 0.05 * room


def _draw_truth(axes: Axes, result: Decomposition) -> None:
    if not result.settings.from_data:
        _draw_curve(axes, result, result.truth, "black", "-", "truth")
        return
    stride = -(-len(result.x) // MOST_DOTS)
    text = f"data (1 row in {stride})" if stride > 1 else "data"
    axes.plot(result.x[::stride], result.truth[::stride], ".", color="grey", zorder=1, label=text)


def _draw_curve(
    axes: Axes,
    result: Decomposition,
    y: np.ndarray,
    colour: str,
    dashes: str,
    text: str,
    width: float = 2.5,
) -> None:
    order = np.argsort(result.x)
    if len(order) < FEWEST_JOINED:
        marker = {"-": "_", "--": "o", ":": "s", "-.": "D"}[dashes]
        size = 24 if dashes == "-" else 7
        axes.plot(result.x, y, marker, color=colour, ms=size, mew=width, label=text)
    else:
        axes.plot(result.x[order], y[order], dashes, color=colour, lw=width, label=text)


def _fill(
    axes: Axes,
    result: Decomposition,
    bottom: np.ndarray,
    top: np.ndarray,
    colour: str,
    text: str,
    hatch: str | None = None,
) -> None:
    x = np.sort(result.x)
    if len(x) >= FEWEST_JOINED:
        axes.fill_between(
            x, bottom, top, facecolor=colour, lw=0, hatch=hatch, ec="white", label=text
        )
        return
    gaps = np.diff(np.unique(x))
    width = max(0.6 * gaps.min(), np.ptp(x) / 100) if gaps.size else 0.5
    axes.bar(
        x, top - bottom, width, bottom, color=colour, lw=0, hatch=hatch, ec="white", label=text
    )
    axes.set_xlim(x[0] - 1.5 * width, x[-1] + 1.5 * width)
    if not gaps.size:
        axes.set_xticks(x[:1])
