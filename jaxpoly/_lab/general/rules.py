"""Hold polynomial models to the rules for an infinite variance, which no sample can show."""

from collections.abc import Sequence

import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.findings import Findings
from jaxpoly._lab.general.methods import Polynomial
from jaxpoly._lab.general.models import Model


def with_rules(found: Findings, setup: Setup, models: Sequence[Model]) -> Findings:
    def needed(moment: int) -> np.ndarray:
        return np.array([_points_needed(setup, model, moment) for model in models])

    def blank(exists: np.ndarray, **fills: float) -> dict[str, np.ndarray]:
        return {
            name: np.where(exists, getattr(found, name).T, fill).T for name, fill in fills.items()
        }

    # An error bar on the variance needs a fourth moment.
    has_mean, finite, has_bar = (setup.points >= needed(moment) for moment in (1, 2, 4))
    changes = blank(has_mean, bias2=np.inf, bias2_se=np.nan, bias2_curve=np.inf, mean_curve=np.nan)
    changes |= blank(finite, variance=np.inf, variance_se=np.nan, variance_curve=np.inf)
    changes |= blank(finite, mse=np.inf, mse_se=np.nan)
    status = np.select([~finite, ~has_bar], ["infinite", "heavy-tailed"], found.status)
    changes |= {"status": status, "points_needed": needed(2)}
    return Findings._make((found._asdict() | changes).values())


def _points_needed(setup: Setup, model: Model, moment: int) -> int:
    learner, distribution = model.learner, setup.distribution
    if not isinstance(learner, Polynomial) or learner.ridge is not None:
        return 0
    if distribution is not None and distribution.chance is not None:
        return 0  # discrete x either coincide or keep their distance
    alone = setup._replace(degrees=(learner.degree,), intercept=learner.intercept, ridge=0.0)
    if not learner.intercept and not _is_plain_at_origin(setup):
        alone = alone._replace(domain=(1.0, 2.0))  # only the rule that holds anywhere
    return int(verdict.points_needed(alone, moment)[0])


def _is_plain_at_origin(setup: Setup) -> bool:
    """The rule for fits through the origin assumes some points, and some noise, near it."""
    lo, hi = setup.domain
    if setup.distribution is not None or not lo <= 0 <= hi:
        return False
    return setup.noise_curve is None or bool(setup.noise_curve(np, np.zeros(1))[0] > 0)
