import importlib
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

FOLDER = Path(__file__).parents[2] / "experiments"


@pytest.mark.parametrize(
    "name, finding, files",
    [
        ("gradient_descent", "picks degree 3", 3),
        ("overfitting", "tiny ridge", 1),
        ("model_mean", "Degree 4: the mean fit is furthest off at x = 5", 1),
        ("bias_variance", "0.342063", 2),
    ],
)
def test_a_script_states_its_finding_and_labels_its_figures(
    name, finding, files, tmp_path, monkeypatch, capsys
):
    def checked_save(figure, *arguments, save=Figure.savefig, **options):
        assert all(a.get_xlabel() and a.get_ylabel() and a.get_legend() for a in figure.axes)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", checked_save)
    monkeypatch.setattr(sys, "argv", [name, "--out", str(tmp_path / "new")])
    monkeypatch.syspath_prepend(FOLDER)
    importlib.import_module(name).main()
    assert finding in capsys.readouterr().out
    assert len(list((tmp_path / "new").iterdir())) == files
