"""Limits of size, and checks of single arguments."""

import math
import operator
from types import ModuleType

import numpy as np

from jaxpoly._runtime.arrays import as_array, is_concrete, on_host
from jaxpoly._types import Array

MAX_DEGREE = 100
MAX_TERMS = 1000  # in several variables
MAX_SERIES_SIZE = 10**9  # points × coefficients, in one series
MAX_BATCH_SIZE = 4 * 10**9  # numbers in a broadcast input, or in a result
CORNER = 64  # rows and columns of a square sigma that show whether it is a covariance matrix


def whole_number(name: str, value: object, least: int, most: float) -> int:
    """An integer within limits. Floats such as 1e6 count."""
    if not is_concrete(value):
        raise ValueError(f"{name} sets a shape, so it cannot be traced: make it a static argument")
    try:
        whole = isinstance(value, float | np.floating) and value.is_integer()  # type: ignore
        number = int(value) if whole else operator.index(value)  # type: ignore
    except TypeError:
        raise ValueError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be {least} or more, not {number}")
    if number > most:
        raise ValueError(f"{name} is limited to {most:,}, and {value} is more")
    return number


def non_negative(name: str, value: object) -> float:
    """One finite number that is not negative. A tracer is passed on unseen."""
    if type(value) is not float:
        array = as_array(name, value)
        if array.ndim:
            raise ValueError(f"{name} must be one number, not an array of shape {array.shape}")
        if not is_concrete(array):
            return array  # type: ignore[return-value]
        value = float(on_host(array))
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number, 0 or more, not {value}")
    return value


def flag(name: str, value: object) -> bool:
    if value is True or value is False:
        return value
    if not is_concrete(value):
        raise ValueError(f"{name} cannot be traced: make it a static argument")
    if isinstance(value, str) or np.ndim(value):  # type: ignore[arg-type]
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def ridges(ridge: object, size: int) -> Array | None:
    """The penalty as `(1,)` or `(size,)`, or None if it is known that there is none."""
    if type(ridge) is float and ridge == 0:
        return None
    array = as_array("ridge", ridge)
    if array.shape not in ((), (size,)):
        raise ValueError(
            f"ridge must be one number, or one for each of the {size} coefficients, but has shape "
            f"{array.shape}"
        )
    if not is_concrete(array):
        return array.reshape(-1)
    array = on_host(array)
    non_negative("ridge", float(array.min())), non_negative("ridge", float(array.max()))
    return array.astype(float).reshape(-1) if array.any() else None


def deviations(xp: ModuleType, sigma: Array) -> Array:
    """Refuse a covariance matrix, whose rows would pass for a batch. A traced one becomes NaN.

    Such a matrix is symmetric, and has |cᵢⱼ| ≤ √(cᵢᵢ cⱼⱼ). If that is an equality throughout, as
    with one sigma for all, it is taken for a batch.
    """
    if sigma.ndim < 2 or sigma.shape[-1] != sigma.shape[-2] or not sigma.size:
        return sigma
    corner = sigma[(0,) * (sigma.ndim - 2)][:CORNER, :CORNER]
    corner = on_host(corner) if is_concrete(corner) else corner
    correlation = corner / corner.diagonal() ** 0.5 / corner.diagonal()[:, None] ** 0.5
    possible = (abs(correlation - correlation.T) < 1e-4) & (abs(correlation) < 1 + 1e-4)
    is_covariance = possible.all() & (correlation < 1 - 1e-4).any()
    if not is_concrete(is_covariance):
        return xp.where(is_covariance, math.nan, sigma)
    if is_covariance:
        raise ValueError(
            "sigma looks like a covariance matrix, but is the standard deviation of each y: "
            "correlations cannot be fitted, and np.sqrt(np.diag(sigma)) leaves them out. If its "
            "rows are a batch, reshape the batch to (n, 1, n)"
        )
    return sigma


def check_size(what: str, size: int, limit: int = MAX_BATCH_SIZE) -> None:
    if size > limit:
        raise ValueError(f"{what} is limited to {limit:,}, and here it is {size:,}")


def batch_shape(what: str = "the leading axes", /, **shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The broadcast of the leading axes of the named arguments."""
    try:
        return np.broadcast_shapes(*shapes.values()) if any(shapes.values()) else ()
    except ValueError:
        found = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise ValueError(f"{what} do not broadcast: {found}") from None


def series_shape(arrays: dict[str, Array], sigma: Array | None) -> tuple[int, ...]:
    """The shape of the batch, once the last axes of x, y and sigma are seen to agree."""
    shapes = {name: array.shape for name, array in arrays.items()}
    if sigma is not None and sigma.ndim:
        shapes["sigma"] = sigma.shape
    first = next(iter(shapes))
    for name, shape in shapes.items():
        if not shape:
            raise ValueError(f"x and y must be arrays of points, but {name} is a single number")
        if shape[-1] != shapes[first][-1]:
            raise ValueError(
                f"{first} has {shapes[first][-1]} points but {name} has {shape[-1]}: points run "
                "along the last axis, unless axis= names another (flatten a column, or transpose)"
            )
    return batch_shape(**{name: shape[:-1] for name, shape in shapes.items()})


def check_values(arrays: dict[str, np.ndarray], sigma: np.ndarray | None, present: Array) -> None:
    """Refuse one series that holds an infinity in x or y, or a sigma that is not positive."""
    for name, values in arrays.items():
        if (bad := present & np.isinf(values)).any():
            raise ValueError(f"{name}[{bad.argmax()}] is infinite: use NaN to leave a point out")
    if sigma is not None and (bad := present & ~(sigma > 0)).any():
        raise ValueError(
            f"sigma must be positive, but at point {bad.argmax()} it is "
            f"{sigma[bad.argmax()]}: use inf to leave a point out"
        )
