"""How the trials are divided: into blocks that are fitted at once, and those among processes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime import processes
from jaxpoly._runtime.threads import slices

REPLICATES = 16  # independent parts of a run, whose scatter gives the standard errors

type Progress = Callable[[int], object]


class Plan(NamedTuple):
    """A block's datasets depend on the seed and its number alone, and not on who fits them."""

    trials: int
    length: int  # the datasets that a block has room for
    blocks: int

    def own_blocks(self) -> range:
        """This process's part of the work."""
        peers, me = processes.count(), processes.index()
        return range(self.blocks * me // peers, self.blocks * (me + 1) // peers)

    def reporter(self, progress: Progress | None, repeats: int = 1) -> Callable[[int], None]:
        """A function of how many blocks were just done, which reports them as trials of the run.

        Each block is done `repeats` times.
        """
        done, steps = 0, len(self.own_blocks()) * repeats

        def report(blocks: int) -> None:
            nonlocal done
            before, done = done, done + blocks
            if progress:
                progress(self.trials * done // steps - self.trials * before // steps)

        return report


def waves(blocks: range, size: int) -> list[range]:
    """Runs of blocks, between which Python can report progress and notice Ctrl-C."""
    return [blocks[some] for some in slices(len(blocks), size)]


def replicate_sizes(trials: int) -> np.ndarray:
    """The trials in each replicate, if they take turns."""
    return (trials + REPLICATES - 1 - np.arange(REPLICATES)) // REPLICATES


def power_of_two(limit: int) -> int:
    """The greatest that does not pass the limit, or 0."""
    return 2 ** limit.bit_length() // 2
