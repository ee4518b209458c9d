"""The types that every layer shares."""

import builtins
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

# Whichever the caller passed.
type Array = jax.Array | np.ndarray

# Python's own `abs`. A type checker cannot tell what it makes of an `Array`.
abs: Callable[[Any], Any] = builtins.abs

# A pytree of arrays.
type Tree = Any

# Something of x: as it is for one variable, and a plain tuple with one for each of several.
type PerVariable = Any

# The terms to fit: a power of x for each, or in several variables a tuple of exponents for each.
type Powers = tuple[Any, ...]
