"""The types that every layer shares."""

from collections.abc import Sequence
from types import ModuleType
from typing import TypeAlias

import jax
import numpy as np

# Whichever the caller passed.
Array: TypeAlias = jax.Array | np.ndarray

# A lone series may have a plain number where a batch has an array.
Number: TypeAlias = Array | float

# Arrays of one shape, indexed by k: a sequence of them, or one array with k as its first axis.
Stack: TypeAlias = Sequence[Array] | Array

# What the mathematics computes with: `_runtime.numpy_ops` or `_runtime.jax_ops`.
Namespace: TypeAlias = ModuleType
