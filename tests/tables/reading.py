"""Read a table from text, through a file."""

import shlex
import tempfile
from pathlib import Path

import numpy as np

from jaxpoly._tables.options import Options
from jaxpoly._tables.table import read_table
from jaxpoly.csvfit._options import parse, reading_options


def read(content, x=None, y=None, sigma=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(str(path), x, y, sigma, Options(**options))


def read_as_typed(content, command_line=""):
    args = parse(["table.csv", *shlex.split(command_line)])
    return read(content, args.x, args.y, args.sigma, **reading_options(args)._asdict())


def days(moments, since):
    return ((moments - np.datetime64(since)) / np.timedelta64(1, "D")).tolist()


def unused(table):
    """The lines that were not fitted, by the reason."""
    account = table.account._asdict()
    return {why: lines.tolist() for why, lines in account.items() if why != "used" and len(lines)}
