"""One variable or several: x is one array, or a tuple with an array for each variable."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from jaxpoly._types import Array, PerVariable, Powers


def is_several(x: PerVariable) -> bool:
    return type(x) is tuple


def as_tuple(x: PerVariable) -> tuple:
    return x if is_several(x) else (x,)


def per_variable(function: Callable, x: PerVariable, *more: PerVariable) -> PerVariable:
    """`function(x, *more)` for each variable. If it returns a pair, the result is a pair too."""
    if not is_several(x):
        return function(x, *more)
    results = tuple(map(function, x, *more, strict=True))
    return tuple(zip(*results, strict=True)) if type(results[0]) is tuple else results


def for_all(test: Callable, x: PerVariable) -> Array:
    """Where an elementwise test holds in every variable."""
    return functools.reduce(operator.and_, map(test, x)) if is_several(x) else test(x)


def total_degree(term: int | tuple[int, ...]) -> int:
    return term if isinstance(term, int) else sum(term)


def has_constant(powers: Powers) -> bool:
    """The solver takes its terms in order of degree, so the constant can only be the first."""
    return bool(powers) and total_degree(powers[0]) == 0


def coefficient_count(powers: Powers) -> int:
    """One variable has a coefficient for each power up to the degree; several, for each term."""
    return len(powers) if powers and is_several(powers[0]) else max(powers, default=0) + 1


def are_fitted(powers: Powers) -> np.ndarray:
    """Which of the coefficients are fitted. The others are 0."""
    size = coefficient_count(powers)
    return np.array([size == len(powers) or k in powers for k in range(size)])
