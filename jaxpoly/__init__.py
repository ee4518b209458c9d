"""Polynomial regression as pure JAX functions, and a Monte Carlo for bias and variance."""

from jaxpoly._descent import Descent, descend, grad_step
from jaxpoly._fit import fit
from jaxpoly._fitted import Fit
from jaxpoly._lab.decompose import bias_variance
from jaxpoly._lab.result import Decomposition
from jaxpoly._model import features, loss, predict
from jaxpoly._selection import CrossValidation, cross_validate
from jaxpoly._solve import solve

__all__ = [
    "CrossValidation",
    "Decomposition",
    "Descent",
    "Fit",
    "bias_variance",
    "cross_validate",
    "descend",
    "features",
    "fit",
    "grad_step",
    "loss",
    "predict",
    "solve",
]
