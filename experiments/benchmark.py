"""Time the functions and both commands beside their fastest peers. Needs `.[bench]`."""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from _bench import cold, device, fitting, laboratory, machine
from _bench.case import Case

from jaxpoly._text.numbers import duration, rounded

HEADERS = ["work", "first call", "warm", "peer", "its first call", "warm", "times as fast"]
GROUPS = [
    *(laboratory.monte_carlo, laboratory.models, laboratory.bootstrap),
    *(fitting.one_series, fitting.batches, fitting.after_a_fit, fitting.textbook),
]
PROCESSES = 3  # for each side of a row
WARM_UP = 2.0  # seconds of repeating a call, which is enough for jaxpoly to compile it

type Group = Callable[[], Iterator[Case]]


class Times(NamedTuple):
    first: float
    warm: float


def time_here(group: Group, index: int, is_peer: bool, warm: bool) -> Times:
    """One side of a row: its first call, and if `warm` the best of many later ones."""
    warnings.simplefilter("ignore")  # the peers'
    case = list(group())[index]
    function, share = (case.peer(), case.peer_share) if is_peer else (case.ours(), 1.0)
    best = first = timeit.timeit(function, number=1)
    if warm:
        end = time.perf_counter() + WARM_UP
        while time.perf_counter() < end:
            best = min(best, timeit.timeit(function, number=1))
        number, repeat = max(int(0.01 / best), 1), min(int(2 / best) + 1, 25)
        best = min(best, min(timeit.repeat(function, number=number, repeat=repeat)) / number)
    for worker in multiprocessing.active_children():  # or this process would wait for joblib's
        worker.terminate()
    return Times(first / share, best / share)


def time_in_new_processes(group: Group, index: int, is_peer: bool) -> Times:
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        runs = [
            pool.submit(time_here, group, index, is_peer, warm=k == 0).result()
            for k in range(PROCESSES)
        ]
    return Times(min(run.first for run in runs), runs[0].warm)


def against(ours: float, peer_name: str, time_peer: Callable[[], Times]) -> list[str]:
    """A peer that fails, as on a singular matrix, costs its own row and no other."""
    try:
        theirs = time_peer()
    except Exception as error:
        return [peer_name, f"failed: {type(error).__name__}", "", ""]
    return [peer_name, *map(duration, theirs), rounded(theirs.warm / ours, 3)]


def function_row(group: Group, index: int, case: Case) -> list[str]:
    ours = time_in_new_processes(group, index, is_peer=False)
    peer = against(ours.warm, case.peer_name, lambda: time_in_new_processes(group, index, True))
    return [case.work, *map(duration, ours), *peer]


def program_row(program: cold.Program) -> list[str]:
    ours, theirs = cold.best_runs(program)
    work = f"{program.work} ({ours.megabytes:.0f} MB)"
    return [work, duration(ours.seconds), "", program.peer_name, duration(theirs.seconds), "", ""]


def show(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def show_headers(headers: list[str]) -> None:
    show(headers)
    show(["---"] * len(headers))


def main() -> None:
    names = ["commands", *(group.__name__ for group in GROUPS), "device"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--rows", default="", metavar="REGEX", help="only the work that matches")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    args = parser.parse_args()
    if args.avx2 and not machine.is_held():
        sys.exit(subprocess.call([sys.executable, *sys.argv], env=os.environ | machine.AVX2_ONLY))
    print(machine.description() + "\n")
    if args.only != ["device"]:
        show_headers(HEADERS)
    # Commands go first: a child process's peak memory starts from its parent's.
    for program in cold.programs() if "commands" in args.only else ():
        if re.search(args.rows, program.work):
            show(program_row(program))
    for group in GROUPS:
        for index, case in enumerate(group()) if group.__name__ in args.only else ():
            if re.search(args.rows, case.work):
                show(function_row(group, index, case))
    if "device" in args.only and not args.rows:
        print()
        show_headers(device.HEADERS)
        for row in device.rows():
            show(row)


if __name__ == "__main__":
    main()
