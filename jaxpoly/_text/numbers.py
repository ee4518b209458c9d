"""How many digits a number is shown with. Decided here, once."""

import math

import numpy as np

MOST_DIGITS = 15  # that a float64 always holds


def significant(value: float, digits: int = 3) -> str:
    """A measured value, to some significant digits."""
    return f"{value:.{digits}g}"


def rounded(value: float, digits: int = 2) -> str:
    """As `significant`, but 1234 is 1200 and not 1.2e+03."""
    return f"{float(significant(value, digits)):g}"


def exactly(value: float) -> str:
    """A value that a person typed or counted, with no digit lost and no rounding shown."""
    return significant(value, MOST_DIGITS)


def with_error(value: float, error: float) -> str:
    """`value ± error`, down to the error's second digit."""
    if math.isinf(value):
        return "infinite"
    if math.isnan(value):
        return "unknown"
    if not 0 < error < math.inf:
        return significant(value, 6) if error == 0 else f"about {significant(value, 1)}"
    last = math.floor(math.log10(error)) - 1
    first = math.floor(math.log10(max(abs(value), error)))
    if first >= -4 and last <= 0:
        return f"{value:.{-last}f} ± {error:.{-last}f}"
    unit, places = 10.0**first, first - last
    return f"({value / unit:.{places}f} ± {error / unit:.{places}f})e{first}"


def between(value: float, lower: float, upper: float) -> tuple[str, str]:
    """A value and its interval, down to the third digit of the interval's width."""
    width, size = upper - lower, max(abs(lower), abs(upper))
    digits = 10
    if 0 < width < math.inf:
        digits = min(3 + math.ceil(math.log10(size / width)), MOST_DIGITS)
    bounds = f"{significant(lower, digits)} to {significant(upper, digits)}"
    return significant(value, digits), "unknown" if math.isnan(width) else bounds


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{rounded(seconds * scale, 3)} {unit}"


def near_one(value: float) -> str:
    """A share such as R², with enough digits to show how far it falls short of 1."""
    nines = -math.floor(math.log10(1 - value)) if -math.inf < value < 1 else 0
    return significant(value, min(max(nines + 1, 4), MOST_DIGITS))


def last_digit(values: np.ndarray | float) -> float:
    """The place of the last decimal that any of the values has, such as 0.01; or 0 past eleven."""
    return next((10.0**-k for k in range(12) if np.array_equal(np.round(values, k), values)), 0.0)
