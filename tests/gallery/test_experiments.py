import importlib
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

FOLDER = Path(__file__).parents[2] / "experiments"


@pytest.mark.parametrize(
    "name, smaller, finding, files",
    [
        ("gradient_descent", {"FRAMES": 2}, "picks degree 3", 3),
        ("overfitting", {}, "tiny ridge", 1),
        ("model_mean", {}, "Degree 4: the mean fit is furthest off at x = 5", 1),
        ("bias_variance", {"TRIALS": [1000, 4000], "SEEDS": 2}, "0.342063", 2),
        ("ridge", {}, "The lowest error is at ln λ = -0.31", 2),
        ("learning_curves", {"POINTS": [25]}, "The lower error is at degree 3", 1),
        ("early_stopping", {"STEPS": [10, 1000]}, "The lower error is at model 1000", 1),
        ("double_descent", {"FEATURES": [15, 30]}, "peaks at 15 features", 1),
        ("bagging", {"TRIALS": 40}, "The lower error is at ten bagged trees", 1),
        ("network", {"WIDTHS": [3], "TRIALS": 40}, "width 3", 1),
    ],
)
def test_a_script_states_its_finding_and_labels_its_figures(
    name, smaller, finding, files, tmp_path, monkeypatch, capsys
):
    def checked_save(figure, *arguments, save=Figure.savefig, **options):
        assert all(axes.get_xlabel() and axes.get_ylabel() for axes in figure.axes)
        assert figure.legends or all(axes.get_legend() for axes in figure.axes)
        save(figure, *arguments, **{"dpi": 20} | options)

    monkeypatch.setattr(Figure, "savefig", checked_save)
    monkeypatch.setattr(sys, "argv", [name, "--out", str(tmp_path / "new")])
    monkeypatch.syspath_prepend(FOLDER)
    script = importlib.import_module(name)
    for constant, value in smaller.items():
        monkeypatch.setattr(script, constant, value)
    script.save(script.figures(), script.__doc__)
    assert finding in capsys.readouterr().out
    assert len(list((tmp_path / "new").iterdir())) == files
