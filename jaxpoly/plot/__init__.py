"""Results in, matplotlib figures out.

The figures are pyplot's, so `plt.show()`, `plt.savefig` and `plt.close` work on them.
"""

from jaxpoly.plot._curves import decomposition, fits, stacked_errors
from jaxpoly.plot._fit import fit
from jaxpoly.plot._style import BLUE, GREEN, ORANGE, PURPLE, RED, canvas, label, share_scale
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
    "share_scale",
    "stacked_errors",
    "tradeoff",
    "train_test",
]
