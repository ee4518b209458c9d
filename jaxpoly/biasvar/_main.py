"""Run the experiments that the options describe, and report them."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax

from jaxpoly._command import as_json
from jaxpoly._lab import table
from jaxpoly._lab.decompose import decompose
from jaxpoly._lab.experiment import Setup, checked
from jaxpoly._lab.result import PER_DEGREE, Decomposition
from jaxpoly.biasvar._cluster import join
from jaxpoly.biasvar._options import options

SHARED = "target degrees domain trials noise intercept design sampler seed dtype"
MOST_PANELS = 3  # of degrees drawn along x; more make a sweep
MOST_SWEEP_PANELS = 12


def main(argv: list[str]) -> None:
    args = options(argv)
    join(args)
    sizes = sorted(map(len, (args.degrees, args.points, args.ridge)))
    if args.plot and sizes[0] * sizes[1] > MOST_SWEEP_PANELS:
        raise ValueError(
            f"--plot is limited to {MOST_SWEEP_PANELS} panels: shorten two of the lists"
        )
    is_sweep = len(args.points) * len(args.ridge) > 1 or len(args.degrees) > MOST_PANELS

    # Each choice of test points is a run of its own, with its own error bars and verdicts.
    chosen = tuple(args.at)
    tests = [chosen, *((x,) for x in chosen), *([()] if args.plot and not is_sweep else [])]
    setups = {test: _setups(args, test) for test in dict.fromkeys(tests)}
    with _progress(args.trials * sum(map(len, setups.values()))) as advance:
        results = {test: [decompose(s, advance) for s in each] for test, each in setups.items()}
    if jax.process_index():
        return
    print(_json(args, results) if args.json else _text(args, results))
    if args.plot:
        from jaxpoly import plot

        figure = plot.tradeoff(results[chosen]) if is_sweep else plot.decomposition(results[()][0])
        figure.savefig(args.plot)


def _setups(args: argparse.Namespace, test_x: tuple[float, ...]) -> list[Setup]:
    shared = {name: getattr(args, name) for name in SHARED.split()}
    pairs = itertools.product(args.points, args.ridge)
    return [checked(**shared, test_x=test_x or None, points=n, ridge=r) for n, r in pairs]


@contextlib.contextmanager
def _progress(trials: int) -> Iterator[Callable[[int], Any] | None]:
    if not sys.stderr.isatty() or jax.process_index():
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=trials, unit=" datasets", unit_scale=True, delay=1.5, leave=False) as bar:
        yield bar.update


def _rows(results: list[Decomposition]) -> list[table.Row]:
    return [row for result in results for row in result.rows()]


def _seconds(results: dict[tuple, list[Decomposition]]) -> float:
    return sum(result.seconds for each in results.values() for result in each)


def _text(args: argparse.Namespace, results: dict[tuple, list[Decomposition]]) -> str:
    overall = results[tuple(args.at)]
    parts = [f"At x = {x:.12g}:\n{table.grid(_rows(results[x,]))}" for x in args.at if args.at[1:]]
    return table.report(
        overall[0].setup, _rows(overall), overall[0].device, _seconds(results), parts
    )


def _json(args: argparse.Namespace, results: dict[tuple, list[Decomposition]]) -> str:
    overall = results[tuple(args.at)]
    rows = _rows(overall)
    best = table.best_row(rows)
    for row in rows:
        row["best"] = row is best
    for x in args.at:
        for row, there in zip(rows, _rows(results[x,]), strict=True):
            row.setdefault("at", []).append({"x": x} | {name: there[name] for name in PER_DEGREE})
    setup = overall[0].setup | {"points": args.points, "ridge": args.ridge}
    return as_json(
        {"setup": setup, "rows": rows, "device": overall[0].device, "seconds": _seconds(results)}
    )
