import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit

import jaxpoly as jp

SINE = {"target": "sin(2*pi*x)", "domain": (0, 1), "design": "grid"}


@pytest.mark.parametrize("ridge, intercept", [(0, True), (0.3, True), (0, False), (2, False)])
@pytest.mark.parametrize("noise", [0.2, "0.1 + x/20"])
def test_a_fixed_design_is_exact(ridge, intercept, noise, compilations):
    x, at = np.array([1.0, 1, 2, 4, 7, 8]), np.linspace(0, 9, 30)
    sd, new_sd = (0.2 + 0 * a if noise == 0.2 else 0.1 + a / 20 for a in (x, at))
    options = {"noise": noise, "ridge": ridge, "intercept": intercept}
    result = jp.bias_variance("sin(x)", [0, 3], design=x, test_x=at, **options)
    design, at_test = (a[:, None] ** np.arange(1 - intercept, 4) for a in (x, at))
    to_coef = np.linalg.solve(design.T @ design + ridge * np.eye(3 + intercept), design.T)
    hat, left = at_test @ to_coef, np.eye(6) - design @ to_coef
    assert_allclose(result.mean_curve[1], hat @ np.sin(x), atol=1e-11)
    assert_allclose(result.variance_curve[1], hat**2 @ sd**2, atol=1e-11)
    assert_allclose(result.bias2[1], np.mean((hat @ np.sin(x) - np.sin(at)) ** 2))
    assert_allclose(result.variance[1], np.mean(hat**2 @ sd**2))
    assert_allclose(result.noise, np.mean(new_sd**2))
    assert_allclose(result.train_mse[1], np.mean((left @ np.sin(x)) ** 2 + left**2 @ sd**2))
    assert result.status.tolist() == ["exact"] * 2 and result.setup["domain"] == [1, 8]
    assert not compilations

    y = np.sin(x) + sd * np.random.default_rng(1).standard_normal((40_000, 6))
    errors = np.mean((y @ hat.T - np.sin(at)) ** 2 + new_sd**2, 1)
    assert_allclose(result.median_mse[1], np.median(errors), rtol=0.02)
    jolts = np.linalg.lstsq(hat * sd, (result.sample_curves[1] - result.mean_curve[1]).T, 1e-9)[0]
    assert_allclose((hat * sd @ jolts).T + result.mean_curve[1], result.sample_curves[1], atol=1e-9)
    assert 0.5 < np.sum(jolts**2) / (20 * design.shape[1]) < 1.6  # χ² with 60 or 80 degrees


def test_the_reference_figures_for_training_error_and_for_noise_that_varies():
    result = jp.bias_variance(**SINE, degrees=[0, 1, 3, 9], points=10, noise=0.3)
    assert_allclose(result.train_mse, [0.531, 0.336715, 0.0605295, 0], rtol=2e-6)
    assert_allclose(result.median_mse[3], 0.4407, rtol=0.02)
    result = jp.bias_variance(**SINE, degrees=3, points=25, noise="0.1 + 0.5*x")
    found = result.bias2, result.variance, result.noise
    assert_allclose(np.ravel(found), [0.0049138, 0.022089, 0.143333], rtol=2e-5)


def test_a_grid_without_noise_has_no_variance():
    result = jp.bias_variance("x^2", [1, 2], domain=(0, 1), design=[0, 0, 0.5, 1, 1])
    assert not result.variance.any() and result.bias2[1] == result.train_mse[1] == 0
    assert_allclose(result.median_mse, result.mse)
    assert_allclose(result.sample_curves, result.mean_curve[:, None].repeat(20, 1), atol=1e-15)
    assert_allclose(jp.bias_variance("x^2", 1, domain=(0, 1), design=[0, 1]).bias2, 1 / 30)


def test_a_grid_feels_a_value_that_random_points_never_meet():
    result = jp.bias_variance("floor(x)", 0, domain=(0, 1), design="grid", points=4)
    assert_allclose(result.bias2, 1 / 16)


def test_a_design_over_many_decades_is_exact_at_its_own_points():
    x = np.geomspace(1, 1e4, 20)
    result = jp.bias_variance("log(x)", 10, design=x, test_x=x, noise=1)
    assert_allclose(result.mean_curve[0], exact_fit(x, np.log(x), 10, at=x)[1], atol=1e-9)
    assert_allclose(result.variance, 11 / 20)  # the mean leverage
