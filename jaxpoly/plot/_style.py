"""What every figure shares: its size, colours and labels."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"


def canvas(columns: int = 1, rows: int = 1, title: str = "") -> tuple[Figure, list[Axes]]:
    """An empty figure that fits a slide, and its panels in reading order."""
    figure = Figure(
        figsize=(max(4.6 * columns, 8), 1.2 + 3.6 * rows), dpi=120, layout="constrained"
    )
    figure.suptitle(textwrap.fill(title, int(figure.get_figwidth() * 8)), size=15, parse_math=False)
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def label(axes: Axes, x: str, y: str, title: str = "", legend: bool = True, **placing: Any) -> None:
    """Name the axes and add the legend. The text is drawn as it is, never as markup."""
    axes.set_xlabel(x, size=13, parse_math=False)
    axes.set_ylabel(y, size=13, parse_math=False)
    axes.set_title(title, size=13, parse_math=False)
    axes.tick_params(labelsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    if legend and axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=11, **placing)


def mark(axes: Axes, x: float, y: float, name: str) -> None:
    axes.plot(x, y, "*", ms=20, color=GREEN, mec="white", zorder=5, label=name)
