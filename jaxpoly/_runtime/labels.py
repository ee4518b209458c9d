"""Let the labels of pandas and xarray objects decide which values go together."""

from typing import Any

import numpy as np

from jaxpoly._runtime.arrays import is_instance, unwrapped

type Labelled = Any  # we accept these packages' objects without importing them

UNLABELLED = {np.ndarray, list, float, type(None)}
BY_POSITION = "or pass .to_numpy() to pair them by position"


def aligned(axis: int | str, **arguments: Labelled) -> tuple[int, dict[str, Labelled]]:
    """The axis of the points, and the arguments with any named dimensions in the order of y's."""
    if isinstance(axis, int) and UNLABELLED.issuperset(map(type, arguments.values())):
        return axis, arguments
    named = {name: a for name, a in arguments.items() if is_instance(a, "xarray", "DataArray")}
    if any(a.ndim for a in named.values()):
        others = {name: a for name, a in arguments.items() if name not in named}
        plain = [name for name, a in others.items() if unwrapped(name, a).values.ndim > 1]
        axis, arranged = _by_dimensions(axis, {k: a for k, a in named.items() if a.ndim}, plain)
        arguments |= arranged
    if isinstance(axis, str):
        raise ValueError(f"axis={axis!r} needs arrays with named dimensions: give a number")
    check_indexes(axis, arguments)
    return axis, arguments


def _is_x(name: str) -> bool:
    """One of several variables is called x['p']."""
    return name.partition("[")[0] == "x"


def _by_dimensions(
    axis: int | str, named: dict[str, Labelled], plain: list[str]
) -> tuple[int, dict[str, Labelled]]:
    """`plain` lists the arguments that have several axes, and no names for them."""
    leader = named.get("y", next(iter(named.values())))
    order = list(dict.fromkeys(dim for a in (leader, *named.values()) for dim in a.dims))
    if isinstance(axis, int) and not -leader.ndim <= axis < leader.ndim:
        if leader.ndim > 1 or "y" in named:
            raise ValueError(f"axis={axis} is out of range for the dimensions {leader.dims}")
        return axis, {}
    points = axis if isinstance(axis, str) else leader.dims[axis]
    x = next((array for name, array in named.items() if _is_x(name) and array.ndim == 1), None)
    if axis == -1 and x is not None and points not in x.dims:
        points = x.dims[0]
    for name in [name for name in named if name != "sigma"] or list(named):
        if points not in named[name].dims:
            raise ValueError(
                f"the points run along the dimension {points!r}, but {name} has "
                f"{named[name].dims}: choose one that they share with axis=, {BY_POSITION}"
            )
    for name, array in named.items():
        for dim in set(array.indexes) & set(leader.indexes):
            if not array.indexes[dim].equals(leader.indexes[dim]):
                raise ValueError(
                    f"the index of {name} along {dim!r} differs from the others': align them with "
                    f"xarray.align, {BY_POSITION}"
                )
    if len(named) == 1:  # the plain arrays beside it have its layout
        return axis if isinstance(axis, int) else leader.dims.index(points), {}

    order = [dim for dim in order if dim != points] + [points]
    length = leader.sizes[points]
    if plain and tuple(order) != leader.dims:
        raise ValueError(
            f"{plain[0]} has several axes but no names for them, and the others have: make it a "
            f"DataArray too, {BY_POSITION}"
        )

    def arranged(array: Labelled) -> Labelled:
        if array.dims == (points,):
            return array
        absent = {dim: length if dim == points else 1 for dim in order if dim not in array.dims}
        return array.drop_vars(list(absent), errors="ignore").expand_dims(absent).transpose(*order)

    return -1, {name: arranged(array) for name, array in named.items()}


def check_indexes(axis: int, arguments: dict[str, Labelled]) -> None:
    """pandas objects must agree on the labels of their points, and of their series."""
    along, across = {}, {}
    for name, value in arguments.items():
        if is_instance(value, "pandas", "Series"):
            along[name] = value.index
        elif is_instance(value, "pandas", "DataFrame"):
            along[name], across[name] = value.axes[axis % 2], value.axes[1 - axis % 2]
    first, x = next(iter(arguments.items()))
    x_labels = x if is_instance(x, "pandas", "Index") else along.get(first)
    if "y" in across and first not in across and x_labels is not None:
        transposed = x_labels.equals(across["y"]) and not x_labels.equals(along["y"])
        if transposed:
            raise ValueError(
                f"the index of x matches the other axis of y: pass axis={1 - axis % 2}"
            )
    across = {name: labels for name, labels in across.items() if len(labels) > 1}
    for labels in along, across:
        names = list(labels)
        for name in names[1:]:
            if not labels[name].equals(labels[names[0]]):
                raise ValueError(
                    f"the index of {names[0]} differs from that of {name}, so their values may "
                    f"not belong together: take them from one table, align them, {BY_POSITION}"
                )
