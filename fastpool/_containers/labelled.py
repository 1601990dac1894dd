"""xarray's DataArray and Dataset. Only a call that is given one imports this."""

import datetime
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .._spec.arguments import Array, Shape, is_sequence
from .protocol import Attributes, Centres, RunsOnVariables


def run_labelled(runner: RunsOnVariables, x: Any, attributes: Attributes, out: Any) -> Any:
    """Give an object like `x` for each of the function's results."""
    names, attributes = _named_dimensions(x, attributes, runner.axis_at)
    if isinstance(x, xr.DataArray):
        attributes = _for_dimensions(x.dims, names, attributes, runner.axis_at)
        results = _run_variable(runner, x, x.variable, attributes, out)
        coordinates = _moved(x, x.dims, runner.centres(x.shape, x.dtype, attributes))
        found = [xr.DataArray(each, coordinates, name=x.name) for each in results]
    elif out is not None:
        raise TypeError("x is a Dataset, whose variables cannot all be written to out.")
    else:
        found = _run_dataset(runner, x, names, attributes)
    return found[0] if len(found) == 1 else tuple(found)


def _run_variable(
    runner: RunsOnVariables, x: Any, variable: Any, attributes: Attributes, out: Any
) -> list[Any]:
    runner.check(variable, attributes, out)  # before its data is read from a file
    results = runner.for_variable(x, variable.dims).run(variable.data, attributes, out)
    values, *others = results if isinstance(results, tuple) else (results,)
    described = xr.Variable(variable.dims, values, variable.attrs)
    return [described, *(xr.Variable(variable.dims, each) for each in others)]


def _run_dataset(
    runner: RunsOnVariables, x: Any, names: Sequence[Hashable] | None, attributes: Attributes
) -> list[Any]:
    if names is None:
        raise TypeError(
            f"x is a Dataset, whose dimensions have no order. Name some of {tuple(x.sizes)} in "
            "axis, or in a dict of sizes."
        )
    variables = {name: x.variables[name] for name in x.data_vars}
    changing = {name: each for name, each in variables.items() if set(names) & set(each.dims)}
    if not changing:
        raise ValueError(f"no variable of x has any of the dimensions {tuple(names)}.")
    results = {}
    for name, variable in changing.items():
        own = _for_dimensions(variable.dims, names, attributes, runner.axis_at)
        try:
            results[name] = _run_variable(runner, x, variable, own, None)
        except (TypeError, ValueError) as error:
            error.args = (f"{error} The variable is {name!r}.",)
            raise
    shape, dtype = tuple(x.sizes[name] for name in names), next(iter(changing.values())).dtype
    centres = runner.centres(
        shape, dtype, _for_dimensions(names, names, attributes, runner.axis_at)
    )
    coordinates = _moved(x, names, centres)
    values, *others = (
        dict(zip(results, each, strict=True)) for each in zip(*results.values(), strict=True)
    )
    return [
        xr.Dataset(variables | values, coordinates, x.attrs),
        *(xr.Dataset(each, coordinates) for each in others),
    ]


def lined_up(name: str, other: Any, x: Any, dims: Sequence[Hashable]) -> Any:
    """Give the data of the argument `other`, such that it broadcasts to a variable of `x`."""
    if isinstance(other, xr.Dataset):
        raise TypeError(f"{name} must be a DataArray, not a Dataset.")
    if not isinstance(other, xr.DataArray):
        if isinstance(x, xr.Dataset):
            raise TypeError(f"{name} must be a DataArray, since a Dataset's axes have no order.")
        return other
    if not set(other.dims) <= set(dims):
        raise ValueError(f"{name} has the dimensions {other.dims}, but x has only {tuple(dims)}.")
    try:
        xr.align(x, other, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"{name} does not have the coordinates of x: {error}") from None
    return other.variable.set_dims(dims).data


def _edited(attributes: Attributes, path: Shape, edit: Callable[[list[Any]], Any]) -> Attributes:
    """Copy nested tuples, letting `edit` change the one in which `path` ends."""
    items = list(attributes)
    if len(path) == 1:
        edit(items)
    else:
        items[path[0]] = _edited(items[path[0]], path[1:], edit)
    return tuple(items)


def _named_dimensions(
    x: Any, attributes: Attributes, axis_at: Shape
) -> tuple[list[Hashable] | None, Attributes]:
    """Give the dimensions that a call names, if any, and its attributes with lists for dicts."""
    names: list[Hashable] = []

    def read(items: list[Any]) -> None:
        axis, dicts = items[axis_at[-1]], [item for item in items if isinstance(item, Mapping)]
        if axis is None and not dicts:
            return
        given = list(dicts[0]) if axis is None else axis if is_sequence(axis) else [axis]
        names.extend(_dimension(x, each) for each in given)
        if not names:
            raise ValueError("axis, or a dict of sizes, must name at least one dimension.")
        if len(set(names)) < len(names):
            raise ValueError(f"axis={axis!r} names a dimension twice.")
        for position, item in enumerate(items):
            if isinstance(item, Mapping):
                if set(item) != set(names):
                    raise ValueError(f"{item!r} must have an entry for each of {names}, only.")
                items[position] = [item[name] for name in names]
        items[axis_at[-1]] = ()

    attributes = _edited(attributes, axis_at, read)
    return names or None, attributes


def _dimension(x: Any, given: Any) -> Hashable:
    if isinstance(given, Hashable) and given in x.sizes:
        return given
    numbered = isinstance(x, xr.DataArray) and isinstance(given, int | np.integer)
    if numbered and not isinstance(given, bool) and -x.ndim <= given < x.ndim:
        return x.dims[given]
    raise ValueError(f"x has no dimension {given!r}. It has {tuple(x.sizes)}.")


def _for_dimensions(
    dims: Sequence[Hashable],
    names: Sequence[Hashable] | None,
    attributes: Attributes,
    axis_at: Shape,
) -> Attributes:
    """Number the named dimensions that a variable has, and leave out what concerns the others."""
    if names is None:
        return attributes
    present = [position for position, name in enumerate(names) if name in dims]

    def narrow(items: list[Any]) -> None:
        for position, item in enumerate(items):
            if is_sequence(item) and len(item) == len(names):
                items[position] = tuple(item[each] for each in present)
        items[axis_at[-1]] = tuple(dims.index(names[each]) for each in present)

    return _edited(attributes, axis_at, narrow)


def _moved(x: Any, dims: Sequence[Hashable], centres: Mapping[int, Centres]) -> Any:
    """Give the coordinates of the result. Those off the changed dimensions keep their indexes."""
    by_name, moved = {dims[axis]: each for axis, each in centres.items()}, {}
    for name, coordinate in x.coords.variables.items():
        if changed := [dim for dim in coordinate.dims if dim in by_name]:
            data = coordinate.data if coordinate.dtype.kind in "iuf" else coordinate.values
            for dim in changed:
                data = _move(data, coordinate.get_axis_num(dim), by_name[dim])
            moved[name] = xr.Variable(coordinate.dims, data, coordinate.attrs)
    return x.coords.to_dataset().drop_vars(moved).assign_coords(moved).coords


def _move(data: Any, axis: int, centres: Centres) -> Any:
    """Give the coordinates of the outputs along one axis, whether numbers, times or labels."""
    length = data.shape[axis]

    def pick(positions: Array) -> Any:
        return data[(*[slice(None)] * axis, np.clip(positions, 0, length - 1).astype(int))]

    if not callable(centres) and np.array_equal(centres, np.clip(centres // 1, 0, length - 1)):
        return pick(centres)
    if data.dtype.kind in "iuf":
        return _move_numbers(data, axis, centres)
    if not (times := _times_in(data)).size:  # labels: take that of the middle cell
        return pick(_move_numbers(np.arange(length), 0, centres))
    # As small offsets, since a float cannot tell nanoseconds apart from 1970 on.
    origin = times[0]
    offsets = data - origin if data.dtype.kind in "mM" else (data - origin).astype("m8[us]")
    unit = np.ones((), offsets.dtype)
    moved = np.rint(_move_numbers(offsets / unit, axis, centres)) * unit
    return origin + (moved if data.dtype.kind in "mM" else moved.astype(object))


def _times_in(data: Array) -> Array:
    """Give those of some coordinates that are times: NumPy's, or objects such as cftime's."""
    cells = data.ravel()
    if data.dtype.kind in "mM":
        return cells[~np.isnat(cells)]
    first = cells[0] if cells.size else None
    return (
        cells if isinstance(first, datetime.datetime) or hasattr(first, "calendar") else cells[:0]
    )


def _move_numbers(data: Any, axis: int, centres: Centres) -> Any:
    if callable(centres):
        return centres(data, axis)
    # Along the line through the two nearest cells, which also reaches past the ends.
    length, real = data.shape[axis], data.dtype if data.dtype.kind == "f" else np.dtype("f8")
    first = np.clip(centres // 1, 0, max(length - 2, 0)).astype(int)
    low, high = (
        data[(*[slice(None)] * axis, cells)].astype("f8")
        for cells in (first, np.minimum(first + 1, length - 1))
    )
    fraction = (centres - first).reshape(-1, *[1] * (data.ndim - axis - 1))
    return (low + (high - low) * fraction).astype(real)
