"""A function of one array of any kind, which it unwraps for the one dispatch path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._runtime.call import Plan
from .._spec.arguments import (
    Shape,
    as_array,
    check_out,
    errors_of,
    is_labelled,
    is_lazy,
    is_masked,
    is_stored,
)
from .masked import run_masked
from .protocol import Attributes, Centres


def as_unread(name: str, x: Any) -> Any:
    """Give an array, perhaps masked. One of dask, zarr or h5py is left as it is."""
    if type(x) is np.ndarray:
        return x
    if is_lazy(x):
        from .lazy import check_lazy

        return check_lazy(name, x)
    return x if is_stored(x) else as_array(name, x, allow_masked=True)


class Runner(ABC):
    """``describe(ndim, dtype, *attributes)`` checks the attributes, and says what they mean.

    `axis_at` is the path to `axis` in the attributes, for a function that takes xarray's objects.
    The attributes beside it may then be dicts, by dimension.
    """

    def __init__(
        self, name: str, describe: Callable[..., Any], input_name: str = "x", axis_at: Shape = ()
    ) -> None:
        self.name, self.describe, self.input_name = name, describe, input_name
        self.axis_at, self.function = axis_at, dispatch.Function(name, self._plan)

    def run(self, x: Any, attributes: Attributes, out: Any = None) -> Any:
        """Give the values, or (values, indices)."""
        if type(x) is not np.ndarray:
            with errors_of(self.name):
                if self.axis_at and is_labelled(x):
                    from .labelled import run_labelled

                    return run_labelled(self, x, attributes, out)
                if is_lazy(x):
                    from .lazy import check_lazy

                    return self._run_lazily(check_lazy(self.input_name, x, out), attributes)
                if is_stored(x):
                    self.check(x, attributes, out)
                x = as_array(self.input_name, x, allow_masked=True)
            if is_masked(x):
                return run_masked(self.function, x, (), attributes, out)
        if out is None:  # a tenth of a tiny call's time is saved here
            return dispatch.bind(self.function, (x,), attributes).run(x)
        return dispatch.run(self.function, (x,), attributes, out)

    def check(self, x: Any, attributes: Attributes, out: Any) -> None:
        """Check a call without reading `x`."""
        _, shape, dtype = self._outcome(x.shape, x.dtype, attributes)
        if out is not None:
            check_out(out, shape, dtype)

    def for_variable(self, x: Any, dims: tuple[Hashable, ...]) -> "Runner":
        """Give what runs on the bare data of a variable of the xarray object `x`."""
        return self

    @abstractmethod
    def centres(self, shape: Shape, dtype: np.dtype, attributes: Attributes) -> dict[int, Centres]:
        """Tell where the outputs lie along each axis that a call changes."""

    @abstractmethod
    def _outcome(
        self, shape: Shape, dtype: np.dtype, attributes: Attributes
    ) -> tuple[Any, Shape, np.dtype]:
        """Check a call. Give its description, and the shape and dtype of its values."""

    @abstractmethod
    def _plan(self, kinds: tuple[tuple[int, np.dtype], ...], *attributes: Any) -> Plan: ...

    @abstractmethod
    def _run_lazily(self, x: Any, attributes: Attributes) -> Any: ...
