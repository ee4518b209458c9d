"""Figures of errors against the degree, the model, the points, the ridge or the noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator

from jaxpoly._lab import table
from jaxpoly._lab.table import Row
from jaxpoly.plot import _style
from jaxpoly.plot._arrange import Arrangement, Results, arrange
from jaxpoly.plot._style import BLUE, GREEN, ORANGE, PURPLE, RED, Panels, tint

DEPTH = 1e4  # a part this many times below the least total may leave the panel
# Where the least total is at neither end, the panel closes in on that U. It runs from the least
# over U_DEPTH up to the least times U_HEIGHT, or twice the largest bias² + noise if that is more.
U_DEPTH, U_HEIGHT = 30, 10
WIDE = 20  # an axis whose ends differ by this factor is drawn in logarithms
PLAIN_TICKS = 500  # and below this factor is marked 1, 2, 5, 10 rather than in powers of ten
LONG_TICKS = 40  # characters in all the labels along an axis, past which they are slanted
BAND = "± 2 standard errors"


class Line(NamedTuple):
    key: str  # of a row
    text: str
    colour: str
    width: float = 2.5


TRAINING = Line("train_mse", "training error", GREEN)


def tradeoff(
    results: Results,
    *,
    along: str | None = None,
    xscale: str | None = None,
    yscale: str = "log",
    ax: Panels = None,
) -> Figure:
    """Bias², variance, noise and their sum, beside the training error.

    Where a sum is infinite or only a lower bound, the median is drawn too.

    Args:
        results: a `Decomposition`, a sweep, or a list of results of one experiment.
        along: `"degree"`, `"model"`, `"points"`, `"ridge"` or `"noise"`. By default whichever has
            the most values. The others get a panel for each of their combinations. Labels that
            are all numbers are placed as numbers.
        xscale, yscale: `"linear"` or `"log"`. By default x is in logarithms if it spans far.
        ax: the axes to draw into, one for each panel.

    >>> from jaxpoly import sweep
    >>> results = sweep(degrees=1, design="grid", noise=0.1, points=[5, 10, 20])
    >>> tradeoff(results, yscale="linear").axes[0].get_xlabel()
    'points'
    """
    layout = arrange(results, along)
    lines = (
        TRAINING._replace(width=1),
        # The parts are wider than their sum, so that one which is all of it still shows.
        Line("bias2", layout.bias_name, BLUE, 3.5),
        Line("variance", "variance", ORANGE, 3.5),
        Line("mse", "their sum (mse)", "black", 1.8),
    )
    return _figure(layout, lines, xscale, yscale, ax)


def train_test(
    results: Results,
    *,
    along: str | None = None,
    xscale: str | None = None,
    yscale: str = "log",
    ax: Panels = None,
) -> Figure:
    """The error on the training points, and on new ones. The arguments are those of `tradeoff`.

    >>> from jaxpoly import bias_variance
    >>> result = bias_variance(degrees=range(5), design="grid", noise=0.1)
    >>> train_test(result).axes[0].get_xlabel()
    'degree'
    """
    lines = TRAINING, Line("mse", "test error (mse)", "black")
    return _figure(arrange(results, along), lines, xscale, yscale, ax)


def _figure(
    layout: Arrangement, lines: Sequence[Line], xscale: str | None, yscale: str, ax: Panels
) -> Figure:
    if yscale not in ("linear", "log") or xscale not in ("linear", "log", None):
        raise ValueError("xscale and yscale must be 'linear' or 'log'")
    figure, panels = _style.panels_for(ax, len(layout.panels), layout.title)
    best = table.best_row(layout.rows) if len(layout.rows) > 1 else None
    for axes, rows in zip(panels, layout.panels.values(), strict=True):
        axes.set(yscale=yscale, ylim=_limits(rows, lines, yscale), ylabel="squared error")
    _style.share_scale(panels)
    for axes, (title, rows) in zip(panels, layout.panels.items(), strict=True):
        x = np.array([layout.places[row[layout.along]] for row in rows])
        _scale_x(axes, layout, xscale)
        for line in lines:
            _draw_line(axes, x, rows, line, joined=layout.ticks is None)
        _draw_verdicts(axes, x, rows, joined=layout.ticks is None)
        if best is not None and any(row is best for row in rows):
            _style.mark(axes, layout.places[best[layout.along]], best["mse"], "best")
        names = table.NAMES[layout.along], axes.get_ylabel()
        _style.label(axes, *names, title, legend=ax is not None)
    if ax is None:
        entries = {
            text: handle
            for axes in panels
            for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if any(row["mse_se"] > 0 for row in layout.rows):
            entries[BAND] = Patch(color=tint("black", 0.2), lw=0)
        handles = entries.values()
        figure.legend(handles, entries, loc="outside lower center", ncols=4, fontsize=11)
    return figure


def _column(rows: list[Row], key: str) -> np.ndarray:
    values = np.array([row[key] for row in rows], float)
    return np.where(np.isfinite(values), values, np.nan)


def _is_doubtful(rows: list[Row]) -> np.ndarray:
    return np.array([row["status"] in ("heavy-tailed", "infinite") for row in rows])


def _limits(rows: list[Row], lines: Sequence[Line], yscale: str) -> tuple[float, float]:
    """The ends of the y axis. A lower bound may be vast, so the median stands in for it."""
    totals = np.where(_is_doubtful(rows), _column(rows, "median_mse"), _column(rows, "mse"))
    noise = np.nan_to_num(_column(rows, "noise"))
    parts = np.r_[totals, noise, *(_column(rows, line.key) for line in lines)]
    if not (totals > 0).any():
        return (0.0, 1.0) if yscale == "linear" else (0.1, 10.0)
    least, highest, depth = totals[totals > 0].min(), np.nanmax(totals), DEPTH
    ceiling = depth * highest
    ends = 0, len(totals) - 1
    has_peak = highest > U_HEIGHT * np.nanmax(np.r_[0, totals[[0, -1]]])  # as in double descent
    if np.nanargmin(totals) not in ends and not has_peak:
        underfit = np.nanmax(np.r_[0, (_column(rows, "bias2") + noise)[~_is_doubtful(rows)]])
        ceiling, depth = max(U_HEIGHT * least, 2 * underfit), U_DEPTH
    if yscale == "linear":
        return 0.0, 1.15 * min(highest, ceiling)
    return parts[parts >= least / depth].min() / 1.5, 2 * min(np.nanmax(parts), ceiling)


def _draw_line(axes: Axes, x: np.ndarray, rows: list[Row], line: Line, joined: bool) -> None:
    y, band = _column(rows, line.key), 2 * np.nan_to_num(_column(rows, f"{line.key}_se"))
    if line.key in ("variance", "mse"):
        band[_is_doubtful(rows)] = 0  # such an error bar is not to be trusted
    floor, ceiling = axes.get_ylim()
    below, y = y < floor, np.maximum(y, floor)  # a logarithmic scale has no place for 0
    lower, pale = np.maximum(y - band, floor), tint(line.colour, 0.25)
    if joined and len(x) > 1:
        axes.fill_between(x, lower, np.maximum(y + band, floor), color=pale, lw=0, zorder=0.5)
        axes.plot(x, y, "o-", color=line.colour, lw=line.width, ms=3 + line.width, label=line.text)
    else:  # nothing lies between two models
        axes.vlines(x, lower, np.maximum(y + band, floor), color=pale, lw=16, zorder=0.5)
        marker = "D" if line.key == "mse" else "o"
        axes.plot(x, y, marker, color=line.colour, ms=10, mec="white", label=line.text)
    if below.any():
        _on_edge(axes, x[below], 0, "v", line.colour, "below the scale")
    if line.key == "mse" and (above := y > ceiling).any():
        _on_edge(axes, x[above], 1, "^", line.colour, "above the scale")


def _draw_verdicts(axes: Axes, x: np.ndarray, rows: list[Row], joined: bool) -> None:
    status, noise = np.array([row["status"] for row in rows]), _column(rows, "noise")
    if noise[0] > 0 and (noise == noise[0]).all():
        axes.axhline(noise[0], color="grey", ls="--", lw=2, label="noise")
    elif (noise > 0).any():
        axes.plot(x, noise, "_--", color="grey", lw=2, ms=14, mew=2, label="noise")
    if _is_doubtful(rows).any():
        style = "s:" if joined else "s"
        axes.plot(x, _column(rows, "median_mse"), style, color=PURPLE, lw=2.5, label="median mse")
    if (heavy := status == "heavy-tailed").any():
        mse = _column(rows, "mse")[heavy]
        axes.plot(x[heavy], mse, "^", ms=12, color=RED, label="only a lower bound")
    if (infinite := status == "infinite").any():
        _on_edge(axes, x[infinite], 1, "X", RED, "infinite variance")


def _on_edge(axes: Axes, x: np.ndarray, edge: int, marker: str, colour: str, text: str) -> None:
    """Mark values that are off the scale, at the bottom (0) or the top (1) of the panel."""
    place, heights = axes.get_xaxis_transform(), np.full(len(x), edge)
    axes.plot(x, heights, marker, ms=11, color=colour, label=text, transform=place, clip_on=False)


def _scale_x(axes: Axes, layout: Arrangement, xscale: str | None) -> None:
    x = np.array(list(layout.places.values()))
    if layout.ticks is not None:
        axes.set_xticks(x, layout.ticks, parse_math=False)
        axes.set_xlim(-0.5, len(x) - 0.5)
        if sum(map(len, layout.ticks)) > LONG_TICKS:
            for text in axes.get_xticklabels():
                text.set(rotation=30, ha="right", rotation_mode="anchor")
        return
    positive = x[x > 0]
    if xscale is None:
        spans_far = positive.size and x.min() >= 0 and x.max() > WIDE * positive.min()
        is_even = np.ptp(np.diff(np.sort(x))) == 0 if len(x) > 2 else False
        xscale = "log" if spans_far and not is_even and layout.along != "degree" else "linear"
    if xscale == "log" and len(positive) == len(x):
        axes.set_xscale("log")
        if x.max() < PLAIN_TICKS * x.min() and layout.along != "ridge":
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
    elif xscale == "log" and positive.size:  # with room for 0
        axes.set_xscale("symlog", linthresh=positive.min())
    elif (x == x.round()).all():
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
