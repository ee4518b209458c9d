import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from running import assert_refused, finish, start, strict_json

import jaxpoly as jp
from jaxpoly import plot
from jaxpoly.biasvar.__main__ import main


@pytest.fixture
def run(capsys):
    def call(line):
        main(line.split())
        out = capsys.readouterr().out
        return strict_json(out) if "--json" in line else out

    return call


@pytest.mark.real_compiler
def test_the_main_job_prints_the_librarys_table_and_nothing_else(tmp_path):
    status, out, err = finish(start("biasvar", cwd=tmp_path))
    assert (status, err, list(tmp_path.iterdir())) == (0, "", [])
    assert out.splitlines()[:-1] == str(jp.bias_variance()).splitlines()[:-1]
    assert "The lower error is at degree 1" in out


def test_the_setup_in_the_json_repeats_the_run(run):
    result = run("--target -x^2 --domain -pi -1e-1 --degrees 0,1 --trials 2e4 --seed 3 --json")
    setup = result["setup"] | {"points": 5, "ridge": 0}
    assert setup["domain"] == [-np.pi, -0.1]
    assert [row["variance"] for row in result["rows"]] == jp.bias_variance(
        **setup
    ).variance.tolist()


def test_a_sweep_is_one_table_with_the_best_row_marked(run, tmp_path):
    line = "--design grid --noise 0.1 --degrees 0-2 --points 5 9 --ridge 0 1"
    rows = run(f"{line} --json")["rows"]
    assert len({(row["degree"], row["points"], row["ridge"]) for row in rows}) == len(rows) == 12
    best = min(rows, key=lambda row: row["mse"])
    text = run(f"{line} --plot {tmp_path}/sweep.png")
    (marked,) = (row.split()[:3] for row in text.splitlines() if "<- best" in row)
    assert list(map(float, marked)) == [best["degree"], best["points"], best["ridge"]]
    assert (tmp_path / "sweep.png").stat().st_size > 10_000


def test_an_infinite_variance_is_null_in_json(run, tmp_path):
    row = run(f"--noise 0.1 --json --plot {tmp_path}/main.png")["rows"][1]
    assert (row["status"], row["variance"], row["mse"]) == ("infinite", None, None)


def test_at_gives_each_x_and_their_average(run):
    row = run("--degrees 1 --design grid --at 0 5 --json")["rows"][0]
    x = np.linspace(0, 5, 5)
    expected = (np.polyval(np.polyfit(x, 1 / (1 + x), 1), [0, 5]) - [1, 1 / 6]) ** 2
    assert_allclose([at["bias2"] for at in row["at"]], expected)
    assert_allclose(row["bias2"], expected.mean())


def test_noise_may_be_a_formula_or_a_list_and_training_error_is_shown(run):
    x, line = np.linspace(0, 5, 5), "--design grid --degrees 0 --target 1"
    result = run(f"{line} --noise max(x,1) 0.5,exp(0) --json")
    variances = [np.mean(np.maximum(x, 1) ** 2), 0.25, 1]
    assert result["setup"]["noise"] == ["max(x,1)", 0.5, 1]
    assert_allclose([row["train_mse"] for row in result["rows"]], np.multiply(variances, 4 / 5))
    assert "train mse" in run(f"{line} --noise x")


def test_a_plot_shows_the_points_that_were_asked_for(run, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, path: drawn.append(figure))
    row = run(f"--design grid --degrees 1 --at 2 --json --plot {tmp_path}/at.png")["rows"][0]
    bar = drawn[0].axes[1].patches[0]
    assert_allclose([bar.get_center()[0], bar.get_height()], [2, row["bias2"]])


def test_each_panel_has_its_own_scale_labels_and_legend():
    result = jp.bias_variance()
    panels = plot.decomposition(result).axes
    assert all(a.get_xlabel() and a.get_ylabel() and a.get_legend() for a in panels)
    peaks = (result.bias2_curve + result.variance_curve).max(1)
    assert all(peak < a.get_ylim()[1] < 2 * peak for a, peak in zip(panels[1:], peaks, strict=True))


@pytest.mark.parametrize(
    "line, message",
    [
        ("--target x.real", "not allowed"),
        ("--target 9^9^9", "not finite"),
        ("--trials 1.5", "whole number"),
        ("--noise nan", "noise"),
        ("--noise 1-x", "negative"),
        ("--ridge 1 -1 --trials 1e10", "ridge"),
        ("--points 9 3 --trials 1e10", "5 unknowns"),
        ("--degrees 9-0", "must rise"),
        ("--degrees 0-99999999999", "must rise"),
        ("--ridge 0,5", "one number or two"),
        ("--plot nowhere/plot.png", "does not exist"),
        ("--plot plot.xyz", "must end in"),
        ("--process-id 0", "go together"),
        ("--coordinator 127.0.0.1 --num-processes 2 --process-id 0", "HOST:PORT"),
        ("--coordinator 127.0.0.1:1 --num-processes 2 --process-id 2", "less than"),
    ],
)
def test_mistakes_are_named_before_any_long_work(run, line, message):
    with pytest.raises(ValueError, match=message):
        run(line)


@pytest.mark.parametrize("line, message", [("--domain 5 0", "low to high"), ("--nope", "--nope")])
def test_a_mistake_exits_2_with_one_line(line, message):
    assert_refused(start("biasvar", *line.split()), message)
