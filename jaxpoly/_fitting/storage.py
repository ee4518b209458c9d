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

from jaxpoly._fitting.groups import Labels
from jaxpoly._fitting.predictors import Variable
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import is_concrete
from jaxpoly._solver.newton import NewtonBasis
from jaxpoly._solver.products import ProductBasis, lower_set
from jaxpoly._solver.sigmas import Sigmas
from jaxpoly._solver.summary import Summary
from jaxpoly._solver.variables import as_tuple
from jaxpoly._types import Array, Powers

FORMAT, VERSION = "jaxpoly.Fit", 2

# Each stored array's own axes, after those of the batch: Coefficients, the Basis, Terms, kept
# Sigmas, a variable's Nodes, and the 2 Ends.
AXES = {
    **dict.fromkeys(["ok", "dof", "unit", "misfit", "scatter", "variation"], ""),
    **{"coef": "C", "amounts": "T", "newton": "BT", "powers": "CT"},
}
VARIABLE_AXES = {"origin": "", "domain": "E", "nodes": "N", "gains": "N"}
SIGMA_AXES = {"sigma_u": "S", "sigma_values": "S", "sigma_typical": ""}

# The name under which each of a summary's own arrays is stored.
STORED_AS = {
    **{name: name for name in ("ok", "coef", "dof", "unit")},
    **{"in_newton": "newton", "in_powers": "powers", "z": "amounts"},
    **{"residual_norm": "misfit", "noise_norm": "scatter", "total_norm": "variation"},
}
HEADER_KEYS = {"format", "version", "shape", "library", "powers", "absolute_sigma", "robust"}
HEADER_KEYS |= {"derived", "epoch", "durations", "variables"}

type Plain = dict[str, np.ndarray]


class Settings(NamedTuple):
    """What a fit knows besides its arrays."""

    powers: Powers  # those whose coefficients need not be 0
    absolute_sigma: bool
    robust: bool
    variables: tuple[Variable, ...]
    derived: bool = False  # a derivative or an integral
    groups: Labels | None = None


def as_plain(fit: Summary, settings: Settings) -> Plain:
    if not all(map(is_concrete, jax.tree.leaves(fit))):
        raise ValueError("a traced fit cannot be saved: do that outside jit, vmap and grad")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "shape": fit.ok.shape,
        "library": "jax" if isinstance(fit.coef, jax.Array) else "numpy",
        **{
            name: getattr(settings, name)
            for name in ("powers", "absolute_sigma", "robust", "derived")
        },
    }
    variables = [
        own._asdict() | {"epoch": None if own.epoch is None else str(own.epoch)}
        for own in settings.variables
    ]
    header["variables"] = variables
    arrays = {key: getattr(fit, name) for name, key in STORED_AS.items()}
    arrays |= {} if fit.sigmas is None else dict(zip(SIGMA_AXES, fit.sigmas, strict=True))
    bases = fit.basis.factors if isinstance(fit.basis, ProductBasis) else [fit.basis]
    parts = zip(as_tuple(fit.origin), as_tuple(fit.domain), bases, strict=True)
    for suffix, (origin, domain, basis) in zip(_suffixes(len(bases)), parts, strict=True):
        names = (name + suffix for name in VARIABLE_AXES)
        arrays |= dict(zip(names, (origin, domain, *basis), strict=True))
    compact = {name: _unrepeated(array, fit.ok.ndim) for name, array in arrays.items()}
    if settings.groups and settings.groups.values.shape == fit.ok.shape[:1]:
        compact["groups"] = settings.groups.values
    return {"header": np.array(json.dumps(header))} | compact


def from_plain(data: Plain, source: str) -> tuple[Summary, Settings]:
    """Version 1 is version 2 without its optional parts."""
    newer = None
    try:
        header = json.loads(str(data["header"]))
        version = header["version"] if header["format"] == FORMAT else 0
        if version > VERSION:
            newer = f"format version {version}, and this one reads up to version {VERSION}"
        elif version in (1, 2):
            settings = _settings(header, data)
            axes = _axes(settings, has_sigmas=bool(SIGMA_AXES.keys() & data.keys()))
            unknown = (header.keys() - HEADER_KEYS) | (data.keys() - {"header", "groups", *axes})
            if not unknown:
                return _summary(header, data, settings, axes), settings
            # Leaving out a part, such as a seasonal term, would change the curve.
            newer = f"parts that this one does not know ({', '.join(sorted(unknown))})"
    except KeyError, IndexError, TypeError, ValueError:
        pass
    if newer:
        raise ValueError(f"{source} is from a newer jaxpoly. It has {newer}: upgrade jaxpoly")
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


def _suffixes(variables: int) -> list[str]:
    """What follows the names of each variable's own arrays."""
    return [""] if variables == 1 else [f"_{j}" for j in range(variables)]


def _settings(header: dict, data: Plain) -> Settings:
    def variable(own: dict) -> Variable:
        name = None if own.get("name") is None else str(own["name"])
        epoch = None if own["epoch"] is None else np.datetime64(own["epoch"], "D")
        return Variable(name, epoch, bool(own.get("durations")))

    variables = tuple(map(variable, header.get("variables", [header])))
    powers = np.array(header["powers"], int)
    groups = Labels(data["groups"]) if "groups" in data else None
    if powers.shape[1:] != ((len(variables),) if len(variables) != 1 else ()) or np.any(powers < 0):
        raise ValueError("powers")
    if groups and groups.values.shape != tuple(header["shape"][:1]):
        raise ValueError("groups")
    return Settings(
        powers=tuple(map(tuple, powers.tolist()) if powers.ndim > 1 else powers.tolist()),
        variables=variables,
        groups=groups,
        **{name: bool(header[name]) for name in ("absolute_sigma", "robust", "derived")},
    )


def _axes(settings: Settings, has_sigmas: bool) -> dict[str, list[str]]:
    """Every array that such a fit has, with a name for each of its own axes."""
    axes = {name: list(own) for name, own in (AXES | (SIGMA_AXES if has_sigmas else {})).items()}
    for suffix in _suffixes(len(settings.variables)):
        axes |= {name + suffix: [a + suffix for a in own] for name, own in VARIABLE_AXES.items()}
    return axes


def _sizes(settings: Settings, coefficients: int) -> dict[str, int]:
    """The lengths of the axes that the terms fix."""
    terms, suffixes = settings.powers, _suffixes(len(settings.variables))
    sizes = {f"E{suffix}": 2 for suffix in suffixes}
    if len(suffixes) == 1:
        return sizes | dict.fromkeys("BCN", coefficients)
    sizes |= {
        f"N{suffix}": int(most) + 1 for suffix, most in zip(suffixes, np.max(terms, 0), strict=True)
    }
    return sizes | {"B": len(lower_set(terms)), "C": len(terms)}


def _summary(header: dict, data: Plain, settings: Settings, axes: dict[str, list[str]]) -> Summary:
    shape, sizes, arrays = tuple(header["shape"]), _sizes(settings, data["coef"].shape[-1]), {}
    checks.check_size("the batch's size", math.prod(shape))
    to_jax = header["library"] == "jax" and (
        jax.dtypes.canonicalize_dtype(data["coef"].dtype) == data["coef"].dtype
    )
    for name, own_axes in axes.items():
        array, found = data[name], data[name].shape[len(shape) :]
        own = tuple(sizes.setdefault(a, n) for a, n in zip(own_axes, found, strict=True))
        if found != own or array.dtype.kind not in ("b" if name == "ok" else "fi"):
            raise ValueError(name)
        array = array if array.shape == shape + own else np.broadcast_to(array, shape + own)
        arrays[name] = jax.device_put(array) if to_jax else array[()]

    suffixes = _suffixes(len(settings.variables))
    origin, domain, *parts = (tuple(arrays[name + s] for s in suffixes) for name in VARIABLE_AXES)
    bases = tuple(map(NewtonBasis, *parts, strict=True))
    is_surface = len(suffixes) > 1
    return Summary(
        origin=origin if is_surface else origin[0],
        domain=domain if is_surface else domain[0],
        basis=ProductBasis(bases, lower_set(settings.powers)) if is_surface else bases[0],
        sigmas=Sigmas(*(arrays[name] for name in SIGMA_AXES)) if "sigma_u" in arrays else None,
        **{name: arrays[key] for name, key in STORED_AS.items()},
    )
