import importlib
import re
from pathlib import Path

import jax
import numpy as np
from numpy.testing import assert_allclose

import jaxpoly as jp

ROOT = Path(__file__).parents[2]


def test_the_main_job_by_hand_is_what_the_laboratory_finds(x64, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    by_hand = importlib.import_module("by_hand").bias2_and_variance
    found = np.array([by_hand(1), by_hand(4)])
    # Plain draws are what it makes, so theirs are the standard errors to allow.
    right, plain = jp.bias_variance(), jp.bias_variance(sampler="plain")
    misses = np.abs(found.T - [right.bias2, right.variance])
    assert (misses < 4 * np.array([plain.bias2_se, plain.variance_se])).all()

    readme = {}
    monkeypatch.setattr(jax.config, "update", lambda *_: None)  # the fixture has done it, for now
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1], readme
    )
    assert_allclose([readme["bias2"], readme["variance"]], found[1])


def test_a_peer_that_fails_costs_the_benchmark_only_its_own_row(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    benchmark = importlib.import_module("benchmark")
    row = benchmark.against(1.0, "peer", lambda: np.linalg.inv(np.zeros((2, 2))))
    assert row == ["peer", "failed: LinAlgError", "", ""]
