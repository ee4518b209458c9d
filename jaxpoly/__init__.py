"""Polynomial regression as pure JAX functions, and a Monte Carlo for bias and variance."""

from jaxpoly._descent import Descent, descend, grad_step
from jaxpoly._fit import fit
from jaxpoly._fitted import Fit
from jaxpoly._model import features, loss, predict
from jaxpoly._selection import CrossValidation, cross_validate
from jaxpoly._solve import solve
