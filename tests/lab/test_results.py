"""Results and sweeps: how they print, and that they can be stored."""

import pickle
from pathlib import Path

import pandas as pd
from sine import SINE, mean

import jaxpoly as jp
from jaxpoly._runtime import compiling


def test_a_result_is_plain_data():
    models = {"<b>$a$</b>": lambda *arguments: mean(*arguments)}
    result = jp.bias_variance(lambda x: x, models=models, points=25, noise=lambda x: x / 9)
    again = pickle.loads(pickle.dumps(result))
    assert str(again) == str(result) and again.rows() == result.rows()
    assert pd.DataFrame(result.rows()).label.tolist() == ["<b>$a$</b>"]
    assert "<table>" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_results_that_release_0_2_0_pickled_still_open():
    stored = Path(__file__).with_name("stored") / "results-0.2.0.pickle"
    for result, text, rows in pickle.loads(stored.read_bytes()):
        assert str(result) == text and repr(result.rows()) == repr(rows)


def test_a_sweep_starts_compiling_for_every_size_before_it_runs_any(monkeypatch):
    events, start = [], compiling.started
    monkeypatch.setattr(compiling, "started", lambda build: events.append("start") or start(build))
    jp.sweep("x + 0.125", 0, points=[1, 2, 3], trials=50, progress=lambda _: events.append("run"))
    assert events == ["start"] * 3 + ["run"] * 3


def test_numeric_labels_print_short_and_stay_exact():
    result = jp.bias_variance(**SINE, models={0.1 + 0.2: mean, "1.10": mean}, trials=40)
    assert result.labels == ["0.30000000000000004", "1.10"]
    assert "\n0.3 " in str(result) and "\n1.10 " in str(result) and "00000004" not in str(result)


def test_a_sweep_is_a_sequence_that_prints_as_one_table():
    results = jp.sweep("x^2", [1, 2], design="grid", points=[5, 9], noise=[0.1, "0.1*x"])
    single = jp.bias_variance("x^2", [1, 2], design="grid", points=9, noise=0.1)
    assert len(results) == 4 and results[2].rows() == single.rows()
    assert pd.DataFrame(results.rows()).noise_sd.tolist() == [0.1, 0.1, "0.1*x", "0.1*x"] * 2
    (best,) = (line.split()[:3] for line in str(results).splitlines() if "<- best" in line)
    assert best == ["2", "9", "0.1"] and results._repr_html_().count("<tr>") == 9
    assert str(pickle.loads(pickle.dumps(results))) == str(results)
    assert jp.bias_variance(**results[1].setup).rows() == results[1].rows()
