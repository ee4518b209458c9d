"""NumPy in, float64 out; JAX in, the caller's dtype out. Decided here, once."""

import contextlib
import datetime
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly._runtime.compiling import numpy_rules
from jaxpoly._runtime.forks import require_jax
from jaxpoly._types import Array

FLOAT64 = np.dtype(float)
NOT_REAL = np.datetime64 | np.timedelta64 | np.complexfloating
WHOLE_IN_FLOAT = 2.0**53  # a float64 holds every integer below this
TIME_CURE = (
    "only the x of fit and cross_validate may be dates or durations. Elsewhere, subtract a start "
    "and divide by a unit of time"
)


class Unwrapped(NamedTuple):
    """Plain values, and which of them are missing if that does not show."""

    values: Array
    missing: np.ndarray | None = None


def is_plain(value: object) -> TypeGuard[np.ndarray]:
    """Whether this is a float64 array of NumPy's own class, which needs no conversion."""
    return type(value) is np.ndarray and value.dtype is FLOAT64


def as_array(name: str, value: object) -> Array:
    """A JAX array as it is, and anything else as real NumPy numbers with NaN at the gaps."""
    if is_plain(value):
        return value
    values, missing = as_numbers(name, unwrapped(name, value))
    return values if missing is None else np.where(missing, np.nan, values)


def unwrapped(name: str, value: object) -> Unwrapped:
    """Take off whatever holds the values, and lose nothing that it says about them."""
    if type(value) is np.ndarray or isinstance(value, jax.Array):
        return Unwrapped(value)
    if type(value) in (float, int):
        return Unwrapped(np.array(value))
    _refuse_units(name, value)
    if isinstance(value, list | tuple) and not set(map(type, value)) <= {float, int}:
        return _from_items(name, value)
    if is_instance(value, "xarray", "DataArray"):
        return unwrapped(name, value.data)  # type: ignore[attr-defined]
    if is_instance(value, "xarray", "Dataset"):
        raise ValueError(f"{name} is a whole Dataset: pick one of its variables")
    if hasattr(value, "__dask_graph__"):  # its `__array__` would drop a mask
        return unwrapped(name, value.compute())  # type: ignore[attr-defined]
    if hasattr(value, "unmasked"):  # astropy's masked arrays
        return Unwrapped(np.asarray(value.unmasked), np.asarray(value.mask))  # type: ignore
    return _from_container(value)


def _from_container(value: object) -> Unwrapped:
    array = np.asanyarray(value)
    if isinstance(array, np.ma.MaskedArray):
        return Unwrapped(np.asarray(array), np.ma.getmaskarray(array))
    # A gap among integers makes floats of them all, which rounds the large ones.
    held_as = getattr(getattr(value, "dtype", None), "kind", None)
    has_gaps = array.dtype.kind == "f" and held_as != "f" and np.isnan(array).any()
    if has_gaps and WHOLE_IN_FLOAT <= float(np.fmax.reduce(abs(array), None)) <= 2.0**64:
        return Unwrapped(_as_objects(value))
    return Unwrapped(np.asarray(array))


def _as_objects(value: Any) -> np.ndarray:
    """Python's own numbers, from a list or from a column or table of pandas, polars or Arrow."""
    for columns in "itercolumns", "iter_columns":
        if hasattr(type(value), columns):
            return np.transpose([_as_objects(column) for column in getattr(value, columns)()])
    for items in "to_list", "to_pylist":
        if hasattr(type(value), items):
            return np.array(getattr(value, items)(), object)
    return np.array(value.astype(object) if hasattr(value, "astype") else value, object)


def as_numbers(name: str, data: Unwrapped) -> Unwrapped:
    """Refuse values that are not real numbers."""
    values, kind = data.values, data.values.dtype.kind
    if kind == "O":
        return _from_objects(name, np.asarray(values), data.missing)
    if kind in "biuf" or (kind == "V" and jnp.issubdtype(values.dtype, jnp.floating)):
        return data
    cure = f": {TIME_CURE}" if kind in "mM" else ""
    raise ValueError(f"{name} must hold real numbers, not {values.dtype}{cure}")


def working_type(*arrays: Array | None) -> tuple[ModuleType, np.dtype]:
    """The namespace and the dtype that a call on these arrays computes in."""
    from_jax = [a for a in arrays if a is not None and not isinstance(a, np.ndarray | np.generic)]
    if not from_jax:
        return np, FLOAT64
    require_jax()
    floats = [
        a.dtype for a in from_jax if jnp.issubdtype(a.dtype, jnp.floating) and not a.weak_type
    ]
    widest = np.dtype(f"f{max([4, *(d.itemsize for d in floats)])}") if floats else float
    return jnp, np.dtype(jax.dtypes.canonicalize_dtype(widest))


def as_floats(**values: object) -> tuple[ModuleType, list]:
    """The namespace to compute with, and the values in its working dtype. None stays None."""
    arrays = [None if value is None else as_array(name, value) for name, value in values.items()]
    xp, dtype = working_type(*arrays)
    return xp, [None if array is None else cast(array, dtype) for array in arrays]


def cast(array: Array, dtype: np.dtype) -> Array:
    """Change the dtype where the array lives, so that JAX never narrows a NumPy integer."""
    return array if array.dtype == dtype else array.astype(dtype)


def high_and_low(data: Unwrapped, dtype: np.dtype) -> tuple[Array, Array | None]:
    """Cast x, and keep what the cast rounds away, if anything."""
    x, missing = data
    high, low = cast(x, dtype), None
    if x.dtype.itemsize >= dtype.itemsize + (x.dtype.kind not in "iu"):
        high, low = _split(x, high) if isinstance(x, np.ndarray) else _split_integers(x, high)
    return high if missing is None else np.where(missing, dtype.type("nan"), high), low


def is_concrete(value: object) -> bool:
    """Whether the value can be looked at, which it cannot under `jit`, `vmap` or `grad`."""
    return not isinstance(value, jax.core.Tracer)


def on_host(array: Array) -> np.ndarray:
    """A concrete array as NumPy's, with floats in float64."""
    if not is_concrete(array):
        raise ValueError("this cannot be traced: call it outside jit, vmap and grad")
    array = jax.device_get(array)
    return np.asarray(array, float if array.dtype.kind == "f" else None)


def is_instance(value: object, package: str, kind: str) -> bool:
    """`isinstance`, for a class of a package that we do not import."""
    return package in sys.modules and isinstance(value, getattr(sys.modules[package], kind))


def rules(xp: ModuleType) -> contextlib.AbstractContextManager:
    """What the mathematics assumes: NaN is a value like any other, and NumPy's broadcasting."""
    return np.errstate(all="ignore") if xp is np else _jax_rules()


@contextlib.contextmanager
def _jax_rules() -> Iterator[None]:
    with numpy_rules(), jax.transfer_guard("allow"):
        yield


def _refuse_units(name: str, value: object) -> None:
    """A DataFrame may have a column named `unit`, and dates have one too: neither counts."""
    kind = getattr(value, "dtype", None)
    for attribute in "unit", "units":
        owner = value if isinstance(value, np.ndarray) else type(value)
        has_unit = hasattr(owner, attribute) and getattr(value, attribute, None) is not None
        is_time = isinstance(value, datetime.date | datetime.timedelta) or (
            getattr(kind, "kind", None) in ("m", "M")
        )
        if (has_unit or hasattr(kind, "units")) and not is_time:
            raise ValueError(
                f"{name} has a unit, which a fit cannot keep: convert it to plain numbers in a "
                "unit of your choice, as with .to_value(unit) or .m_as(unit)"
            )


def _from_items(name: str, items: list | tuple) -> Unwrapped:
    """A list whose items may have masks or units of their own."""
    kinds = set(map(type, items))
    holders = (k for k in kinds if hasattr(k, "__array__") or issubclass(k, list | tuple | range))
    if all(issubclass(kind, np.generic) for kind in holders):
        return _from_container(items)
    parts = [unwrapped(name, item) for item in items]
    if len({part.values.shape for part in parts}) > 1:
        raise ValueError(f"the rows of {name} differ in length: fill the shorter ones with NaN")
    if not all(is_concrete(part.values) for part in parts):
        with _jax_rules():
            return Unwrapped(jnp.asarray([as_array(name, item) for item in items]))
    values = np.array([jax.device_get(part.values) for part in parts])
    if all(part.missing is None for part in parts):
        return Unwrapped(values)
    shape = parts[0].values.shape
    masks = [np.zeros(shape, bool) if part.missing is None else part.missing for part in parts]
    return Unwrapped(values, np.array(masks))


def gaps_among(objects: np.ndarray) -> np.ndarray:
    """Which of some Python objects mark a missing value."""
    if "pandas" in sys.modules:
        return np.asarray(sys.modules["pandas"].isna(objects))
    return np.asarray((objects == None) | (objects != objects))  # noqa: E711


def _from_objects(name: str, objects: np.ndarray, missing: np.ndarray | None) -> Unwrapped:
    missing = gaps_among(objects) if missing is None else gaps_among(objects) | missing
    objects = np.where(missing, 0, objects)
    examples = {type(item): item for item in objects.flat}
    for item in examples.values():
        _refuse_units(name, item)
        if not hasattr(item, "__float__") or isinstance(item, NOT_REAL):
            raise ValueError(f"{name} must hold real numbers, not {repr(item)[:60]}{_cure(item)}")
    if all(issubclass(kind, int | np.integer) for kind in examples) and objects.size:
        least, greatest = int(objects.min()), int(objects.max())
        for integers in np.int64, np.uint64:
            if np.iinfo(integers).min <= least and greatest <= np.iinfo(integers).max:
                return Unwrapped(objects.astype(integers), missing)
    try:
        return Unwrapped(objects.astype(float), missing)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def _cure(item: object) -> str:
    """For an item that is no number, if it is a kind of time."""
    if hasattr(item, "calendar"):  # cftime
        return (
            f": count the days of its {item.calendar} calendar yourself, as with "
            "cftime.date2num(dates, 'days since 2000-01-01')"
        )
    if isinstance(item, datetime.time):
        return ": give a time of day its date, or count it from midnight in a unit of time"
    is_time = hasattr(item, "year") or isinstance(item, datetime.timedelta | np.datetime64)
    return f": {TIME_CURE}" if is_time else ""


def _split(x: np.ndarray, high: Array) -> tuple[Array, Array | None]:
    if np.abs(high).max(initial=0) < WHOLE_IN_FLOAT and (x == high).all():
        return high, None
    if x.dtype.kind in "iu":
        exact = x - x % 2048  # at most 53 significant bits
        high = exact.astype(high.dtype)
        return high, (exact.astype(float) - high + x % 2048).astype(high.dtype)
    with np.errstate(invalid="ignore"):
        return high, (x - high).astype(high.dtype)


def _split_integers(x: jax.Array, high: Array) -> tuple[Array, Array | None]:
    if not jnp.issubdtype(x.dtype, jnp.integer):
        return high, None
    back = high.astype(x.dtype)
    with _jax_rules():
        return high, jnp.where(x > back, cast(x - back, high.dtype), -cast(back - x, high.dtype))
