import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from scipy import stats

from jaxpoly._lab.tuned import sampling, warp, windows
from jaxpoly._runtime.compiling import program
from jaxpoly._text.numbers import with_error

ROWS = 2**14


def test_the_plain_generator_is_jaxs_own():
    key, a, b = np.random.default_rng(0).integers(2**32, size=(3, 2), dtype=np.uint32)
    assert (np.ravel(sampling.threefry(key, a, b)) == threefry_2x32(key, np.r_[a, b])).all()


def draw(draws):
    return sampling.draw(sampling.across_lanes(draws, ROWS), np.array(0))


@pytest.mark.parametrize("points, degree, strays", [(2, 1, 1), (4, 1, 2), (9, 3, 3)])
def test_weights_undo_the_windows_and_the_warp(points, degree, strays):
    proposal = sampling.Proposal(
        warp.through(2 * np.linspace(0, 1, warp.DEGREE + 1) ** 1.1 - 1),
        windows.for_degree(points, degree, strays, unbounded=True),
    )
    draws = sampling.fresh_draws(np.random.default_rng(0), points, proposal, np.dtype(float))
    drawn = program(draw, (), (draws,))(draws)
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
