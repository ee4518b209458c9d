"""A quick version of experiments/error_bars.py."""

import runpy
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from oracles import noise_variance, noisy_line_variance

import jaxpoly as jp
from jaxpoly._lab.experiment import checked
from jaxpoly._lab.polynomial import inputs
from jaxpoly._lab.polynomial.reference import reference

pytestmark = pytest.mark.real_compiler

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "error_bars.py"))
SEEDS, TRIALS = 40, 10_000


def test_error_bars_cover_at_the_edge_of_a_finite_variance():
    names = "degree 1, 4 points", "degree 6, 14 points"
    studies = [STUDY["coverage"](STUDY["SETUPS"][name], SEEDS, TRIALS, 40) for name in names]
    for study in studies:
        assert study.ok.mean() > 0.9 and study.covered["variance"][study.ok].mean() >= 0.85
    assert np.mean([list(study.covered.values()) for study in studies]) >= 0.93


def test_the_variance_at_the_edge_agrees_with_quadrature():
    setup = STUDY["SETUPS"]["degree 1, 4 points"] | {"noise": 1e6}  # which drowns the target
    result = jp.bias_variance(**setup, trials=10**6)
    assert abs(result.variance[0] / 1e12 - noisy_line_variance(4)) < 4e-12 * result.variance_se[0]
    assert result.variance_se[0] < 1e-3 * result.variance[0]


def test_the_variance_at_the_edge_agrees_with_another_sampler():
    setup = STUDY["SETUPS"]["degree 6, 14 points"] | {"noise": 1e6}
    result, (expected, doubt) = jp.bias_variance(**setup, trials=300_000), noise_variance(6, 14)
    error = np.hypot(result.variance_se[0] / 1e12, doubt)
    assert abs(result.variance[0] / 1e12 - expected) < 4 * error < 0.03 * expected


def test_strays_at_a_high_degree_do_not_spoil_the_fits():
    """The three-term recurrence would leave this variance 4% low."""
    setup = checked("x", 12, points=26, noise=1)
    assert not inputs.kernel_and_numbers(setup, reference(setup))[0].method.recurrence


def test_error_bars_cover_for_a_rough_target_on_few_points():
    """Clustered points carry this variance. A sampler that misses them is 20% low, and says ok."""
    coef = np.random.default_rng(1).normal(size=21)
    powers = np.polynomial.legendre.leg2poly(coef)[::-1].copy()
    setup = {"target": lambda x: jnp.polyval(powers, x), "domain": (-1, 1), "points": 6}
    study = STUDY["coverage"](setup | {"degrees": [1, 2]}, 100, 2000, 500)
    assert study.ok.mean() > 0.9
    assert all(covered[study.ok].mean() >= 0.9 for covered in study.covered.values())


@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"test_x": np.arange(30) / 4}])
def test_both_ways_of_fitting_give_the_same_figures(monkeypatch, options):
    options = {"degrees": [0, 2, 5], "points": 30, "noise": 0.1, "trials": 3000} | options
    expected = jp.bias_variance(**options)
    monkeypatch.setattr(inputs, "RECURRENCE_PER_DIGIT", 0)
    found = jp.bias_variance(**options)
    for name in "bias2", "variance", "train_mse", "variance_curve":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-7, 1e-12)
