"""Results in, matplotlib figures out. No window opens: call `savefig` on what is returned."""

from jaxpoly.plot._fit import fit
from jaxpoly.plot._laboratory import decomposition, stacked_errors, tradeoff
from jaxpoly.plot._style import BLUE, GREEN, ORANGE, PURPLE, RED, canvas, label

__all__ = [
    "BLUE",
    "GREEN",
    "ORANGE",
    "PURPLE",
    "RED",
    "canvas",
    "decomposition",
    "fit",
    "label",
    "stacked_errors",
    "tradeoff",
]
