"""Results in, matplotlib figures out.

No window opens: call `savefig` on what is returned, or let a notebook show it.
"""

from jaxpoly.plot._curves import decomposition, fits, stacked_errors
from jaxpoly.plot._fit import fit
from jaxpoly.plot._style import BLUE, GREEN, ORANGE, PURPLE, RED, canvas, label
from jaxpoly.plot._sweeps import tradeoff, train_test

__all__ = [
    "BLUE",
    "GREEN",
    "ORANGE",
    "PURPLE",
    "RED",
    "canvas",
    "decomposition",
    "fit",
    "fits",
    "label",
    "stacked_errors",
    "tradeoff",
    "train_test",
]
