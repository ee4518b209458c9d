"""Write one NumPy fit in several variables down, with enough digits to reproduce it."""

import functools

import numpy as np

from jaxpoly._text.equation import (
    FAITHFUL,
    ROUNDING,
    Equation,
    Fitted,
    centring,
    definition,
    shortest_form,
    term_name,
    written_out,
)

type Terms = tuple[tuple[int, ...], ...]

SAMPLES = 256  # points in the box that holds the data


def equation(fit: Fitted, centred_terms: Terms, spread: float) -> Equation:
    """The shortest faithful form. `origin` and `unit` have an entry for each variable.

    `spread` is that of the data's y, or infinite if it is unknown. The surface can swing far more
    in the empty corners of the box, which excuses no error at the data.
    """
    (least, greatest), names = np.transpose(fit.domain), fit.variables
    x = np.random.default_rng(0).uniform(least, greatest, (SAMPLES, len(names)))
    surface = np.asarray(fit(dict(zip(names, x.T, strict=True))))
    tolerance = max(FAITHFUL * min(np.ptp(surface), spread), ROUNDING * np.abs(surface).max())
    origin, unit = np.transpose(list(map(centring, least, greatest, strict=True)))

    def follows(coef: np.ndarray, is_centred: bool) -> bool:
        values = monomials(is_centred) @ coef
        return bool(np.all(np.abs(values - surface) <= tolerance))

    @functools.cache
    def monomials(is_centred: bool) -> np.ndarray:
        u, terms = ((x - origin) / unit, centred_terms) if is_centred else (x, fit.powers)
        return np.transpose([np.prod(u**term, 1, where=np.array(term) > 0) for term in terms])

    near_zero = bool(np.all(np.maximum(-least, greatest) <= 2 * (greatest - least)))
    with np.errstate(all="ignore"):
        return shortest_form(fit, follows, near_zero, origin, unit)


def describe(found: Equation, terms: Terms, meanings: dict[str, str], y_name: str) -> list[str]:
    """The lines that give an equation. `meanings` says what each variable's name stands for.

    A variable is called by its name if that is one word, and it is neither centred nor counts days.
    """
    symbols, where = [], []
    for j, (name, meaning) in enumerate(meanings.items()):
        symbol = name
        if (found.origin[j], found.unit[j]) != (0, 1) or meaning != name or not name.isidentifier():
            symbol = f"u{j + 1}"
            while symbol in meanings:
                symbol += "'"
            where.append(definition(symbol, meaning, found.origin[j], found.unit[j]))
        symbols.append(symbol)
    named = {k: term_name(symbols, term) for k, term in enumerate(terms[: len(found.coef)])}
    return written_out(found, named, y_name, where)
