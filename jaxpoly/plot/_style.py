"""What every figure shares: its size, colours and labels."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike
lazy from IPython.display import display  # only once IPython has called on a figure
lazy from matplotlib import pyplot

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
FLATTENED = 0.1  # a panel is, if it would use less of a shared scale than this

type Panels = Axes | Iterable[Axes] | None


class NotebookFigure(Figure):
    """A notebook shows it once, whether or not it is the value of its cell."""

    def _ipython_display_(self) -> None:
        # The inline backend shows every open figure when the cell ends. So close this one, which is
        # being shown now, and let the cell's earlier ones go first.
        if "inline" in pyplot.get_backend():
            opened = [pyplot.figure(number) for number in pyplot.get_fignums()]
            earlier = opened[: opened.index(self)] if self in opened else []
            display(*[figure for figure in earlier if isinstance(figure, NotebookFigure)])
            pyplot.close(self)
        raise NotImplementedError  # by which IPython goes on to show it in the usual way

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=90)
        return image.getvalue()


def canvas(columns: int = 1, rows: int = 1, title: str = "") -> tuple[Figure, list[Axes]]:
    """An empty figure that fits a slide, and its panels in reading order."""
    size = max(4.6 * columns, 8), 1.2 + 3.6 * rows
    figure = pyplot.figure(FigureClass=NotebookFigure, figsize=size, dpi=120, layout="constrained")
    figure.suptitle(textwrap.fill(title, int(figure.get_figwidth() * 8)), size=15, parse_math=False)
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def panels_for(ax: Panels, count: int, title: str) -> tuple[Figure, list[Axes]]:
    """The caller's axes, or else a new figure with this many."""
    if ax is None:
        columns = 2 if count == 4 else min(count, 3)
        figure, panels = canvas(columns, -(-count // columns), title)
        for spare in panels[count:]:
            spare.remove()
        return figure, panels[:count]
    panels = list(np.ravel(np.asarray(ax, object)))
    if len(panels) != count or not all(isinstance(axes, Axes) for axes in panels):
        raise ValueError(f"this plot has {count} panel(s), so ax must be as many matplotlib axes")
    return panels[0].figure.figure, panels


def share_scale(panels: Sequence[Axes]) -> None:
    """Give labelled panels one y scale. If that would flatten any, say that each has its own."""
    limits = np.array([axes.get_ylim() for axes in panels])
    spans = panels[0].yaxis.get_transform().transform(limits.ravel()).reshape(-1, 2)
    for axes in panels:
        if np.diff(spans).min() >= FLATTENED * np.ptp(spans):
            axes.set_ylim(limits.min(), limits.max())
        else:
            own_scale(axes)


def own_scale(axes: Axes) -> None:
    """Say on the y axis that it is not shared with the other panels."""
    axes.yaxis.label.set_text(f"{axes.get_ylabel()} (own scale)")


def tint(colour: str, strength: float) -> str:
    """A paler colour that is opaque. EPS has no transparency, so draw it beneath the data."""
    red, green, blue = 1 - strength * (1 - np.array(to_rgb(colour)))
    return to_hex((red, green, blue))


def label(axes: Axes, x: str, y: str, title: str = "", legend: bool = True, **placing: Any) -> None:
    """Name the axes and add the legend. The text is drawn as it is, never as markup."""
    axes.set_xlabel(x, size=13, parse_math=False)
    axes.set_ylabel(y, size=13, parse_math=False)
    axes.set_title(title, size=13, parse_math=False)
    axes.tick_params(labelsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    if legend and axes.get_legend_handles_labels()[0]:
        as_plain_text(axes.legend(fontsize=11, **placing).get_texts())


def as_plain_text(texts: Iterable[Text]) -> None:
    for text in texts:
        text.set_parse_math(False)


def mark(axes: Axes, x: ArrayLike, y: ArrayLike, name: str) -> None:
    axes.plot(x, y, "*", ms=20, color=GREEN, mec="white", zorder=5, label=name)
