"""Write one NumPy fit down, with enough digits to reproduce its curve."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from jaxpoly._evaluate import in_powers
from jaxpoly._precision import run

if TYPE_CHECKING:
    from jaxpoly._fitted import Fit

FAITHFUL = 1e-7  # of the curve's height, between the printed curve and the fitted one
MOST_DIGITS = 12  # powers of x that need more than this give way to a centred variable


class Equation(NamedTuple):
    """The fit in powers of (x − origin) / unit."""

    origin: float
    unit: float
    coef: list[str]
    stderr: np.ndarray


def equation(fit: "Fit") -> Equation:
    """The shortest faithful form: in powers of x if they serve, and otherwise centred."""
    x, curve = _curve(fit)
    tolerance = max(FAITHFUL * np.ptp(curve), 1e-14 * np.abs(curve).max())

    def shortest(coef: np.ndarray, variable: np.ndarray, most: int) -> list[str] | None:
        for digits in range(6, most + 1):
            texts = [f"{c:.{digits}g}" for c in coef]
            if _gap(np.array(texts, float), variable, curve) <= tolerance:
                return texts
        return None

    near_zero = np.abs(x).max() <= 2 * np.ptp(x)  # centring would gain little
    if texts := shortest(fit.coef, x, 17 if near_zero else MOST_DIGITS):
        return Equation(0.0, 1.0, texts, fit.stderr)
    exponent = math.floor(math.log10(fit._design.frame.scale))
    origin, unit = round(float(x.mean()), -exponent), 10.0**exponent
    coef, stderr = _shifted(fit, origin, unit)
    texts = shortest(coef, (x - origin) / unit, 16) or [f"{c:.17g}" for c in coef]
    return Equation(origin, unit, texts, stderr)


def describe(fit: "Fit", x_name: str = "x", y_name: str = "y") -> str:
    """The equation, each coefficient with its standard error, and the residuals' scatter."""
    origin, unit, texts, stderr = equation(fit)
    centred = (origin, unit) != (0, 1)
    symbol = "u" if centred else "x"
    powers = ["", symbol, *(f"{symbol}^{k}" for k in range(2, len(texts)))]
    used = range(0 if fit._model.intercept or centred or not fit.degree else 1, len(texts))
    terms = " + ".join(f"{texts[k]} {powers[k]}".strip() for k in used).replace("+ -", "- ")
    lines = [f"{y_name} = {terms}"]
    if centred:
        shifted = f"({x_name} {'-' if origin >= 0 else '+'} {abs(origin):.16g})"
        lines.append(f"where u = {shifted}" + ("" if unit == 1 else f" / {unit:.16g}"))
    elif x_name != "x" and fit.degree:
        lines.append(f"where x = {x_name}")
    left, right = len(powers[-1]), max(map(len, texts))
    for k in used:
        error = "" if np.isnan(stderr[k]) else f" ± {stderr[k]:.3g}"
        lines.append(f"  {powers[k] or '1':<{left}}  {texts[k]:>{right}}{error}")
    if np.isnan(fit.residual_sd):
        lines.append("no degree of freedom is left to estimate the scatter")
    else:
        lines.append(f"residual sd {fit.residual_sd:.4g} on {fit.dof:.10g} degrees of freedom")
    return "\n".join(lines)


def as_polynomial(fit: "Fit") -> Polynomial:
    x, curve = _curve(fit)
    if not fit.ok or _gap(fit.coef, x, curve) <= 1e-13 * np.abs(curve).max():
        return Polynomial(fit.coef)
    # NumPy's own map from the domain is exact for a power of two, and a multiple of a part of it.
    unit = 2.0 ** math.ceil(math.log2(fit._design.frame.scale))
    origin = round(x.mean() / unit * 64) * unit / 64
    return Polynomial(_shifted(fit, origin, unit)[0], domain=(origin - unit, origin + unit))


def _shifted(fit: "Fit", origin: float, unit: float) -> tuple[np.ndarray, np.ndarray]:
    return run(np, in_powers, (), fit, np.float64(origin), np.float64(unit))


def _curve(fit: "Fit") -> tuple[np.ndarray, np.ndarray]:
    lo, hi = fit._design.bounds
    x = np.linspace(lo, hi, 128)
    return x, fit(x)


def _gap(coef: np.ndarray, variable: np.ndarray, curve: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return np.abs(np.polynomial.polynomial.polyval(variable, coef) - curve).max()
