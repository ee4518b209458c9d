"""The types that every layer shares."""

from types import ModuleType
from typing import TypeAlias

import jax
import numpy as np

# Whichever the caller passed.
Array: TypeAlias = jax.Array | np.ndarray

# What the mathematics computes with: `_runtime.numpy_ops` or `_runtime.jax_ops`.
Namespace: TypeAlias = ModuleType
