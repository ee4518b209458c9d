"""Many bracketed roots at once, in NumPy.

The method of false position, with the scaling of N. Anderson and Å. Björck (1973), A new high order
method of regula falsi type for computing a root of an equation, BIT 13.
SciPy's `find_root` would serve, but importing it takes longer than inverting 100,000 fits.
"""

from typing import Protocol

import numpy as np

from jaxpoly._runtime.loops import fixed_point, some_series

TOLERANCE = 32 * np.finfo(float).eps
MOST_STEPS = 500  # most roots take under ten


class Function(Protocol):
    """A named tuple of arrays with the batch last, so that finished series can be left behind."""

    def __call__(self, u: np.ndarray, /) -> np.ndarray: ...


def roots_within(function: Function, edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A root between each two edges at which the values have opposite signs, and NaN elsewhere."""
    edges, signs = np.broadcast_to(edges, values.shape), np.sign(values)
    roots = np.full(values[1:].shape, np.nan)
    k, series = np.nonzero(signs[:-1] * signs[1:] < 0)
    if len(series):
        bracket = np.stack(
            [edges[k, series], edges[k + 1, series], values[k, series], values[k + 1, series]]
        )
        own = some_series(function, series)
        roots[k, series] = fixed_point(_step, bracket, own, MOST_STEPS)[1]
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
