"""The results of `bias_variance`, `bootstrap` and `sweep`. They hold plain data alone."""

import dataclasses
from collections.abc import Sequence
from typing import overload

import numpy as np

from jaxpoly._lab import table
from jaxpoly._lab.settings import Settings
from jaxpoly._lab.table import Row

CURVE_POINTS = 501  # across the domain
SAMPLE_CURVES = 20  # single fits that a result shows, for each row
# Those give way where a result would pass this many numbers (800 MB). With 20 fits that takes more
# than 100,000 test points, at every degree up to 40.
MOST_VALUES = 10**8
OTHER_CURVES = 3  # the mean, the bias² and the variance

FIGURES = (
    *("bias2", "bias2_se", "variance", "variance_se", "noise", "mse", "mse_se", "median_mse"),
    *("train_mse", "train_mse_se", "dropped", "status", "points_needed"),
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Each model's expected squared error on a new point, and its parts. Prints as a table.

    A row is a degree or a model. Fields from `bias2` to `points_needed` have an entry for each.

    >>> from jaxpoly import bias_variance
    >>> result = bias_variance("x^2", [0, 1], domain=(0, 1), design="grid", points=2)
    >>> result.labels, round(result.rows()[1]["bias2"], 4)
    (['degree 0', 'degree 1'], 0.0333)
    """

    bias2: np.ndarray  # from real data, this holds the noise too
    bias2_se: np.ndarray
    variance: np.ndarray
    variance_se: np.ndarray
    noise: np.ndarray  # its variance; NaN for real data
    mse: np.ndarray  # bias2 + variance + noise
    mse_se: np.ndarray
    median_mse: np.ndarray  # a typical dataset's
    train_mse: np.ndarray  # on the points that were fitted
    train_mse_se: np.ndarray
    dropped: np.ndarray  # datasets that gave no finite fit
    status: np.ndarray  # "ok", "exact", "heavy-tailed" or "infinite"
    points_needed: np.ndarray  # for a finite variance; 0 where no rule sets a least number
    x: np.ndarray
    truth: np.ndarray  # at each x; for real data, the y that was tested against
    noise_curve: np.ndarray  # its variance at each x
    mean_curve: np.ndarray  # (rows, x), as are the next two
    bias2_curve: np.ndarray
    variance_curve: np.ndarray
    sample_curves: np.ndarray  # (rows, fits, x): some single fits
    device: str
    settings: Settings
    seconds: float = 0.0

    @property
    def labels(self) -> list[str]:
        """The name of each row, such as "degree 4"."""
        return list(self.settings.labels)

    @property
    def degrees(self) -> np.ndarray:
        """The degree of each row. Empty if the rows are models."""
        return np.array(self.settings.degrees, int)

    @property
    def setup(self) -> Row:
        """The arguments that repeat this run. What is no formula or number is only described."""
        return self.settings.arguments()

    def rows(self) -> list[Row]:
        """The figures of each row as plain Python values, which `pandas.DataFrame` takes."""
        settings = self.settings
        shared: Row = {"points": settings.points}
        if settings.degrees:
            shared["ridge"] = settings.ridge
        if not settings.from_data:
            shared["noise_sd"] = settings.noise_text or settings.noise
        return [
            {"label": label}
            | ({"degree": settings.degrees[k]} if settings.degrees else {})
            | shared
            | {name: getattr(self, name)[k].item() for name in FIGURES}
            for k, label in enumerate(settings.labels)
        ]

    def __setstate__(self, state: dict) -> None:
        if "record" in state:  # as release 0.2.0 pickled it
            state["settings"] = state.pop("record")
        vars(self).update(state)

    def __repr__(self) -> str:
        return Sweep((self,)).report().text()

    def _repr_html_(self) -> str:
        return Sweep((self,)).report().html()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(Sequence[Decomposition]):
    """A sequence of `Decomposition`s that prints as one table.

    >>> from jaxpoly import sweep
    >>> results = sweep("x^2", 1, design="grid", points=[2, 3, 5])
    >>> len(results), [row["points"] for row in results[1:].rows()]
    (3, [3, 5])
    """

    results: tuple[Decomposition, ...]

    def rows(self) -> list[Row]:
        """The rows of every result in turn."""
        return [row for result in self.results for row in result.rows()]

    def report(self) -> table.Report:
        """The parts of the printed table."""
        first, seconds = self.results[0], sum(result.seconds for result in self.results)
        return table.report(
            [result.settings for result in self], self.rows(), first.device, seconds
        )

    @overload
    def __getitem__(self, index: int) -> Decomposition: ...
    @overload
    def __getitem__(self, index: slice) -> Sweep: ...
    def __getitem__(self, index: int | slice) -> Decomposition | Sweep:
        return Sweep(self.results[index]) if isinstance(index, slice) else self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return self.report().text() if self.results else "an empty sweep"

    def _repr_html_(self) -> str | None:
        return self.report().html() if self.results else None


def curve_points(settings: Settings) -> np.ndarray:
    """The x at which a result has its curves."""
    if settings.test_x is None:
        return np.linspace(*settings.domain, CURVE_POINTS)
    return settings.test_x


def sample_size(settings: Settings) -> int:
    """How many single fits a result has for each degree."""
    room = MOST_VALUES // (len(settings.labels) * len(curve_points(settings))) - OTHER_CURVES
    return min(max(room, 0), SAMPLE_CURVES)
