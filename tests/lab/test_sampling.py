import jax
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from scipy import stats

from jaxpoly._lab.polynomial import clusters, sampling, vegas
from jaxpoly._runtime.compiling import program
from jaxpoly._text.numbers import with_error

ROWS = 2**14


def test_the_plain_generator_is_jaxs_own():
    key, index = np.random.default_rng(0).integers(2**32, size=(2, 1), dtype=np.uint32)
    expected = threefry_2x32(np.r_[key, 0 * key], np.r_[index, 0 * index])[0]
    assert sampling.threefry(key, index) == expected


def draw_many(sampler, proposal, seeds):
    def one(trial):
        seed = jax.tree.map(lambda a: a[:, trial % 16], seeds)
        return sampling.draw(sampler, proposal, seed, trial // 16)

    return jax.vmap(one, out_axes=-1)(jax.numpy.arange(16 * ROWS))


@pytest.mark.parametrize("points, degree, strays", [(2, 1, 1), (4, 1, 2), (9, 3, 3)])
def test_weights_undo_the_clusters_and_the_vegas_map(points, degree, strays):
    sampler = sampling.Sampler(True, clusters.for_degree(points, degree, strays, unbounded=True))
    mapping = vegas.through(2 * np.linspace(0, 1, vegas.DEGREE + 1) ** 1.1 - 1)
    proposal = sampling.Proposal(np.array(clusters.FRACTION), mapping)
    seeds = sampling.seeds(np.random.default_rng(0), sampler, points, np.dtype(float))
    drawn = program(draw_many, (sampler,), (proposal, seeds))(proposal, seeds)
    u = np.sort(drawn.t + 1, 0) / 2
    # Between uniform points that are k places apart lies a length of distribution Beta(k, n+1−k).
    for low, high in {(0, points - 1), (0, points // 2), (points // 3, points - 1)}:
        for width in 0.05, 0.5, 1:
            hits = drawn.weight * (u[high] - u[low] <= width)
            expected = stats.beta.cdf(width, high - low, points + 1 - high + low)
            assert abs(hits.mean() - expected) < 4 * hits.std() / len(hits) ** 0.5


@pytest.mark.parametrize(
    "value, error, text",
    [
        (0.3459147, 0.000142, "0.34591 ± 0.00014"),
        (40712.0, 630.0, "(4.071 ± 0.063)e4"),
        (3.8e-8, 1.9e-10, "(3.800 ± 0.019)e-8"),
        (0.25, 0.0, "0.25"),
        (np.inf, np.nan, "infinite"),
    ],
)
def test_a_figure_stops_at_the_second_digit_of_its_error(value, error, text):
    assert with_error(value, error) == text
