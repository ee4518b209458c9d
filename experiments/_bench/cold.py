"""Whole programs, each in a new Python, beside one that only imports jax."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from _bench.case import data

RUNS = 5
EXAMPLE = Path(__file__).parents[2] / "examples/thermistor.csv"
START = "import numpy as np, jaxpoly as jp; r = np.random.default_rng(0).random\n"
LESSON = """x, y = r(2000), r(2000)
for degree in range(10):
    fit = jp.fit(x, y, degree); str(fit); fit(x); fit.interval(x)
jp.cross_validate(x, y, 9)"""


class Program(NamedTuple):
    work: str
    arguments: list[str]
    peer_name: str = "import jax"
    peer: str = "import jax"


class Run(NamedTuple):
    seconds: float
    megabytes: float


def programs() -> Iterator[Program]:
    biasvar, csvfit = ["-m", "jaxpoly.biasvar"], ["-m", "jaxpoly.csvfit"]
    sweep = "--target sin(2*pi*x) --domain 0 1 --points 25 --noise 0.3 --degrees 0-9"
    for work, options in ("main job", ""), ("2e8 trials", "--trials 2e8"), ("degrees 0-9", sweep):
        yield Program(f"biasvar, {work}", biasvar + options.split())
    yield Program("Python, degrees 0-9 with intervals on 2,000 points", ["-c", START + LESSON])
    yield Program("csvfit, the example", [*csvfit, str(EXAMPLE)])
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "data.csv"))
        np.savetxt(path, np.transpose(data(10**6)), "%.6f", ",", header="x,y", comments="")
        peer = f"import jax, numpy, pandas; numpy.polyfit(*pandas.read_csv({path!r}).values.T, 3)"
        yield Program("csvfit, 1,000,000 rows", [*csvfit, path], "jax, pandas, one polyfit", peer)


def best_runs(program: Program) -> tuple[Run, Run]:
    """Ours and the peer's, which take turns."""
    turns = [(_run(program.arguments), _run(["-c", program.peer])) for _ in range(RUNS)]
    return min(ours for ours, _ in turns), min(theirs for _, theirs in turns)


def _run(arguments: list[str]) -> Run:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(arguments)} failed")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Run(time.perf_counter() - started, usage.ru_maxrss / per_megabyte)
