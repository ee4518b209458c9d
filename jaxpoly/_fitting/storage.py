"""A fit as plain data, and that data as a file. docs/format.md describes both."""

import io
import json
import math
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import is_concrete
from jaxpoly._solver.newton import NewtonBasis
from jaxpoly._solver.sigmas import Sigmas
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array

FORMAT, VERSION = "jaxpoly.Fit", 1

# Each stored array's own axes, after those of the batch: Coefficients, Terms, kept Sigmas, and the
# 2 Ends.
AXES = {
    **dict.fromkeys(["ok", "dof", "unit", "misfit", "scatter", "variation", "origin"], ""),
    **{"coef": "C", "domain": "E", "nodes": "C", "gains": "C", "amounts": "T"},
    **{"newton": "CT", "powers": "CT"},
}
SIGMA_AXES = {"sigma_u": "S", "sigma_values": "S", "sigma_typical": ""}

# The name under which each of a summary's own arrays is stored.
STORED_AS = {
    **{name: name for name in ("ok", "coef", "origin", "domain", "dof", "unit")},
    **{"in_newton": "newton", "in_powers": "powers", "z": "amounts"},
    **{"residual_norm": "misfit", "noise_norm": "scatter", "total_norm": "variation"},
}

type Plain = dict[str, np.ndarray]


class Settings(NamedTuple):
    """What a fit knows besides its arrays."""

    powers: tuple[int, ...]  # those whose coefficients need not be 0
    absolute_sigma: bool
    robust: bool
    epoch: np.datetime64 | None
    derived: bool = False  # a derivative or an integral
    durations: bool = False  # whether x was given as durations, and so counts days


def as_plain(fit: Summary, settings: Settings) -> Plain:
    if not all(map(is_concrete, jax.tree.leaves(fit))):
        raise ValueError("a traced fit cannot be saved: do that outside jit, vmap and grad")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "shape": fit.ok.shape,
        "library": "jax" if isinstance(fit.coef, jax.Array) else "numpy",
        **settings._asdict(),
        "epoch": None if settings.epoch is None else str(settings.epoch),
    }
    arrays = {key: getattr(fit, name) for name, key in STORED_AS.items()} | fit.basis._asdict()
    arrays |= {} if fit.sigmas is None else dict(zip(SIGMA_AXES, fit.sigmas, strict=True))
    compact = {name: _unrepeated(array, fit.ok.ndim) for name, array in arrays.items()}
    return {"header": np.array(json.dumps(header))} | compact


def from_plain(data: Plain, source: str) -> tuple[Summary, Settings]:
    try:
        header = json.loads(str(data["header"]))
        version = header["version"] if header["format"] == FORMAT else None
        if version == VERSION:
            return _version_1(header, data)
    except KeyError, TypeError, ValueError:
        version = None
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, from a newer jaxpoly, and this one reads up "
            f"to version {VERSION}: upgrade jaxpoly"
        )
    raise ValueError(f"{source} is not a saved jaxpoly fit, or it is cut short or damaged")


def write(path: str | os.PathLike, data: Plain) -> None:
    """Replace the file all at once, or not at all."""
    target = Path(os.path.realpath(_as_path(path)))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb") as file:
            np.savez(file, **data)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike) -> Plain:
    """The arrays of a file, or none if it is not a whole, uncompressed archive of plain arrays."""
    with open(_as_path(path), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = [m for m in archive.infolist() if m.compress_type == zipfile.ZIP_STORED]
                return {Path(m.filename).stem: _array(archive.read(m)) for m in members}
        except zipfile.BadZipFile, ValueError, EOFError, OSError, RuntimeError, MemoryError:
            return {}


def _array(content: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be the name of a file, not {path!r}")
    return Path(path).expanduser()


def _unrepeated(array: Array, rank: int) -> np.ndarray:
    """Keep once what a batch's series share."""
    array = np.asarray(jax.device_get(array))
    return array[(*(slice(None if step else 1) for step in array.strides[:rank]), ...)]


def _version_1(header: dict, data: Plain) -> tuple[Summary, Settings]:
    shape, sizes, arrays = tuple(header["shape"]), {"E": 2}, {}
    checks.check_size("the batch's size", math.prod(shape))
    to_jax = header["library"] == "jax" and (
        jax.dtypes.canonicalize_dtype(data["coef"].dtype) == data["coef"].dtype
    )
    for name, axes in (AXES | (SIGMA_AXES if SIGMA_AXES.keys() & data.keys() else {})).items():
        array = data[name]
        own = tuple(
            sizes.setdefault(a, n) for a, n in zip(axes, array.shape[len(shape) :], strict=True)
        )
        if array.shape[len(shape) :] != own or array.dtype.kind not in (
            "b" if name == "ok" else "fi"
        ):
            raise ValueError(name)
        array = array if array.shape == shape + own else np.broadcast_to(array, shape + own)
        arrays[name] = jax.device_put(array) if to_jax else array[()]

    summary = Summary(
        basis=NewtonBasis(arrays["nodes"], arrays["gains"]),
        sigmas=Sigmas(*(arrays[name] for name in SIGMA_AXES)) if "sigma_u" in arrays else None,
        **{name: arrays[key] for name, key in STORED_AS.items()},
    )
    epoch = None if header["epoch"] is None else np.datetime64(header["epoch"], "D")
    flags = {name: bool(header[name]) for name in ("absolute_sigma", "robust", "derived")}
    flags["durations"] = bool(header.get("durations"))
    return summary, Settings(tuple(map(int, header["powers"])), epoch=epoch, **flags)
