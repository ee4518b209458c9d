"""Figures of the laboratory."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from jaxpoly._lab import table
from jaxpoly._lab.result import Decomposition
from jaxpoly.plot._style import BLUE, GREEN, ORANGE, PURPLE, RED, canvas, label, mark


def decomposition(result: Decomposition) -> Figure:
    """The mean fits against the truth, then bias² and variance stacked along x for each degree."""
    figure, (curves, *panels) = canvas(1 + len(result.degrees), 1, _title([result]))
    order = np.argsort(result.x)
    curves.plot(result.x[order], result.truth[order], color="black", lw=2.5, label="truth")
    for degree, mean, colour in zip(
        result.degrees, result.mean_curve, itertools.cycle([GREEN, RED, PURPLE])
    ):
        curves.plot(
            result.x[order],
            mean[order],
            "--",
            color=colour,
            lw=2.5,
            label=f"mean fit, degree {degree}",
        )
    label(curves, "x", "y", "The mean of all the fits")
    for row, axes in enumerate(panels):
        stacked_errors(axes, result, row)
    return figure


def stacked_errors(axes: Axes, result: Decomposition, row: int) -> None:
    """Draw one degree's bias², variance and noise along x, on a scale of their own."""
    order, status = np.argsort(result.x), result.status[row]
    at_least = "at least " * (status == "heavy-tailed")
    layers = [
        (f"bias², mean {result.bias2[row]:.3g}", result.bias2_curve[row], BLUE),
        (
            f"variance, mean {at_least}{result.variance[row]:.3g}",
            result.variance_curve[row],
            ORANGE,
        ),
        (
            f"noise, {result.noise[row]:.3g}",
            np.full(len(order), result.noise[row] or np.nan),
            "silver",
        ),
    ]
    if drawn := [(name, y[order], colour) for name, y, colour in layers if np.isfinite(y).all()]:
        names, heights, colours = zip(*drawn, strict=True)
        axes.stackplot(result.x[order], heights, labels=names, colors=colours)
    axes.margins(x=0.02)
    note = {"infinite": ": the variance is infinite", "heavy-tailed": " (heavy-tailed)"}.get(
        status, ""
    )
    label(axes, "x", "squared error", f"Degree {result.degrees[row]}{note}", loc="upper right")
    axes.set_ylim(0, axes.get_ylim()[1] * 1.2)


def tradeoff(results: Decomposition | Sequence[Decomposition]) -> Figure:
    """Bias², variance, noise and their sum, against degree, points or ridge.

    Whichever has the most values runs along the x axis. The other two
    get a panel for each of their combinations.
    """
    results = [results] if isinstance(results, Decomposition) else results
    rows = [row for result in results for row in result.rows()]
    levels = {name: len({row[name] for row in rows}) for name in ("degree", "ridge", "points")}
    along = max(levels, key=levels.__getitem__)
    groups: dict[str, list[table.Row]] = {}
    for row in sorted(rows, key=lambda row: row[along]):
        others = [
            f"{name} {row[name]:g}"
            for name in levels
            if name != along and (levels[name] > 1 or name == "degree")
        ]
        groups.setdefault(", ".join(others), []).append(row)
    columns = min(len(groups), 3)
    figure, panels = canvas(columns, -(-len(groups) // columns), _title(results))
    for axes, (title, group) in zip(panels, groups.items(), strict=False):
        _tradeoff_panel(axes, group, along, table.best_row(rows))
        label(axes, along, "squared error", title, legend=False)
    for axes in panels[len(groups) :]:
        axes.remove()
    parts = np.array([[row[name] for name in ("mse", "bias2", "variance")] for row in rows])
    parts = np.where(np.isfinite(parts) & (parts > 0), parts, np.nan)
    if np.isfinite(parts).any():  # one scale for all, down to where a part stops mattering
        least = max(np.nanmin(parts), np.nanmin(np.fmax.reduce(parts, 1)) / 1e4)
        for axes in figure.axes:
            axes.set(yscale="log", ylim=(least / 2, np.nanmax(parts) * 3))
    entries = {
        name: handle
        for a in figure.axes
        for handle, name in zip(*a.get_legend_handles_labels(), strict=True)
    }
    entries["± 2 standard errors"] = Patch(color="grey", alpha=0.25, lw=0)
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, fontsize=11)
    return figure


def _title(results: Sequence[Decomposition]) -> str:
    return table.experiment(results[0].setup, [row for r in results for row in r.rows()])


def _tradeoff_panel(axes: Axes, rows: list[table.Row], along: str, best: table.Row | None) -> None:
    def column(name: str) -> np.ndarray:
        return np.array([row[name] for row in rows])

    x, status, mse = column(along), column("status"), column("mse")
    for name, text, colour in (
        ("bias2", "bias²", BLUE),
        ("variance", "variance", ORANGE),
        ("mse", "their sum (mse)", "black"),
    ):
        y = np.where(np.isfinite(column(name)), column(name), np.nan)
        band = 2 * np.nan_to_num(column(f"{name}_se"))
        axes.plot(x, y, "o-", color=colour, lw=2.5, label=text)
        axes.fill_between(x, np.maximum(y - band, y / 10), y + band, color=colour, alpha=0.25, lw=0)
    if noise := rows[0]["noise"]:
        axes.axhline(noise, color="grey", ls="--", lw=2, label="noise")
    if (heavy := status == "heavy-tailed").any():
        axes.plot(x[heavy], mse[heavy], "^", ms=12, color=RED, label="only a lower bound")
    if (infinite := status == "infinite").any():
        top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(
            x[infinite],
            [1] * infinite.sum(),
            "X",
            ms=11,
            color=RED,
            label="infinite variance",
            **top,
        )
    if best is not None and best in rows:
        mark(axes, best[along], best["mse"], "best")
    if along == "ridge" and x.min() == 0:
        axes.set_xscale("symlog", linthresh=x[x > 0].min())
    elif along != "degree" and x.max() > 20 * x.min():
        axes.set_xscale("log")
    elif along != "ridge":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
