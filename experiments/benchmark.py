"""Time every public function and both commands beside their fastest peers. Needs `.[bench]`."""

import argparse
import os
import re
import subprocess
import sys
import time
import timeit
import warnings
from collections.abc import Callable

from _bench import cold, fitting, laboratory, machine
from _bench.case import Case

from jaxpoly._text.numbers import duration, rounded

HEADERS = ["work", "first call", "warm", "peer", "peer's time", "times as fast"]
GROUPS = [
    *(laboratory.monte_carlo, laboratory.models, laboratory.bootstrap),
    *(fitting.one_series, fitting.batches, fitting.after_a_fit, fitting.textbook),
]


def first_and_warm(function: Callable[[], object]) -> tuple[float, float]:
    """The first call, and the best of a few batches of later ones."""
    time.sleep(0.3)  # the other library's threads spin for a while after their work
    first, second = timeit.repeat(function, number=1, repeat=2)
    number, repeat = max(int(0.01 / second), 1), min(int(2 / second), 15)
    later = timeit.repeat(function, number=number, repeat=repeat)
    return first, min([second, *(seconds / number for seconds in later)])


def against(ours: float, peer_name: str, time_peer: Callable[[], float]) -> list[str]:
    """A peer that fails, as on a singular matrix, costs its own row and no other."""
    try:
        theirs = time_peer()
    except Exception as error:
        return [peer_name, f"failed: {type(error).__name__}", ""]
    return [peer_name, duration(theirs), rounded(theirs / ours, 3)]


def function_row(case: Case) -> list[str]:
    first, warm = first_and_warm(case.ours)
    peer = against(warm, case.peer_name, lambda: first_and_warm(case.peer)[1] / case.peer_share)
    return [case.work, duration(first), duration(warm), *peer]


def program_row(program: cold.Program) -> list[str]:
    ours, theirs = cold.best_runs(program)
    peer = against(ours.seconds, program.peer_name, lambda: theirs.seconds)
    return [f"{program.work} ({ours.megabytes:.0f} MB)", duration(ours.seconds), "", *peer]


def show(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    names = ["commands", *(group.__name__ for group in GROUPS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--rows", default="", metavar="REGEX", help="only the work that matches")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    args = parser.parse_args()
    if args.avx2 and not machine.is_held():
        sys.exit(subprocess.call([sys.executable, *sys.argv], env=os.environ | machine.AVX2_ONLY))
    warnings.simplefilter("ignore")  # the peers'
    print(machine.description() + "\n")
    show(HEADERS)
    show(["---"] * len(HEADERS))
    # Commands go first: a child process's peak memory starts from its parent's.
    for program in cold.programs() if "commands" in args.only else ():
        if re.search(args.rows, program.work):
            show(program_row(program))
    for group in GROUPS:
        for case in group() if group.__name__ in args.only else ():
            if re.search(args.rows, case.work):
                show(function_row(case))


if __name__ == "__main__":
    main()
