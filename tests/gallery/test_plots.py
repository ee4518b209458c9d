"""The laboratory's figures show the result's own numbers, and do not mislead."""

import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxpoly as jp

GRID = {"design": "grid", "noise": 0.1}


@pytest.fixture(scope="module")
def infinite():
    return jp.bias_variance(noise=0.1)


def line(axes, label):
    (found,) = (each for each in axes.lines if each.get_label() == label)
    return found.get_xydata()


def test_importing_jaxpoly_leaves_the_slow_packages_until_they_are_used():
    code = (
        "import sys, jaxpoly\n"
        "slow = {'matplotlib', 'scipy', 'sklearn', 'joblib', 'tabulate'} & set(sys.modules)\n"
        "assert not slow and jaxpoly.plot.tradeoff and 'matplotlib.pyplot' not in sys.modules, slow"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_training_and_test_error_are_drawn_into_the_callers_axes():
    results, figure = jp.sweep(degrees=1, points=[20, 5, 10], **GRID), Figure()
    axes = figure.subplots()
    assert jp.plot.train_test(results, ax=axes, yscale="linear", xscale="log") is figure
    rows = sorted(results.rows(), key=lambda row: row["points"])
    for label, key in ("training error", "train_mse"), ("test error (mse)", "mse"):
        assert_allclose(line(axes, label), [(row["points"], row[key]) for row in rows])
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear") and axes.get_legend()
    with pytest.raises(ValueError, match="3 panel"):
        jp.plot.tradeoff(results, along="degree", ax=axes)


def test_an_infinite_variance_fills_its_panel_and_brings_the_median(infinite):
    panel = jp.plot.decomposition(infinite).axes[2]
    fill = panel.collections[-1]
    assert "infinite" in fill.get_label()
    assert fill.get_paths()[0].vertices[:, 1].max() == panel.get_ylim()[1]
    (axes,) = jp.plot.tradeoff(infinite).axes
    assert_allclose(line(axes, "median mse")[:, 1], infinite.median_mse)
    assert (
        line(axes, "infinite variance")[0, 0] == 4 and axes.get_ylim()[1] > infinite.median_mse[1]
    )


def test_bands_are_opaque_and_beneath_the_lines_so_that_eps_shows_the_data(infinite):
    (axes,) = jp.plot.tradeoff(infinite).axes
    assert all(band.get_facecolor()[0, 3] == 1 for band in axes.collections)
    assert max(band.zorder for band in axes.collections) < min(each.zorder for each in axes.lines)


def test_single_fits_lie_around_their_mean_and_a_notebook_can_show_them(infinite):
    figure = jp.plot.fits(infinite, "degree 1")
    curves = [each.get_ydata() for each in figure.axes[0].lines]
    assert_allclose(curves, [*infinite.sample_curves[0], infinite.truth, infinite.mean_curve[0]])
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_models_are_placed_by_label_which_is_never_markup():
    def result(*labels):
        models = dict(zip(labels, map(jp.learners.neighbours, (1, 3)), strict=True))
        return jp.bias_variance(models=models, points=25, **GRID)

    named = result(r"$\nope$", "_b")
    for figure in jp.plot.decomposition(named), jp.plot.tradeoff(named):
        figure.draw_without_rendering()
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == named.labels
    assert line(jp.plot.tradeoff(result(30, 10)).axes[0], "variance")[:, 0].tolist() == [10, 30]


def test_a_noise_formula_is_drawn_as_it_varies():
    result = jp.bias_variance(degrees=1, design="grid", noise="x")
    heights = jp.plot.decomposition(result).axes[1].collections[-1].get_paths()[0].vertices[:, 1]
    assert_allclose(heights.max(), 25 + result.bias2_curve[0, -1] + result.variance_curve[0, -1])


@pytest.mark.parametrize(
    "change, message",
    [
        ({"target": "exp(x)"}, "target"),
        ({"domain": (0, 1)}, "domain"),
        ({"design": [0, 1, 5]}, "design"),
        ({"test_x": [1]}, "test_x"),
        ({"intercept": False}, "intercept"),
        ({"degrees": 1}, "same settings"),
    ],
)
def test_unlike_experiments_are_not_joined(change, message):
    first = jp.bias_variance(degrees=1, **GRID)
    with pytest.raises(ValueError, match=message):
        jp.plot.tradeoff([first, jp.bias_variance(**GRID | {"degrees": 2} | change)])


def test_two_lambdas_are_told_apart_by_their_values():
    results = [jp.bias_variance(lambda x, k=k: np.pi * k * x, k, **GRID) for k in (1, 2)]
    with pytest.raises(ValueError, match="target"):
        jp.plot.tradeoff(results)


def test_panels_share_a_scale_unless_one_would_be_flattened_and_then_say_so():
    alike = jp.plot.decomposition(jp.bias_variance(degrees=[2, 3], **GRID)).axes[1:]
    assert alike[0].get_ylim() == alike[1].get_ylim() and "scale" not in alike[0].get_ylabel()
    unlike = jp.plot.decomposition(jp.bias_variance()).axes[1:]
    assert unlike[1].get_ylim()[1] > 10 * unlike[0].get_ylim()[1]
    assert all("own scale" in axes.get_ylabel() for axes in unlike)


def test_the_u_of_the_trade_off_fills_a_good_part_of_the_panel():
    options = {"domain": (0, 1), "design": np.linspace(0, 1, 12) ** 2, "noise": 0.3}
    result = jp.bias_variance("sin(2*pi*x)", range(11), **options)
    (axes,) = jp.plot.tradeoff(result).axes
    assert result.mse.max() > 1000 * result.mse.min() and line(axes, "above the scale").size
    assert np.log(result.mse[0] / result.mse.min()) > 0.2 * np.ptp(np.log(axes.get_ylim()))


def test_pyplot_saves_the_latest_figure(tmp_path):
    figure = jp.plot.fits(jp.bias_variance(**GRID))
    pyplot.savefig(tmp_path / "by pyplot.png")
    figure.savefig(tmp_path / "by itself.png")
    assert (tmp_path / "by pyplot.png").read_bytes() == (tmp_path / "by itself.png").read_bytes()


def test_a_peak_between_two_dips_stays_on_the_scale():
    levels = {1: 1.0, 2: 0.5, 3: 30.0, 4: 0.6, 5: 0.7}
    models = {k: lambda key, x, y, t, a=a: a * y.mean() + 0 * t for k, a in levels.items()}
    result = jp.bias_variance("0", models=models, noise=1, points=1, trials=400, test_x=[0])
    assert jp.plot.train_test(result).axes[0].get_ylim()[1] > result.mse[2]
