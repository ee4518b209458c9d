"""Find the rows that the others clearly contradict.

A bad row pulls the curve towards itself, and two can vouch for each other, so residuals from the
fit to all rows do not show them. As in Hadi and Simonoff (1993), "Procedures for the identification
of multiple outliers in linear models", JASA 88, the search starts from a subset that is surely
clean, and lets the other rows back in one at a time. The subset comes from the concentration steps
of Rousseeuw and Van Driessen (2006), "Computing LTS regression for large data sets".
"""

import contextlib
import math
from typing import NamedTuple

import numpy as np
import scipy

import jaxpoly as jp
from jaxpoly._fitting.terms import USUAL_MAX_DEGREE, Degree
from jaxpoly._text.numbers import last_digit
from jaxpoly.csvfit._model import Model, Points

FALSE_ALARMS = 0.005  # of files with normal noise; choosing the degree from the data adds to it
SEARCHED_ROWS = 1000  # they fix the curve and the scatter well enough to judge all the others
MOST_SUSPECTS = 20  # among the searched rows; more would take longer than the rest of a run
SUSPECTED_SHARE = 0.25  # any more are a second population, and not outliers
CONCENTRATION_STEPS = 2
FEWEST_DOF = 2  # for the clean rows to say anything about their scatter
DEGREES_AHEAD = 3  # a symmetric curve gains nothing from the next degree alone
CHANCE_BEND = 0.02  # lenient, since a bend that is missed makes the rows on it look bad
CHANCE_BEND_IF_FLATTENED = 0.001  # strict, since a bend would excuse a row with a slip in x
FAR_STEPS = 2.5  # mean steps of x beyond the clean rows: more than two evenly spaced rows take
SAME_SCATTER = 1.5  # a ratio that chance often gives between two estimates from few rows
SPARE_X = 2  # different x beyond the unknowns, for the clean rows to vouch for their shape
ROUNDING = 1e-12  # of the size of y: scatter below this is arithmetic and not noise


class _Trial(NamedTuple):
    """A fit that some suspects have been kept out of."""

    suspects: np.ndarray
    fit: jp.Fit
    scatter: float  # the residual sd, but no less than rounding explains


class _Search(NamedTuple):
    points: Points  # in order of x
    model: Model
    terms: Degree
    least_scatter: float

    def leave_out(self, suspects: np.ndarray) -> _Trial:
        fit = self.model.fit(self.points.without(suspects), self.terms)
        return _Trial(suspects, fit, max(float(fit.residual_sd), self.least_scatter))


def find_outliers(points: Points, model: Model, chosen: Degree) -> np.ndarray:
    """The indices of the clear outliers. `chosen` are the terms that all the rows choose."""
    if points.variables and model.terms is None:
        return _at_the_chosen_degree(points, model, chosen)
    searched, least = _spread_over_x(points), least_scatter(points)
    clean = None
    # A high degree would bend to meet a bad row, so take the lowest that the other rows allow.
    for terms in range(1, USUAL_MAX_DEGREE + 1) if model.terms is None else [model.terms]:
        search = _Search(searched, model, terms, least)
        try:
            clean = _let_back_in(search, _concentrate(search), len(points.x))
        except ValueError:  # too few rows, or too few different x, to do without any
            return np.zeros(0, int)
        if model.terms is not None or not _bends_more(search, clean):
            break
    assert clean is not None

    limit = -scipy.special.stdtrit(float(clean.fit.dof), FALSE_ALARMS / (2 * len(points.x)))
    # The curve's own error only lowers a score, so few rows need it worked out.
    far = np.flatnonzero(np.abs(points.residuals(clean.fit)) > limit * clean.scatter)
    known_x = np.unique(searched.without(clean.suspects).x)
    if model.terms is None and len(known_x) < clean.fit.degree + 1 + SPARE_X:
        far = far[np.isin(points.x[far], known_x)]  # elsewhere the curve may be anything
    far = far[_scores(points.take(far), clean) > limit] if len(far) else far
    return far[~_agree_with_replicates(points, far, limit * clean.scatter)]


def _at_the_chosen_degree(points: Points, model: Model, terms: Degree) -> np.ndarray:
    """For several variables. Outliers can lower the degree, so it is chosen again without them."""
    far = find_outliers(points, model._replace(terms=terms), terms)
    clean_terms = model.choose(points.without(far)).terms if len(far) else terms
    if clean_terms == terms:
        return far
    return find_outliers(points, model._replace(terms=clean_terms), clean_terms)


def _agree_with_replicates(points: Points, far: np.ndarray, allowed: float) -> np.ndarray:
    """Which of the far rows lie near the others at their x. It is then the curve that is wrong.

    The others are those that are not far, or the median of all if all are.
    """
    agree, (shared,) = np.zeros(len(far), bool), np.nonzero(np.isin(points.x, points.x[far]))
    shared = shared[np.argsort(points.x[shared], kind="stable")]
    for group in np.split(shared, np.flatnonzero(np.diff(points.x[shared])) + 1):
        if len(group) > 1:
            places = np.searchsorted(far, group).clip(max=len(far) - 1)
            is_far = far[places] == group
            centre = np.median(points.y[group if is_far.all() else group[~is_far]])
            sigma = 1.0 if points.sigma is None else points.sigma[group]
            agree[places[is_far]] = (np.abs(points.y[group] - centre) <= allowed * sigma)[is_far]
    return agree


def least_scatter(points: Points) -> float:
    """The scatter that comes of rounding y to its last digit. Exact data have no other."""
    y = points.y[:SEARCHED_ROWS]
    scatter = max(
        last_digit(y) / math.sqrt(12), ROUNDING * np.median(np.abs(y)), np.finfo(float).tiny
    )
    return scatter if points.sigma is None else scatter / np.median(points.sigma[:SEARCHED_ROWS])


def _spread_over_x(points: Points) -> Points:
    """At most about `SEARCHED_ROWS` rows, in order of x, with both ends among them."""
    rows = np.linspace(0, len(points.x) - 1, min(len(points.x), SEARCHED_ROWS)).round().astype(int)
    rows = np.union1d(rows, [points.x.argmin(), points.x.argmax()])
    return points.take(rows[np.argsort(points.x[rows], kind="stable")])


def _scores(points: Points, trial: _Trial) -> np.ndarray:
    """Each row's distance from the curve, in standard errors of a prediction there."""
    noise = trial.scatter * (1.0 if points.sigma is None else points.sigma)
    error = np.hypot(noise, trial.fit.stderr_at(points.inputs))
    return np.abs(points.y - trial.fit(points.inputs)) / error


def _bends_more(search: _Search, clean: _Trial) -> bool:
    """Whether one of the next few degrees explains the rows better than outliers do."""
    flattens, stands_apart = _far_rows(search.points, clean)
    chance = CHANCE_BEND_IF_FLATTENED if flattens else CHANCE_BEND
    for more in range(1, DEGREES_AHEAD + 1):
        higher = search._replace(terms=clean.fit.degree + more)
        with contextlib.suppress(ValueError):  # too few different x
            if stands_apart and not flattens:  # the only row that is far enough out to show a bend
                with_all = higher.leave_out(clean.suspects[:0])
                if with_all.fit.dof > 0 and with_all.scatter < SAME_SCATTER * clean.scatter:
                    return True
            bent = higher.leave_out(clean.suspects)
            if bent.fit.dof > 0 and _chance_of_gain(bent, clean) < chance:
                return True
    return False


def _far_rows(points: Points, clean: _Trial) -> tuple[bool, bool]:
    """Whether a suspect beyond the clean x undoes most of the trend, and whether any lies there."""
    (least, greatest), suspects = clean.fit.domain, points.take(clean.suspects)
    beyond = np.maximum(least - suspects.x, suspects.x - greatest)
    step = (greatest - least) / (len(points.x) - len(suspects.x) - 1)
    far = suspects.take(beyond > FAR_STEPS * step)
    if not len(far.x):
        return False, False
    middle = np.median(points.y)
    trend = clean.fit(far.x) - middle
    return bool(np.any((far.y - middle) * np.sign(trend) < np.abs(trend) / 2)), True


def _concentrate(search: _Search) -> _Trial:
    """The rows that it pays most to leave out, from starts that lack either end of x or both."""
    rows = np.arange(len(search.points.x))
    spare = int(search.leave_out(rows[:0]).fit.dof) - FEWEST_DOF
    count = min(int(SUSPECTED_SHARE * len(rows)), MOST_SUSPECTS, spare)
    if count < 1:
        raise ValueError("no row can be spared")
    both_ends = np.roll(rows, count // 2)[:count]
    trials = []
    for suspects in rows[:0], rows[:count], rows[-count:], both_ends:
        with contextlib.suppress(ValueError):  # these suspects were the only rows at some x
            trial = search.leave_out(suspects)
            for _ in range(CONCENTRATION_STEPS):
                trial = search.leave_out(np.argsort(_scores(search.points, trial))[-count:])
            trials.append(trial)
    return min(trials, key=lambda trial: trial.scatter, default=None) or search.leave_out(rows[:0])


def _let_back_in(search: _Search, trial: _Trial, file_rows: int) -> _Trial:
    """The fit without only those suspects whose absence improves it far beyond chance."""
    trials = [trial]
    while len(trial.suspects):
        best_behaved = _scores(search.points.take(trial.suspects), trial).argmin()
        trial = search.leave_out(np.delete(trial.suspects, best_behaved))
        trials.append(trial)
    trials.reverse()
    accepted = trials[0]
    for previous, trial in zip(trials, trials[1:], strict=False):
        # The whole group must stand out, and its last member must not merely ride along.
        if _improves(trial, accepted, file_rows) and _improves(trial, previous, file_rows):
            accepted = trial
    return accepted


def _improves(trial: _Trial, other: _Trial, file_rows: int) -> bool:
    """Whether the further rows left out gain more than any such choice of rows would by chance."""
    choices = math.comb(file_rows, len(trial.suspects) - len(other.suspects))
    return _chance_of_gain(trial, other) * choices < FALSE_ALARMS


def _chance_of_gain(better: _Trial, other: _Trial) -> float:
    """The F test's chance that noise alone gains as much for the degrees of freedom spent."""
    dof, spent = float(better.fit.dof), float(other.fit.dof - better.fit.dof)
    gain = other.scatter / better.scatter
    ratio = (gain * gain * (dof + spent) - dof) / spent
    return float(scipy.special.fdtrc(spent, dof, max(ratio, 0.0)))
