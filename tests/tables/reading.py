"""Read a table from text, through a file."""

import shlex
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from jaxpoly._tables.fields import Wanted
from jaxpoly._tables.options import Options
from jaxpoly._tables.table import read_table
from jaxpoly.csvfit._options import parse, reading_options


def read(content, x=None, y=None, sigma=None, **options):
    """A table with one x, whose fields stand beside the table's own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(str(path), Wanted([x] if x else [], y, sigma), Options(**options))
    ((name, values, origin, dates),) = table.xs
    names = [name, table.y_name, *([table.sigma_name] if sigma else [])]
    return SimpleNamespace(**table._asdict(), names=names, x=values, origin=origin, dates=dates)


def read_as_typed(content, command_line=""):
    args = parse(["table.csv", *shlex.split(command_line)])
    (x,) = args.x or [None]
    return read(content, x, args.y, args.sigma, **reading_options(args)._asdict())


def days(moments, since):
    return ((moments - np.datetime64(since)) / np.timedelta64(1, "D")).tolist()


def unused(table):
    """The lines that were not fitted, by the reason."""
    account = table.account._asdict()
    return {why: lines.tolist() for why, lines in account.items() if why != "used" and len(lines)}
