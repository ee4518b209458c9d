"""Write one NumPy fit down, with enough digits to reproduce its curve."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.polynomial import Polynomial

from jaxpoly._text.numbers import exactly, near_one, significant
from jaxpoly._types import Array, Powers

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
    def powers(self) -> Powers: ...
    @property
    def variables(self) -> tuple[str, ...]: ...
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
    def __call__(self, x: Any) -> Array: ...
    def in_powers_of(self, origin: Any, unit: Any) -> tuple[Array, Array]: ...
    def _nodes(self) -> Array: ...


class Equation(NamedTuple):
    """The fit in powers of (x − origin) / unit. Several variables have those two for each."""

    origin: Any
    unit: Any
    coef: list[str]
    stderr: Array
    faithful: bool = True  # whether these coefficients reproduce the curve


def equation(fit: Fitted) -> Equation:
    """The shortest faithful form of a fit in one variable."""
    x, curve = _curve(fit)
    tolerance, (origin, unit) = _tolerance(fit, curve, FAITHFUL), centring(x[0], x[-1])

    def follows(coef: np.ndarray, is_centred: bool) -> bool:
        return _follows(coef, (x - origin) / unit if is_centred else x, curve, tolerance)

    near_zero = np.abs(x).max() <= 2 * np.ptp(x)
    return shortest_form(fit, follows, near_zero, origin, unit)


def shortest_form(
    fit: Fitted,
    follows: Callable[[np.ndarray, bool], bool],
    near_zero: bool,
    origin: Any,
    unit: Any,
) -> Equation:
    """In powers of x if they serve, and otherwise of (x − origin) / unit.

    `follows(coef, is_centred)` says whether some coefficients reproduce the fit. If the data are
    `near_zero`, centring would gain little.
    """

    def shortest(coef: Array, is_centred: bool, most: int) -> list[str] | None:
        for digits in range(FEWEST_DIGITS, most + 1):
            texts = [significant(c, digits) for c in coef.tolist()]
            if follows(np.array(texts, float), is_centred):
                return texts
        return None

    as_it_is = abs(0 * origin), unit**0
    if texts := shortest(fit.coef, False, ALL_DIGITS if near_zero else MOST_DIGITS):
        return Equation(*as_it_is, texts, fit.stderr)
    named = (dict(zip(fit.variables, a, strict=True)) if np.ndim(a) else a for a in (origin, unit))
    coef, stderr = fit.in_powers_of(*named)
    texts = shortest(coef, True, ALL_DIGITS)
    if not texts and (plain := shortest(fit.coef, False, ALL_DIGITS)):
        return Equation(*as_it_is, plain, fit.stderr)
    in_full = [significant(c, ALL_DIGITS) for c in coef.tolist()]
    return Equation(origin, unit, texts or in_full, stderr, faithful=texts is not None)


def centring(least: float, greatest: float) -> tuple[float, float]:
    """A round origin near the middle of a range, and a power of ten for a unit."""
    exponent = math.floor(math.log10(_half_range(np.array([least, greatest]))))
    return round(float(least / 2 + greatest / 2), -exponent), 10.0**exponent


def term_name(names: Sequence[str], exponents: Sequence[int]) -> str:
    """Such as "1", "p" or "p^2 T"."""
    factors = zip(names, exponents, strict=True)
    return " ".join(name if k == 1 else f"{name}^{k}" for name, k in factors if k) or "1"


def definition(symbol: str, meaning: str, origin: float, unit: float) -> str:
    """Such as "where u = (x - 2020) / 10"."""
    if (origin, unit) == (0, 1):
        return f"where {symbol} = {meaning}"
    shifted = f"({meaning} {'-' if origin >= 0 else '+'} {significant(abs(origin), 16)})"
    return f"where {symbol} = {shifted}" + ("" if unit == 1 else f" / {exactly(unit)}")


def describe(fit: Fitted, powers: tuple[int, ...], x_name: str, y_name: str) -> list[str]:
    """The lines that give a fit of these powers in one variable."""
    found = equation(fit)
    centred = (found.origin, found.unit) != (0, 1)
    symbol = "u" if centred else "x"
    used = range(len(found.coef)) if centred else powers or (0,)
    is_renamed = centred or (x_name != "x" and len(found.coef) > 1)
    where = [definition(symbol, x_name, found.origin, found.unit)] if is_renamed else []
    return written_out(found, {k: term_name([symbol], [k]) for k in used}, y_name, where)


def written_out(found: Equation, terms: dict[int, str], y_name: str, where: list[str]) -> list[str]:
    """The equation, and each coefficient with its error. `terms` names them by their index."""
    texts = found.coef
    products = (texts[k] if name == "1" else f"{texts[k]} {name}" for k, name in terms.items())
    lines = [f"{y_name} = {' + '.join(products).replace('+ -', '- ')}", *where]
    if not found.faithful:
        lines[0] = (
            f"{y_name} has no equation: its terms cancel too far to add up. Use the fit itself"
        )
    left, right = max(map(len, terms.values())), max(map(len, texts))
    for k, name in terms.items():
        error = "" if math.isnan(found.stderr[k]) else f" ± {significant(float(found.stderr[k]))}"
        lines.append(f"  {name:<{left}}  {texts[k]:>{right}}{error}")
    return lines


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


def goodness(fit: Fitted) -> list[str]:
    """The lines that say how well it fits."""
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
