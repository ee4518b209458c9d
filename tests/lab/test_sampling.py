import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32

from jaxpoly._lab.tuned import pilot, sampling
from jaxpoly._text.numbers import with_error


def test_the_plain_generator_is_jaxs_own():
    key, a, b = np.random.default_rng(0).integers(2**32, size=(3, 2), dtype=np.uint32)
    assert (sampling.threefry(jnp.asarray(key), a, b) == threefry_2x32(key, np.r_[a, b])[:2]).all()


@pytest.mark.parametrize("points", [2, 3, 9])
def test_weights_undo_the_windows_and_the_warp(x64, points):
    widths = np.geomspace(0.9, 0.02, sampling.WINDOWS)
    warp = pilot._warp(2 * np.linspace(0, 1, pilot.WARP_DEGREE + 1) ** 1.1 - 1)
    like = sampling.Draws(None, None, None, warp, widths, sampling.WINDOW_SHARE)
    draws = sampling.fresh_draws(np.random.default_rng(0), points, like, np.dtype(float))
    t, _, weight = sampling.draw(sampling.across_lanes(draws, 2**14), jnp.arange(2**18) // 16)
    span = np.ptp(np.asarray(t), 0) / 2
    for width in 0.05, 0.5, 1:  # the range of uniform points has a known distribution
        hits = np.asarray(weight) * (span <= width)
        expected = points * width ** (points - 1) - (points - 1) * width**points
        assert abs(hits.mean() - expected) < 4 * hits.std() / 2**9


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
