"""Read the options, run the experiments that they describe, and report them."""

import argparse
import contextlib
import math
import sys
from collections.abc import Iterator

lazy from tqdm import tqdm

from jaxpoly._command import as_json, execute
from jaxpoly._lab import table
from jaxpoly._lab.combinations import combinations
from jaxpoly._lab.decompose import decompose
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.plan import Progress
from jaxpoly._lab.result import FIGURES, Sweep
from jaxpoly._runtime import processes
from jaxpoly._text.numbers import exactly
from jaxpoly.biasvar._cluster import join
from jaxpoly.biasvar._options import options
lazy from jaxpoly import plot

SHARED = "target degrees domain points trials noise ridge intercept design sampler seed dtype"
MOST_PANELS = 3  # of degrees drawn along x; more make a sweep
MOST_SWEEP_PANELS = 12

type Results = dict[tuple[float, ...], Sweep]  # by test points; none means the whole domain


def main(argv: list[str]) -> None:
    args = options(argv)
    join(args)
    sizes = [len(args.points), len(args.ridge), len(args.noise), len(args.degrees)]
    if args.plot and math.prod(sizes) // max(sizes) > MOST_SWEEP_PANELS:
        raise ValueError(
            f"--plot is limited to {MOST_SWEEP_PANELS} panels: shorten all but one of the lists"
        )

    # Each choice of test points is a run of its own, with its own error bars and verdicts.
    chosen = tuple(args.at)
    setups = {test: _setups(args, test) for test in dict.fromkeys([chosen, *zip(chosen)])}
    with _progress(args.trials * sum(map(len, setups.values()))) as advance:
        results = {test: decompose(each, advance) for test, each in setups.items()}
    if processes.index():
        return
    print(_json(args, results) if args.json else _text(args, results))
    if args.plot:
        overall = results[chosen]
        is_sweep = len(overall) > 1 or len(args.degrees) > MOST_PANELS
        figure = plot.tradeoff(overall) if is_sweep else plot.decomposition(overall[0])
        figure.savefig(args.plot)


def _setups(args: argparse.Namespace, test_x: tuple[float, ...]) -> list[Setup]:
    shared = {name: getattr(args, name) for name in SHARED.split()}
    return combinations(**shared, test_x=test_x or None)


@contextlib.contextmanager
def _progress(trials: int) -> Iterator[Progress | None]:
    if not sys.stderr.isatty() or processes.index():
        yield None
        return
    with tqdm(total=trials, unit=" datasets", unit_scale=True, delay=1.5, leave=False) as bar:
        yield bar.update


def _seconds(results: Results) -> float:
    return sum(result.seconds for each in results.values() for result in each)


def _text(args: argparse.Namespace, results: Results) -> str:
    apart = args.at if len(args.at) > 1 else []
    parts = [f"At x = {exactly(x)}:\n{results[x,].report().grid()}" for x in apart]
    return results[tuple(args.at)].report()._replace(seconds=_seconds(results)).text(parts)


def _json(args: argparse.Namespace, results: Results) -> str:
    overall = results[tuple(args.at)]
    rows = overall.rows()
    best = table.best_row(rows)
    for row in rows:
        row["best"] = row is best
    for x in args.at:
        for row, there in zip(rows, results[x,].rows(), strict=True):
            row.setdefault("at", []).append({"x": x} | {name: there[name] for name in FIGURES})
    setup = overall[0].setup | {"points": args.points, "ridge": args.ridge, "sampler": args.sampler}
    if len(args.noise) > 1:
        setup["noise"] = args.noise
    return as_json(
        {"setup": setup, "rows": rows, "device": overall[0].device, "seconds": _seconds(results)}
    )


if __name__ == "__main__":
    execute(main)
