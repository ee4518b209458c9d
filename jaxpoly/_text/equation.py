"""Write one NumPy fit down, with enough digits to reproduce its curve."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import Polynomial

from jaxpoly._text.numbers import exactly, near_one, significant
from jaxpoly._types import Array

FAITHFUL = 1e-7  # of the curve's height, between the printed curve and the fitted one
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
    def __call__(self, x: np.ndarray) -> Array: ...
    def in_powers_of(self, origin: float, unit: float) -> tuple[Array, Array]: ...


class Equation(NamedTuple):
    """The fit in powers of (x − origin) / unit."""

    origin: float
    unit: float
    coef: list[str]
    stderr: Array


def equation(fit: Fitted) -> Equation:
    """The shortest faithful form: in powers of x if they serve, and otherwise centred."""
    x, curve = _curve(fit)
    tolerance = max(FAITHFUL * np.ptp(curve), 1e-14 * np.abs(curve).max())

    def shortest(coef: Array, variable: np.ndarray, most: int) -> list[str] | None:
        for digits in range(FEWEST_DIGITS, most + 1):
            texts = [significant(c, digits) for c in coef]
            if _gap(np.array(texts, float), variable, curve) <= tolerance:
                return texts
        return None

    near_zero = np.abs(x).max() <= 2 * np.ptp(x)  # centring would gain little
    if texts := shortest(fit.coef, x, ALL_DIGITS if near_zero else MOST_DIGITS):
        return Equation(0.0, 1.0, texts, fit.stderr)
    exponent = math.floor(math.log10(_half_range(x)))
    origin, unit = round(float(x.mean()), -exponent), 10.0**exponent
    coef, stderr = fit.in_powers_of(origin, unit)
    texts = shortest(coef, (x - origin) / unit, ALL_DIGITS)
    return Equation(origin, unit, texts or [significant(c, ALL_DIGITS) for c in coef], stderr)


def describe(fit: Fitted, x_name: str = "x", y_name: str = "y", goodness: bool = True) -> str:
    """The equation, each coefficient with its standard error, and how well it fits."""
    origin, unit, texts, stderr = equation(fit)
    centred = (origin, unit) != (0, 1)
    symbol = "u" if centred else "x"
    powers = ["", symbol, *(f"{symbol}^{k}" for k in range(2, len(texts)))]
    used = range(len(texts)) if centred else fit.powers or (0,)
    terms = " + ".join(f"{texts[k]} {powers[k]}".strip() for k in used).replace("+ -", "- ")
    lines = [f"{y_name} = {terms}"]
    if centred:
        shifted = f"({x_name} {'-' if origin >= 0 else '+'} {significant(abs(origin), 16)})"
        lines.append(f"where u = {shifted}" + ("" if unit == 1 else f" / {exactly(unit)}"))
    elif x_name != "x" and len(texts) > 1:
        lines.append(f"where x = {x_name}")
    left, right = len(powers[-1]), max(map(len, texts))
    for k in used:
        error = "" if np.isnan(stderr[k]) else f" ± {significant(float(stderr[k]))}"
        lines.append(f"  {powers[k] or '1':<{left}}  {texts[k]:>{right}}{error}")
    return "\n".join(lines + _goodness(fit) if goodness else lines)


def as_polynomial(fit: Fitted) -> Polynomial:
    x, curve = _curve(fit)
    if not fit.ok or _gap(fit.coef, x, curve) <= 1e-13 * np.abs(curve).max():
        return Polynomial(fit.coef)
    # NumPy's own map from the domain is exact for a power of two, and a multiple of a part of it.
    unit = 2.0 ** math.ceil(math.log2(_half_range(x)))
    origin = round(x.mean() / unit * 64) * unit / 64
    return Polynomial(fit.in_powers_of(origin, unit)[0], domain=(origin - unit, origin + unit))


def _goodness(fit: Fitted) -> list[str]:
    scatter = "no degree of freedom is left to estimate the scatter"
    if not np.isnan(fit.residual_sd):
        name = "robust residual sd" if fit.robust else "residual sd"
        sd, dof = significant(float(fit.residual_sd), 4), significant(float(fit.dof), 10)
        scatter = f"{name} {sd} on {dof} degrees of freedom"
    share = "" if np.isnan(fit.r_squared) else f"R² = {near_one(float(fit.r_squared))}, "
    return [scatter, f"{share}χ² = {significant(float(fit.chi2), 4)}"]


def _curve(fit: Fitted) -> tuple[np.ndarray, np.ndarray]:
    least, greatest = map(float, fit.domain)
    x = np.linspace(least, greatest, SAMPLES)
    return x, np.asarray(fit(x))


def _half_range(x: np.ndarray) -> float:
    return float(x[-1] / 2 - x[0] / 2 or abs(x[0]) or 1)


def _gap(coef: Array, variable: np.ndarray, curve: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return np.abs(np.polynomial.polynomial.polyval(variable, coef) - curve).max()
