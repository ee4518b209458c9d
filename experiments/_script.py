"""The command line that every experiment has."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from matplotlib.animation import Animation
from matplotlib.figure import Figure


def output_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the figures")
    folder = parser.parse_args().out
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.exit(2, f"error: cannot make the folder {folder}: {error.strerror}\n")
    return folder


def save(figures: Iterable[tuple[str, Figure | Animation]], description: str | None) -> None:
    """Save figures by name. They come from a generator, so a notebook can show them instead."""
    folder = output_folder(description)
    for name, figure in figures:
        if isinstance(figure, Animation):
            figure.save(folder / f"{name}.gif", "pillow", fps=5, dpi=80)
        else:
            figure.savefig(folder / f"{name}.png")
