"""Do the error bars cover the right answer, near the edge of a finite variance?

Each setup is run with many seeds, and held against one long run with a seed of its own.
"""

import argparse
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

import jaxpoly as jp

REACH = 2.2  # standard errors; with 16 replicates, an exact bar would cover 95.6% of the time
FIGURES = ("variance", "bias2", "mse", "train_mse")
SINE = {"target": "sin(2*pi*x)", "domain": (0, 1), "noise": 0.3}
NO_INTERCEPT = {"target": "sin(x)", "noise": 0.1, "intercept": False}
SETUPS: dict[str, dict] = {
    "degree 1, 4 points": {**SINE, "degrees": 1, "points": 4},
    "degree 2, 6 points": {"target": "abs(x-1)", "noise": 0.05, "degrees": 2, "points": 6},
    "degree 3, 8 points": {"target": "exp(x)", "noise": 1, "degrees": 3, "points": 8},
    "degree 4, 10 points": {"noise": 0.001, "degrees": 4, "points": 10},
    "degree 5, 13 points": {"target": "sqrt(x)", "noise": 0.1, "degrees": 5, "points": 13},
    "degree 6, 14 points": {**SINE, "degrees": 6, "points": 14},
    "degree 7, 16 points, at one x": {**SINE, "degrees": 7, "points": 16, "test_x": [0.5]},
    "degree 8, 19 points": {"noise": 0.1, "degrees": 8, "points": 19},
    "degree 9, 20 points": {**SINE, "degrees": 9, "points": 20},
    "degrees 0 to 9, 25 points": {**SINE, "degrees": range(10), "points": 25},
    "degree 2, 5 points, no intercept, 0 inside": {
        **NO_INTERCEPT, "domain": (-2, 2), "degrees": 2, "points": 5
    },
    "degree 6, 13 points, no intercept, 0 at an end": {**NO_INTERCEPT, "degrees": 6, "points": 13},
    "degree 5, 10 points, no intercept, 0 outside": {
        **NO_INTERCEPT, "domain": (1, 4), "degrees": 5, "points": 10
    },
    "degree 5, 12 points, ridge 1e-8": {**SINE, "degrees": 5, "points": 12, "ridge": 1e-8},
}  # fmt: skip


class Coverage(NamedTuple):
    """Arrays are `(seeds, degrees)`."""

    ok: np.ndarray
    covered: dict[str, np.ndarray]  # for each figure
    relative_error: np.ndarray  # of the variance


def coverage(setup: dict, seeds: int, trials: int, longer: int) -> Coverage:
    """The reference has `longer` times the trials, and its own error is allowed for."""
    reference = jp.bias_variance(**setup, trials=trials * longer, seed=seeds)
    runs = [jp.bias_variance(**setup, trials=trials, seed=seed) for seed in range(seeds)]

    def each(name: str) -> np.ndarray:
        return np.array([getattr(run, name) for run in runs])

    def covered(name: str) -> np.ndarray:
        error = np.hypot(each(f"{name}_se"), getattr(reference, f"{name}_se"))
        return np.abs(each(name) - getattr(reference, name)) <= REACH * error

    relative_error = each("variance") / reference.variance - 1
    return Coverage(each("status") == "ok", {f: covered(f) for f in FIGURES}, relative_error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--trials", type=int, default=100_000)
    parser.add_argument("--longer", type=int, default=40, help="the reference, in runs")
    args = parser.parse_args()
    found = {name: coverage(s, args.seeds, args.trials, args.longer) for name, s in SETUPS.items()}

    def row(name: str, studies: list[Coverage]) -> list[str]:
        ok = np.hstack([study.ok for study in studies])
        shares = [np.hstack([s.covered[figure] for s in studies])[ok].mean() for figure in FIGURES]
        worst = max(np.sqrt(np.mean(study.relative_error**2, 0)).max() for study in studies)
        return [name, *(f"{share:.1%}" for share in (ok.mean(), *shares)), f"{worst:.2%}"]

    rows = [*(row(name, [study]) for name, study in found.items()), row("all", [*found.values()])]
    print(tabulate(rows, ["setup", "ok", *FIGURES, "RMS error of the variance"], "github"))


if __name__ == "__main__":
    main()
