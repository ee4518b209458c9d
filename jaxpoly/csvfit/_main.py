"""Read a file, fit it, and report."""

import argparse
import functools
import importlib
from pathlib import Path
from typing import Any

import numpy as np

import jaxpoly as jp
from jaxpoly._fitting.stacking import stacked
from jaxpoly._runtime.threads import in_background
from jaxpoly._tables.table import Table, read_table
from jaxpoly.csvfit import _json, _report
from jaxpoly.csvfit._analysis import analyse, analyse_groups
from jaxpoly.csvfit._options import parse, reading_options, wanted_columns
lazy from jaxpoly import plot


def main(argv: list[str]) -> None:
    args = parse(argv)
    read = functools.partial(read_table, args.file, wanted_columns(args), reading_options(args))
    # Arrow reads without the GIL, which leaves time for the slowest import.
    table = in_background(read, meanwhile=lambda: importlib.import_module("scipy.special"))
    for x in table.xs:
        if args.save and x.origin:
            raise ValueError(
                f"--save: x has more digits than a saved fit holds. Take {x.origin} off it first"
            )
    (_one_fit if args.by is None else _fit_each_group)(table, args)


def _one_fit(table: Table, args: argparse.Namespace) -> None:
    analysis = analyse(table, args)
    if args.save:
        analysis.fit.save(args.save)
    print(_json.as_object(analysis) if args.json else _report.as_text(analysis))
    if args.plot:
        validation = analysis.comparison.validation if analysis.comparison else None
        _draw(args.plot, analysis.fit, table, validation=validation, outliers=analysis.outliers)


def _fit_each_group(table: Table, args: argparse.Namespace) -> None:
    assert table.grouping is not None
    groups = analyse_groups(table, args)
    label_of = dict(zip(table.grouping.texts, table.grouping.labels, strict=True))
    if args.save or args.plot:
        fits = [group.analysis.fit if group.analysis else None for group in groups]
        batch = stacked(fits, np.array([label_of[group.label] for group in groups]))
    if args.save:
        batch.save(args.save)
    print((_json.groups_as_object if args.json else _report.groups_as_text)(table, groups))
    if args.plot:
        codes = table.grouping.codes[np.isin(table.grouping.lines, table.account.used)]
        outliers = [*group.rows[group.analysis.outliers] for group in groups if group.analysis]
        shown = batch[np.array([len(group.rows) > 0 for group in groups])]
        _draw(args.plot, shown, table, outliers=outliers, by=table.grouping.labels[codes])


def _draw(path: Path, fit: jp.Fit, table: Table, **options: Any) -> None:
    names = [
        (f"{x.name} (UTC)" if x.dates.in_utc else x.name) if x.dates else name
        for x, name in zip(table.xs, _report.x_names(table, fit), strict=True)
    ]
    xs = {x.name: x.values for x in table.xs} if table.xs[1:] else table.xs[0].values
    figure = plot.fit(fit, xs, table.y, names=[*names, table.y_name], sigma=table.sigma, **options)
    figure.savefig(path)
