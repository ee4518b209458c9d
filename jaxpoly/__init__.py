"""Polynomial regression as pure JAX functions, and a Monte Carlo for bias and variance."""

from jaxpoly._fitting.fit import fit
from jaxpoly._fitting.fitted import Fit, load
from jaxpoly._fitting.inverse import Inverse
from jaxpoly._fitting.selection import CrossValidation, cross_validate
from jaxpoly._fitting.solve import solve
from jaxpoly._textbook.descent import Descent, descend, grad_step
from jaxpoly._textbook.model import features, loss, predict

# The laboratory and matplotlib are slow to import, so they wait until they are used.
lazy from jaxpoly import learners
lazy from jaxpoly import plot as plot
lazy from jaxpoly._lab.bootstrap import bootstrap
lazy from jaxpoly._lab.decompose import bias_variance, sweep
lazy from jaxpoly._lab.result import Decomposition, Sweep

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
