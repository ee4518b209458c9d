"""From the `degree` argument to the terms to fit."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from jaxpoly._runtime import checks
from jaxpoly._solver.products import Term, Terms, lower_set

type Degree = int | Sequence[int] | Mapping[str, int] | Sequence[Sequence[int]]

# What is tried when no highest degree is given. Lines and quadratics may have more terms.
USUAL_MAX_DEGREE, USUAL_MAX_TERMS = 10, 120


def powers_for(degree: object, intercept: bool) -> tuple[int, ...]:
    """The powers of one x to fit, in rising order, from a degree or from a list of them."""
    lowest = 0 if intercept else 1
    if isinstance(degree, int | str | Mapping) or not np.iterable(degree):
        return tuple(range(lowest, _exponent("degree", degree) + 1))
    powers = [_exponent("a power", k) for k in degree]
    if not powers or len(set(powers)) < len(powers):
        raise ValueError(f"the powers must be one or more different numbers, not {powers}")
    if min(powers) < lowest:
        raise ValueError("power 0 is the intercept: leave it out, or leave intercept=True")
    return tuple(sorted(powers))


def terms_for(names: list[str], degree: object, intercept: bool, interactions: bool) -> Terms:
    """The exponents of each term in named variables. Chosen terms keep the caller's order."""
    if is_list(degree):
        return _chosen(names, degree, intercept, interactions)  # type: ignore[arg-type]
    limits = _limits(names, degree)
    if (count := count_terms(limits, interactions)) > checks.MAX_TERMS:
        raise ValueError(
            f"the terms are limited to {checks.MAX_TERMS:,}, and degree {max(limits)} in "
            f"{listed(names)} has {count:,}: lower the degree, or leave out the interactions"
        )
    terms = newest = [(0,) * len(names)]
    for _ in range(max(limits)):
        newest = [*_multiples(term, limits, interactions) for term in newest]
        terms = terms + newest
    if len(names) > 1 and len(terms) == 1 and not intercept:
        raise ValueError("degree 0 with no intercept leaves no term to fit")
    return tuple(terms if intercept else terms[1:])


def is_list(degree: object) -> bool:
    return np.iterable(degree) and not isinstance(degree, str | Mapping)


def count_terms(limits: list[int], interactions: bool) -> int:
    """How many monomials keep to each variable's limit, and in total degree to the greatest."""
    if not interactions:
        return 1 + sum(limits)
    counts = [1] + [0] * max(limits)  # of each total degree, in the variables so far
    for limit in limits:
        counts = [sum(counts[max(k - limit, 0) : k + 1]) for k in range(len(counts))]
    return sum(counts)


def usual_max_degree(levels: list[int], points: int, interactions: bool = True) -> int:
    """The highest total degree worth validating on so many different points.

    `levels` has the number of different values of each variable, which its degree must stay below.
    """

    def is_affordable(degree: int) -> bool:
        count = count_terms([min(degree, n - 1) for n in levels], interactions)
        most = USUAL_MAX_TERMS if degree > 2 else checks.MAX_TERMS
        return degree < max(levels) and count < points and count <= most

    return max(itertools.takewhile(is_affordable, range(1, USUAL_MAX_DEGREE + 1)), default=0)


def listed(names: Sequence[str]) -> str:
    """As in "'p', 'T' and 'h'", for a message."""
    *others, last = map(repr, names)
    if len(others) > 20:
        others, last = others[:20], f"{len(names) - 20} more"
    return f"{', '.join(others)} and {last}" if others else last


def check_names(what: str, given: Iterable[str], names: Sequence[str], needs_all: bool) -> None:
    """Refuse a name that is not among the variables, and perhaps a variable that is not named."""
    given = list(given)
    faults = []
    if needs_all and (missing := [name for name in names if name not in given]):
        faults.append(f"lacks {listed(missing)}")
    if unknown := [name for name in given if name not in names]:
        faults.append(f"has the unknown {listed(unknown)}")
    if faults:
        raise ValueError(f"{what} {', and '.join(faults)}: the variables are {listed(names)}")


def _exponent(name: str, value: object) -> int:
    return checks.whole_number(name, value, 0, checks.MAX_DEGREE)


def _limits(names: list[str], degree: object) -> list[int]:
    if not isinstance(degree, Mapping):
        return [_exponent("degree", degree)] * len(names)
    given = {str(name): limit for name, limit in degree.items()}
    check_names("the degree", given, names, needs_all=True)
    return [_exponent(f"the degree of {name!r}", given[name]) for name in names]


def _multiples(term: Term, limits: list[int], interactions: bool) -> list[Term]:
    """The term times its last variable, or times a later one, so that none comes up twice."""
    last = max((j for j, k in enumerate(term) if k), default=0)
    factors = range(last, len(term)) if interactions or not any(term) else [last]
    return [(*term[:j], term[j] + 1, *term[j + 1 :]) for j in factors if term[j] < limits[j]]


def _chosen(names: list[str], given: Iterable, intercept: bool, interactions: bool) -> Terms:
    def as_term(term: Sequence) -> Term:
        term = [term] if len(names) == 1 and not is_list(term) else term
        if not is_list(term) or len(term) != len(names):
            raise ValueError(
                f"a chosen term needs an exponent for each of {listed(names)}, and {term!r} does "
                f"not have that. For a degree in each variable, pass {dict.fromkeys(names[:3], 2)}"
            )
        return tuple(_exponent("an exponent", k) for k in term)

    terms = tuple(map(as_term, given))
    if not terms or len(set(terms)) < len(terms):
        raise ValueError(f"the terms must be one or more different tuples, not {list(terms)}")
    if not intercept and not all(map(any, terms)):
        raise ValueError("a term of zeros is the intercept: leave it out, or leave intercept=True")
    if not interactions and any(np.count_nonzero(term) > 1 for term in terms):
        raise ValueError("a chosen term is an interaction: leave it out, or interactions=True")
    lower_set(terms)  # which refuses too many
    return terms
