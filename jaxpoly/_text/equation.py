"""Write one NumPy fit down, with enough digits to reproduce its curve."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import Polynomial

from jaxpoly._text.numbers import exactly, near_one, significant
from jaxpoly._types import Array

FAITHFUL = 1e-7  # of the curve's height, between the printed curve and the fitted one
FAITHFUL_IN_NUMPY = 1e-8
ROUNDING = 1e-14  # of the curve's size
FEWEST_DIGITS, ALL_DIGITS = 6, 17
MOST_DIGITS = 12  # powers of x that need more than this give way to a centred variable
SAMPLES = 128


class Fitted(Protocol):
    """What this module reads of a `Fit`."""

    @property
    def ok(self) -> Array: ...
    @property
    def coef(self) -> Array: ...
    @property
    def stderr(self) -> Array: ...
    @property
    def powers(self) -> tuple[int, ...]: ...
    @property
    def domain(self) -> Array: ...
    @property
    def dof(self) -> Array: ...
    @property
    def residual_sd(self) -> Array: ...
    @property
    def r_squared(self) -> Array: ...
    @property
    def chi2(self) -> Array: ...
    @property
    def robust(self) -> bool: ...
    def __call__(self, x: Array) -> Array: ...
    def in_powers_of(self, origin: float, unit: float) -> tuple[Array, Array]: ...
    def _nodes(self) -> Array: ...


class Equation(NamedTuple):
    """The fit in powers of (x − origin) / unit."""

    origin: float
    unit: float
    coef: list[str]
    stderr: Array
    faithful: bool = True  # whether these coefficients reproduce the curve


def equation(fit: Fitted) -> Equation:
    """The shortest faithful form: in powers of x if they serve, and otherwise centred."""
    x, curve = _curve(fit)
    tolerance = _tolerance(fit, curve, FAITHFUL)

    def shortest(coef: Array, variable: np.ndarray, most: int) -> list[str] | None:
        for digits in range(FEWEST_DIGITS, most + 1):
            texts = [significant(c, digits) for c in coef.tolist()]
            if _follows(np.array(texts, float), variable, curve, tolerance):
                return texts
        return None

    near_zero = np.abs(x).max() <= 2 * np.ptp(x)  # centring would gain little
    if texts := shortest(fit.coef, x, ALL_DIGITS if near_zero else MOST_DIGITS):
        return Equation(0.0, 1.0, texts, fit.stderr)
    exponent = math.floor(math.log10(_half_range(x)))
    origin, unit = round(float(x[0] / 2 + x[-1] / 2), -exponent), 10.0**exponent
    coef, stderr = fit.in_powers_of(origin, unit)
    texts = shortest(coef, (x - origin) / unit, ALL_DIGITS)
    if not texts and (plain := shortest(fit.coef, x, ALL_DIGITS)):
        return Equation(0.0, 1.0, plain, fit.stderr)
    in_full = [significant(c, ALL_DIGITS) for c in coef.tolist()]
    return Equation(origin, unit, texts or in_full, stderr, faithful=texts is not None)


def describe(fit: Fitted, x_name: str = "x", y_name: str = "y", goodness: bool = True) -> str:
    """The equation, each coefficient with its standard error, and how well it fits."""
    origin, unit, texts, stderr, faithful = equation(fit)
    centred = (origin, unit) != (0, 1)
    symbol = "u" if centred else "x"
    powers = ["", symbol, *(f"{symbol}^{k}" for k in range(2, len(texts)))]
    used = range(len(texts)) if centred else fit.powers or (0,)
    terms = " + ".join(f"{texts[k]} {powers[k]}".strip() for k in used).replace("+ -", "- ")
    lines = [f"{y_name} = {terms}"]
    if not faithful:
        lines = [
            f"{y_name} has no equation: its terms cancel too far to add up. Use the fit itself"
        ]
    if centred:
        shifted = f"({x_name} {'-' if origin >= 0 else '+'} {significant(abs(origin), 16)})"
        lines.append(f"where u = {shifted}" + ("" if unit == 1 else f" / {exactly(unit)}"))
    elif x_name != "x" and len(texts) > 1:
        lines.append(f"where x = {x_name}")
    left, right = len(powers[-1]), max(map(len, texts))
    for k in used:
        error = "" if math.isnan(stderr[k]) else f" ± {significant(float(stderr[k]))}"
        lines.append(f"  {powers[k] or '1':<{left}}  {texts[k]:>{right}}{error}")
    return "\n".join(lines + _goodness(fit) if goodness else lines)


def as_polynomial(fit: Fitted) -> Polynomial:
    x, curve = _curve(fit)
    if not fit.ok or _follows(fit.coef, x, curve, 10 * _tolerance(fit, curve, ROUNDING)):
        return Polynomial(fit.coef)
    # NumPy's own map from the domain is exact for a power of two, and a multiple of a part of it.
    unit = 2.0 ** math.ceil(math.log2(_half_range(x)))
    origin = round((x[0] / 2 + x[-1] / 2) / unit * 64) * unit / 64
    tolerance = _tolerance(fit, curve, FAITHFUL_IN_NUMPY)
    mapped = fit.in_powers_of(origin, unit)[0]
    if _follows(mapped, (x - origin) / unit, curve, tolerance):
        return Polynomial(mapped, domain=(origin - unit, origin + unit))
    if _follows(fit.coef, x, curve, tolerance):
        return Polynomial(fit.coef)
    raise ValueError(
        f"at degree {len(mapped) - 1}, powers of x cancel too far for a NumPy polynomial to follow "
        "this curve: call the fit itself, or lower the degree"
    )


def _goodness(fit: Fitted) -> list[str]:
    scatter = "no degree of freedom is left to estimate the scatter"
    if not math.isnan(fit.residual_sd):
        name = "robust residual sd" if fit.robust else "residual sd"
        sd, dof = significant(float(fit.residual_sd), 4), significant(float(fit.dof), 10)
        scatter = f"{name} {sd} on {dof} degrees of freedom"
    share = "" if math.isnan(fit.r_squared) else f"R² = {near_one(float(fit.r_squared))}, "
    return [scatter, f"{share}χ² = {significant(float(fit.chi2), 4)}"]


def _curve(fit: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """Rising x across the data, with some where the data are dense, and the curve at each."""
    least, greatest = map(float, fit.domain)
    x = np.sort(np.r_[np.linspace(least, greatest, SAMPLES), _landmarks(fit)])
    return x, np.asarray(fit(x))


def _landmarks(fit: Fitted) -> np.ndarray:
    return np.clip(fit._nodes(), *fit.domain)


def _tolerance(fit: Fitted, curve: np.ndarray, fraction: float) -> np.ndarray:
    """For each value of the curve. A swing far from the data excuses no error at the data."""
    at_data = np.r_[fit(_landmarks(fit)), fit(fit.domain)]
    height = np.maximum(np.abs(curve - at_data.mean()), np.ptp(at_data))
    return np.maximum(fraction * height, ROUNDING * np.abs(at_data).max())


def _half_range(x: np.ndarray) -> float:
    return float(x[-1] / 2 - x[0] / 2 or abs(x[0]) or 1)


def _follows(coef: Array, variable: np.ndarray, curve: np.ndarray, tolerance: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        gap = np.polynomial.polynomial.polyval(variable, coef) - curve
    return bool(np.all(np.abs(gap) <= tolerance))
