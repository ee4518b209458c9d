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
