"""Polynomial regression as pure JAX functions, and a Monte Carlo for bias and variance."""

import importlib
from types import ModuleType

from jaxpoly import learners
from jaxpoly._descent import Descent, descend, grad_step
from jaxpoly._fit import fit
from jaxpoly._fitted import Fit
from jaxpoly._lab.bootstrap import bootstrap
from jaxpoly._lab.decompose import bias_variance
from jaxpoly._lab.result import Decomposition, Sweep
from jaxpoly._lab.sweep import sweep
from jaxpoly._model import features, loss, predict
from jaxpoly._selection import CrossValidation, cross_validate
from jaxpoly._solve import solve

__all__ = [
    "CrossValidation",
    "Decomposition",
    "Descent",
    "Fit",
    "Sweep",
    "bias_variance",
    "bootstrap",
    "cross_validate",
    "descend",
    "features",
    "fit",
    "grad_step",
    "learners",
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
