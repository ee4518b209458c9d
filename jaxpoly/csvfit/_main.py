"""Read a file, fit it, and report."""

import functools
import importlib
from pathlib import Path

from jaxpoly._runtime.threads import in_background
from jaxpoly._tables.table import read_table
from jaxpoly.csvfit._analysis import Analysis, analyse
from jaxpoly.csvfit._json import as_object
from jaxpoly.csvfit._options import parse, reading_options
from jaxpoly.csvfit._report import as_text, x_name
lazy from jaxpoly import plot


def main(argv: list[str]) -> None:
    args = parse(argv)
    read = functools.partial(
        read_table, args.file, args.x, args.y, args.sigma, reading_options(args)
    )
    # Arrow reads without the GIL, which leaves time for the slowest import.
    table = in_background(read, meanwhile=lambda: importlib.import_module("scipy.special"))
    if args.save and table.origin:
        raise ValueError(
            f"--save: x has more digits than a saved fit holds. Take {table.origin} off it first"
        )
    analysis = analyse(table, args)
    if args.save:
        analysis.fit.save(args.save)
    print(as_object(analysis) if args.json else as_text(analysis))
    if args.plot:
        _draw(analysis, args.plot)


def _draw(analysis: Analysis, path: Path) -> None:
    table, name = analysis.table, x_name(analysis)
    if table.dates:
        name = f"{table.names[0]} (UTC)" if table.dates.in_utc else table.names[0]
    plot.fit(
        analysis.fit,
        table.x,
        table.y,
        analysis.comparison.validation if analysis.comparison else None,
        (name, table.names[1]),
        sigma=table.sigma,
        outliers=analysis.outliers,
    ).savefig(path)
