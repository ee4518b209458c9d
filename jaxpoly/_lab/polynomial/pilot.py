"""Short runs before the real one: what a typical dataset gives, and where the rare ones lie.

The real run draws anew, so what is learnt here changes how far its figures scatter, and not what
they estimate.
"""

from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.plan import power_of_two
from jaxpoly._lab.polynomial import clusters, vegas
from jaxpoly._lab.polynomial.blocks import Blocks, Sample
from jaxpoly._lab.polynomial.inputs import FEW_POINTS, Numbers, lacks_skewness
from jaxpoly._lab.polynomial.reference import Reference
from jaxpoly._lab.result import sample_size

SMALLEST, LARGEST = 32, 4096  # datasets in each round
SMALL_WORK = 2**24  # in units of `blocks.cost`. A larger round is an eighth of the run at most
FOR_CENTRE = 128  # datasets, which covers those whose deviations a `Sample` has
NOISY_ROUNDS = 4  # noise scatters the errors widely, so their median takes more datasets
MANY_TRIALS = 100_000  # but only where they are small work, and a small part of the run
VEGAS_ROUNDS = 2
# Drawing clusters leaves the errors with a standard deviation of one or two times their mean, and
# spoils the lattice. So it is done only where uniform datasets scatter more than that.
WIDE_SCATTER = 2.0
WIDE_UNDER_RIDGE = 5.0  # a ridge cuts the tail short, and clusters were measured to gain only then


class Tuned(NamedTuple):
    """y is in the setup's unit."""

    numbers: Numbers  # with the centre and the proposal for the real run
    median_error: np.ndarray  # (degrees,), about that centre
    median_mse: np.ndarray  # (degrees,), less the new point's noise
    sample_curves: np.ndarray  # (degrees, fits, nodes)

    @property
    def clustered(self) -> bool:
        """Whether the real run draws clusters."""
        return bool(self.numbers.proposal.clustered > 0)


def tune(setup: Setup, known: Reference, numbers: Numbers, blocks: Blocks) -> Tuned:
    """Find a typical fit to centre the sums on, and then adapt the proposal to the errors."""
    size = min(power_of_two(max(setup.trials // 8, SMALL_WORK // blocks.cost, SMALLEST)), LARGEST)
    seen = blocks.sample(numbers, min(size, FOR_CENTRE) if setup.noise else size)
    centre = numbers.centre + _mean_of_better_half(seen)
    if setup.noise:
        median_mse, curves = _with_noise(setup, known, numbers, blocks, size)
    else:
        median_mse, curves = _typical(setup, known, known.centre, seen)
    numbers = numbers._replace(centre=centre.astype(setup.dtype))
    if setup.sampler == "plain":
        return Tuned(numbers, np.zeros(len(centre)), median_mse, curves)
    numbers, median_error = _adapt_proposal(setup, numbers, blocks, size)
    return Tuned(numbers, median_error, median_mse, curves)


def _adapt_proposal(
    setup: Setup, numbers: Numbers, blocks: Blocks, size: int
) -> tuple[Numbers, np.ndarray]:
    """Draw clusters if the tail is long, and learn a VEGAS map, in rounds of `size` datasets.

    Returns the numbers with that proposal, and each degree's median error on uniform datasets.
    """

    def proposing(**parts: object) -> Numbers:
        parts = jax.tree.map(lambda a: np.asarray(a, setup.dtype), parts)
        return numbers._replace(proposal=numbers.proposal._replace(**parts))  # type: ignore[arg-type]

    errors, _, t = blocks.sample(numbers, size)
    median_error = _median(errors)
    finite = np.asarray(numbers.finite, bool)
    clustered = blocks.kernel.sampler.clusters is not None and _tail_is_long(setup, errors, finite)
    if clustered:
        numbers = proposing(clustered=clusters.FRACTION)
    for turn in range(VEGAS_ROUNDS):
        if numbers.proposal.vegas is None or (clustered and magnifies_noise(setup)):
            break
        if turn or clustered:  # otherwise the last round serves again
            errors, _, t = blocks.sample(numbers, size)
        better = vegas.improved(numbers.proposal.vegas, t, errors.clip(0))
        if clustered or setup.points > FEW_POINTS:
            better = vegas.damped(better, setup.points)
        numbers = proposing(vegas=better)
    return numbers, median_error


def magnifies_noise(setup: Setup) -> bool:
    """Whether a fit's variance grows without limit as its x cluster. A ridge would bound it."""
    return bool(setup.noise) and not setup.ridge


def _with_noise(
    setup: Setup, known: Reference, numbers: Numbers, blocks: Blocks, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """`_typical`, of datasets whose noise is drawn. Everywhere else it is averaged out."""
    centre = np.broadcast_to(known.best_fit, known.centre.shape)
    numbers = numbers._replace(
        centre=centre.astype(setup.dtype),
        inexact=np.ones_like(numbers.inexact),
        noise_variance=np.zeros((), setup.dtype),
    )
    if setup.trials >= MANY_TRIALS and NOISY_ROUNDS * size * blocks.cost <= SMALL_WORK:
        size *= NOISY_ROUNDS
    return _typical(setup, known, centre, blocks.sample(numbers, size, setup.noise / setup.unit))


def _typical(
    setup: Setup, known: Reference, centre: np.ndarray, seen: Sample
) -> tuple[np.ndarray, np.ndarray]:
    """The median mse and some single fits, from unweighted datasets about this centre."""
    missed = (centre - known.best_fit) ** 2 @ known.nodes.rule.weights + known.rest
    # Neighbouring datasets belong to different replicates, so the lattice does not show in these.
    return _median(seen.error) + missed, centre[:, None] + seen.deviation[:, : sample_size(setup)]


def _mean_of_better_half(seen: Sample) -> np.ndarray:
    errors = seen.error[:, : seen.deviation.shape[1]]
    better = (errors >= 0) & (errors <= _median(errors)[:, None])
    total = np.where(better[..., None], seen.deviation, 0).sum(1)
    return total / np.maximum(better.sum(1, keepdims=True), 1)


def _median(errors: np.ndarray) -> np.ndarray:
    """A dropped fit's error, which is negative, counts as infinite."""
    middle = errors.shape[1] // 2
    return np.partition(np.where(errors < 0, np.inf, errors), middle)[:, middle]


def _tail_is_long(setup: Setup, errors: np.ndarray, finite: np.ndarray) -> bool:
    """By the rules for a finite moment, or by the errors of uniform datasets."""
    errors = errors.clip(0)
    errors /= np.maximum(errors.max(1, keepdims=True), np.finfo(float).tiny)
    wide = errors.std(1) > errors.mean(1) * (WIDE_UNDER_RIDGE if setup.ridge else WIDE_SCATTER)
    return lacks_skewness(setup, finite) or bool((finite & wide).any())
