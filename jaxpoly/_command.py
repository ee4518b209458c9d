"""What the two commands share: one-line errors, Ctrl-C, strict JSON and plot files."""

import argparse
import gc
import json
import math
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

PLOT_FORMATS = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


class Parser(argparse.ArgumentParser):
    """Raises `ValueError` for a mistake, and takes `-1e3` or `-x^2` as a value."""

    def __init__(self, name: str, description: str, examples: str) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(
            f"python -m jaxpoly.{name}", None, description, examples, formatter_class=layout
        )
        self._negative_number_matcher = re.compile("-[^-]")

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)

    def add_outputs(self, plot_help: str) -> None:
        self.add_argument("--plot", metavar="FILE", type=_plot_path, help=plot_help)
        self.add_argument("--json", action="store_true", help="print one JSON object instead")


def execute(main: Callable[[list[str]], None]) -> None:
    """Run a function of the command line's arguments as a program."""
    if _owns_the_process():
        gc.freeze()  # or each collection, and the exit, would walk all that jax made on import
        os.environ["MPLBACKEND"] = "agg"  # a command only saves figures, so it needs no screen
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        main(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        _leave(130, "\ninterrupted")
    except BrokenPipeError:
        os._exit(141)
    except (ValueError, OSError) as error:
        _leave(2, f"error: {' '.join(str(error).split())}")
    except Exception:
        sys.excepthook(*sys.exc_info())
        _leave(1, "error: this is a fault in jaxpoly, or the machine ran out of something")


def as_json(value: object) -> str:
    """Strict JSON, with null for NaN and the infinities."""

    def strict(value: object) -> object:
        if hasattr(value, "tolist"):
            return strict(value.tolist())
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strict(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(value), indent=2, allow_nan=False)


def _owns_the_process() -> bool:
    """False in a notebook, or in another program that has redirected the output."""
    return sys.stdout is sys.__stdout__


def _leave(status: int, message: str) -> NoReturn:
    """Exit now. An orderly exit would wait for compiled work, and for any other processes."""
    print(message, file=sys.stderr, flush=True)
    if not _owns_the_process():
        raise SystemExit(status)
    try:
        sys.stdout.flush()
    finally:
        os._exit(status)


def output_path(text: str) -> Path:
    """A file to write, checked before the work and not after it."""
    path = Path(text).expanduser()
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write to {path}")
    return path


def _plot_path(text: str) -> Path:
    path = output_path(text)
    if path.suffix.lower() not in PLOT_FORMATS:
        raise argparse.ArgumentTypeError(f"the name must end in one of {', '.join(PLOT_FORMATS)}")
    return path
