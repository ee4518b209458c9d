"""Time every public function and both commands beside their fastest peers. Needs `.[bench]`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import _peers
import jax
import numpy as np
from _cases import GROUPS, data
from bias_variance import exact_variance
from tabulate import tabulate

import jaxpoly as jp

HEADERS = ["work", "first call", "warm", "peer", "peer's time", "times as fast"]


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def first_and_warm(function: Callable[[], Any]) -> tuple[float, float]:
    """The first call, and the best of a few batches of later ones."""
    time.sleep(0.3)  # the other library's threads spin for a while after their work
    first, second = timeit.repeat(function, number=1, repeat=2)
    number, repeat = max(int(0.01 / second), 1), min(int(2 / second), 15)
    return first, min(
        [second, *(t / number for t in timeit.repeat(function, number=number, repeat=repeat))]
    )


def functions(group: str) -> Iterator[list[str]]:
    for work, ours, peer_name, peer in GROUPS[group]():
        (first, warm), (_, theirs) = first_and_warm(ours), first_and_warm(peer)
        yield [
            work,
            duration(first),
            duration(warm),
            peer_name,
            duration(theirs),
            f"{theirs / warm:.3g}",
        ]


def python(*arguments: Any) -> tuple[float, float]:
    """The seconds that a new Python takes, at best of three, and its peak memory in MB."""

    def once() -> tuple[float, float]:
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{arguments} failed")
        return time.perf_counter() - started, usage.ru_maxrss / (
            2**20 if sys.platform == "darwin" else 2**10
        )

    return min(once() for _ in range(3))


def commands() -> Iterator[list[str]]:
    def row(work: str, ours: list[Any], peer_name: str, peer: str) -> list[str]:
        (seconds, memory), (theirs, _) = python(*ours), python("-c", peer)
        return [
            f"{work} ({memory:.0f} MB)",
            duration(seconds),
            "",
            peer_name,
            duration(theirs),
            f"{theirs / seconds:.3g}",
        ]

    biasvar = ["-m", "jaxpoly.biasvar"]
    sweep = "--target sin(2*pi*x) --domain 0 1 --points 25 --noise 0.3 --degrees 0-9"
    for work, options in ("main job", ""), ("2e8 trials", "--trials 2e8"), ("degrees 0-9", sweep):
        yield row(f"biasvar, {work}", biasvar + options.split(), "import jax", "import jax")
    start = "import numpy as np, jaxpoly as jp; r = np.random.rand; "
    for name in "solve", "fit":
        loop = "[{}(r(n), r(n), 3) for n in range(10, 2010, 10)]"
        yield row(
            f"Python, 200 lengths by {name}",
            ["-c", start + loop.format(f"jp.{name}")],
            "import jax",
            "import jax",
        )
    yield row(
        "Python, one fit of degree 30",
        ["-c", start + "jp.fit(r(500), r(500), 30)"],
        "import jax",
        "import jax",
    )
    with tempfile.TemporaryDirectory() as folder:
        for rows in 100, 10**6:
            np.savetxt(
                path := Path(folder, "data.csv"),
                np.transpose(data(rows)),
                "%.6f",
                ",",
                header="x,y",
                comments="",
            )
            peer = (
                f"import numpy, pandas; numpy.polyfit(*pandas.read_csv({str(path)!r}).values.T, 3)"
            )
            yield row(
                f"csvfit, {rows:,} rows",
                ["-m", "jaxpoly.csvfit", path],
                "pandas, one polyfit",
                peer,
            )


def errors() -> Iterator[list[str]]:
    exact = exact_variance(_peers.GRID)
    found = {
        f"jaxpoly, {s}": jp.bias_variance(sampler=s, test_x=_peers.GRID).variance[1]
        for s in ("adaptive", "plain")
    }
    for peer in _peers.python_loop, _peers.vmap_polyfit, _peers.numpy_batched, _peers.numba_threads:
        found[peer.__name__] = peer(10**5)[1][1]
    yield from (
        [name, f"{value:.5f}", f"{value / exact - 1:+.2%}"] for name, value in found.items()
    )


def main() -> None:
    parser, parts = argparse.ArgumentParser(description=__doc__), ["commands", *GROUPS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    warnings.simplefilter("ignore", np.exceptions.RankWarning)
    # Commands go first: a child process's peak memory starts from its parent's.
    rows = [
        row
        for part in parts
        if part in chosen
        for row in (commands() if part == "commands" else functions(part))
    ]
    machine = f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores"
    print(f"jax {jax.__version__}, NumPy {np.__version__}, {machine}\n")
    print(tabulate(rows, HEADERS, "github", disable_numparse=True))
    if "monte_carlo" in chosen:
        headers = ["method", "degree-4 variance", "error against the exact answer"]
        print("\n" + tabulate(errors(), headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
