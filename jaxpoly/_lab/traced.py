"""A user's JAX function as a key to the compile cache: equal to another if it computes the same.

The function's identity would not do: a new lambda would recompile, and an old one whose globals or
arrays have changed would give a stale answer. Nor would the lowered text, which leaves out large
arrays and callbacks. So the key is the jaxpr itself, with the bytes of every array in it.
"""

import hashlib
import pickle
import random
from collections.abc import Callable, Hashable

import jax
import numpy as np
from jax.extend import core

from jaxpoly._runtime.compiling import numpy_rules
from jaxpoly._runtime.forks import require_jax
from jaxpoly._runtime.threads import in_background
from jaxpoly._types import Tree

# These operations hold Python functions that are new at each trace, so every call would compile
# again. Only the named jaxpr matters: nothing is differentiated, and a `vmap` rule agrees with it.
_BY_JAXPR = {
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
}


class Traced:
    """`function` at some argument shapes. Call it inside a program, under `vmap` if need be.

    `shapes` are `jax.ShapeDtypeStruct`s, and `result` holds those of what the function returns.
    Whatever the function raises is passed on; one of `UNTRACEABLE` means that JAX cannot trace it.
    The program must be compiled with the same `x64`.
    """

    def __init__(self, function: Callable, *shapes: jax.ShapeDtypeStruct, x64: bool = True) -> None:
        # The caller's own choice is local to this thread, and the trace is made in another.
        precision = jax.default_matmul_precision.value or "highest"

        def trace() -> tuple[core.ClosedJaxpr, Tree]:
            with jax.enable_x64(x64), numpy_rules(precision), jax.transfer_guard("allow"):
                # A new lambda, because JAX keeps the traces of a function that it has seen.
                return jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*shapes)

        require_jax()
        self._jaxpr, self.result = in_background(trace)
        self._tables: list[np.ndarray] = []  # the NumPy arrays that it closes over
        self._seen: dict[int, int] = {}  # inner jaxprs, each described once however often called
        self.fingerprint: list[Hashable] = []  # its numbers, and the names of its operations
        self._key = self._describe(self._jaxpr)
        self._hash, self._contents = hash(self._key), list(map(_digest, self._tables))

    def __call__(self, *args: Tree) -> Tree:
        results = core.jaxpr_as_fun(self._jaxpr)(*jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(self.result), results)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Traced) or self._key != other._key:
            return False
        return self.result == other.result and self._intact() and other._intact()

    def _intact(self) -> bool:
        """Whether its arrays are unchanged. A compiled program may share their memory."""
        return list(map(_digest, self._tables)) == self._contents

    def _describe(self, part: object) -> Hashable:
        """Any part of a jaxpr, as nested tuples."""
        if isinstance(part, core.Jaxpr | core.ClosedJaxpr):
            if id(part) not in self._seen:
                jaxpr = part.jaxpr if isinstance(part, core.ClosedJaxpr) else part
                constants = map(self._array, getattr(part, "consts", ()))
                whole = *constants, self._equations(jaxpr)
                self._seen[id(part)] = len(self._seen)
                return whole
            return self._seen[id(part)]
        if isinstance(part, tuple | list):
            return tuple(map(self._describe, part))
        if isinstance(part, dict):
            return tuple((name, self._describe(value)) for name, value in part.items())
        if isinstance(part, np.ndarray | jax.Array | float):
            return self._array(part)
        if isinstance(part, int):
            self.fingerprint.append(part)
        # A callback is among these. It is equal only to itself, and Python runs it afresh.
        return part if isinstance(part, Hashable) else object()

    def _equations(self, jaxpr: core.Jaxpr) -> Hashable:
        numbers: dict[object, int] = {}

        def names(atoms: list) -> Hashable:
            return tuple(
                (atom.aval, self._array(atom.val))
                if isinstance(atom, core.Literal)
                else (atom.aval, numbers.setdefault(atom, len(numbers)))
                for atom in atoms
            )

        lines = [names([*jaxpr.constvars, *jaxpr.invars])]
        for equation in jaxpr.eqns:
            name, params = equation.primitive.name, equation.params
            if name in _BY_JAXPR:
                params = {"call": params[_BY_JAXPR[name]]}
            elif name == "reduce":  # likewise, it has its `computation` as a jaxpr too
                params = params | {"computation": None}
            described = self._describe(params), names([*equation.invars, *equation.outvars])
            self.fingerprint.append(name)
            lines.append((equation.primitive, described))
        return *lines, names(list(jaxpr.outvars))

    def _array(self, value: object) -> Hashable:
        if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            return value.dtype, self._array(jax.random.key_data(value))
        with jax.transfer_guard("allow"):
            array = np.asarray(value)
        if not isinstance(value, jax.Array | np.generic | int | float | complex):
            self._tables.append(array)
        self.fingerprint.append(digest := _digest(array))
        return array.dtype, array.shape, digest


UNTRACEABLE = (jax.errors.JAXTypeError, jax.errors.JAXIndexError, jax.errors.UnexpectedTracerError)


class Unrepeatable(ValueError):
    """A function does not give the same thing each time, or it has drawn random numbers."""


def traced_twice(function: Callable, *shapes: jax.ShapeDtypeStruct, x64: bool = True) -> Traced:
    """`Traced`, unless the function draws from NumPy's or Python's generators.

    A trace would keep one such draw for ever. It shows in the global generators, or in a second
    trace that differs.
    """
    before = generator_states()
    first, second = (Traced(function, *shapes, x64=x64) for _ in range(2))
    if first.fingerprint != second.fingerprint or generator_states() != before:
        raise Unrepeatable
    return first


def generator_states() -> bytes:
    return pickle.dumps((np.random.get_state(legacy=False), random.getstate()))  # noqa: NPY002


def _digest(array: np.ndarray) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()
