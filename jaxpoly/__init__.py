"""Polynomial regression as pure JAX functions, and a Monte Carlo for bias and variance."""

import importlib
from types import ModuleType

from jaxpoly import learners
from jaxpoly._fitting.fit import fit
from jaxpoly._fitting.fitted import Fit, load
from jaxpoly._fitting.inverse import Inverse
from jaxpoly._fitting.selection import CrossValidation, cross_validate
from jaxpoly._fitting.solve import solve
from jaxpoly._lab.bootstrap import bootstrap
from jaxpoly._lab.decompose import bias_variance
from jaxpoly._lab.result import Decomposition, Sweep
from jaxpoly._lab.sweep import sweep
from jaxpoly._textbook.descent import Descent, descend, grad_step
from jaxpoly._textbook.model import features, loss, predict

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


def __getattr__(name: str) -> ModuleType:
    """`jaxpoly.plot` is imported when first used, because matplotlib is slow to import."""
    if name == "plot":
        return importlib.import_module("jaxpoly.plot")
    raise AttributeError(f"module 'jaxpoly' has no attribute {name!r}")
