"""Polynomial regression as pure JAX functions, and a Monte Carlo for bias and variance."""

import importlib
from typing import TYPE_CHECKING

from jaxpoly._fitting.fit import fit
from jaxpoly._fitting.fitted import Fit, load
from jaxpoly._fitting.inverse import Inverse
from jaxpoly._fitting.selection import CrossValidation, cross_validate
from jaxpoly._fitting.solve import solve
from jaxpoly._textbook.descent import Descent, descend, grad_step
from jaxpoly._textbook.model import features, loss, predict

if TYPE_CHECKING:
    from jaxpoly import learners
    from jaxpoly import plot as plot
    from jaxpoly._lab.bootstrap import bootstrap
    from jaxpoly._lab.decompose import bias_variance
    from jaxpoly._lab.result import Decomposition, Sweep
    from jaxpoly._lab.sweep import sweep

# The laboratory and matplotlib are slow to import, so they wait until they are used.
_MODULES = ("learners", "plot")
_LABORATORY = {
    "Decomposition": "result",
    "Sweep": "result",
    "bias_variance": "decompose",
    "bootstrap": "bootstrap",
    "sweep": "sweep",
}

__all__ = [
    "CrossValidation",
    "Decomposition",
    "Descent",
    "Fit",
    "Inverse",
    "Sweep",
    "bias_variance",
    "bootstrap",
    "cross_validate",
    "descend",
    "features",
    "fit",
    "grad_step",
    "learners",
    "load",
    "loss",
    "predict",
    "solve",
    "sweep",
]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return importlib.import_module(f"jaxpoly.{name}")
    if name in _LABORATORY:
        module = importlib.import_module(f"jaxpoly._lab.{_LABORATORY[name]}")
        return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'jaxpoly' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot"]
