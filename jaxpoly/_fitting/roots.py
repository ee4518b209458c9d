"""Many bracketed roots at once, in NumPy.

The method of false position, with the scaling of N. Anderson and Å. Björck (1973), A new high order
method of regula falsi type for computing a root of an equation, BIT 13.
"""

from typing import Protocol

import numpy as np

from jaxpoly._runtime import numpy_ops
from jaxpoly._runtime.numpy_ops import some_lanes

TOLERANCE = 32 * np.finfo(float).eps
MOST_STEPS = 500  # most roots take under ten


class Function(Protocol):
    """A named tuple of arrays with lanes, so that finished lanes can be left behind."""

    def __call__(self, u: np.ndarray, /) -> np.ndarray: ...


def roots_within(function: Function, edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A root between each two edges at which the values have opposite signs, and NaN elsewhere."""
    edges, signs = np.broadcast_to(edges, values.shape), np.sign(values)
    roots = np.full(values[1:].shape, np.nan)
    k, lane = np.nonzero(signs[:-1] * signs[1:] < 0)
    if len(lane):
        bracket = np.stack(
            [edges[k, lane], edges[k + 1, lane], values[k, lane], values[k + 1, lane]]
        )
        own = some_lanes(function, lane)
        roots[k, lane] = numpy_ops.fixed_point(_step, bracket, own, MOST_STEPS)[1]
    return roots


def _step(state: np.ndarray, function: Function) -> tuple[np.ndarray, np.ndarray]:
    a, b, at_a, at_b = state
    # A step of at least the tolerance ends by crossing the root, which then is surely bracketed.
    step, least = (a - b) * (at_b / (at_b - at_a)), TOLERANCE * np.abs(b)
    step = np.fmin(np.fmax(np.abs(step), least), np.abs(a - b))
    new = b + np.copysign(step, a - b)
    at_new = function(new)
    ratio = at_new / at_b
    same_side = ratio > 0
    # Scaling the end that stays pulls the next guess across the root.
    at_a = np.where(same_side, at_a * np.fmax(1 - ratio, 0.1), at_b)
    a = np.where(same_side, a, b)
    done = ~(np.abs(new - a) > 2 * least) | ~(np.abs(at_new) > 0)
    # Of two ends this close, the answer is the one where the function is nearer to 0.
    new = np.where(done & (np.abs(ratio) > 1), b, new)
    return np.stack([a, new, at_a, at_new]), done
