"""A sampling function that takes any kind of array."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dispatch as dispatch
from .._runtime.call import Plan
from .._sampling.complex_plan import ComplexSamplingPlan
from .._sampling.plan import Kinds, MaskedSamplingPlan, SamplingPlan
from .._spec.arguments import Array, as_array, check_out, errors_of, is_lazy, is_masked
from .._spec.dtypes import check_dtype, check_number
from .._spec.sampling import Sampling
from .._spec.sampling_arguments import as_output_size
from .masked import run_masked


class Sampler:
    """``describe(ndim, *coordinate_ndims, *attributes)`` checks those, and gives a `Sampling`."""

    def __init__(
        self,
        name: str,
        describe: Callable[..., Sampling],
        input_names: tuple[str, str] = ("x", "grid"),
    ) -> None:
        self.name, self._describe, self.input_names = name, describe, input_names
        self._plain = dispatch.Function(name, self._plan)
        self._masked = dispatch.Function(name, functools.partial(self._plan, masked=True))

    def describe(self, kinds: Kinds, *attributes: Any) -> Sampling:
        """Check the attributes, and the ranks and dtypes of the image and the coordinates."""
        image = check_number(self.input_names[0], kinds[0][1])
        for _, dtype in kinds[1:]:
            check_dtype(self.input_names[1], dtype)
        sampling = self._describe(*(ndim for ndim, _ in kinds), *attributes)
        sampling.result_dtype(image)
        return sampling

    def _plan(self, kinds: Kinds, *attributes: Any, masked: bool = False) -> Plan:
        kinds = kinds[:-1] if masked else kinds
        sampling = self.describe(kinds, *attributes)
        if kinds[0][1].kind == "c":
            return ComplexSamplingPlan(sampling, kinds, masked)
        return (MaskedSamplingPlan if masked else SamplingPlan)(sampling, kinds)

    def run(self, x: Any, grid: Any, attributes: tuple[Any, ...], out: Any = None) -> Array:
        """Sample at one grid. As in the frameworks, no cell can be missing."""
        if not type(x) is type(grid) is np.ndarray:
            with errors_of(self.name):
                x, grid = map(as_array, self.input_names, (x, grid))
        if out is None:  # a tenth of a tiny call's time is saved here
            return dispatch.bind(self._plain, (x, grid), attributes).run(x, grid)
        return dispatch.run(self._plain, (x, grid), attributes, out)

    def run_at(
        self, x: Any, coordinates: Sequence[Array], attributes: tuple[Any, ...], out: Any = None
    ) -> Any:
        """Sample what `as_unread` gave at some plain arrays."""
        if type(x) is not np.ndarray:
            if not is_masked(x):
                return self._run_unread(x, coordinates, attributes, out)
            return run_masked(self._masked, x, coordinates, attributes, out)
        if out is None:
            return dispatch.bind(self._plain, (x, *coordinates), attributes).run(x, *coordinates)
        return dispatch.run(self._plain, (x, *coordinates), attributes, out)

    def _run_unread(
        self, x: Any, coordinates: Sequence[Array], attributes: tuple[Any, ...], out: Any
    ) -> Any:
        """Check the call first, and only then read `x`, or make a lazy result."""
        arrays = x, *coordinates
        kinds = tuple((len(each.shape), each.dtype) for each in arrays)
        self._plan(kinds, *attributes)  # which checks the fill
        sampling = self.describe(kinds, *attributes)
        shape = sampling.result_shape(*(each.shape for each in arrays))
        dtype = sampling.result_dtype(x.dtype)
        if not is_lazy(x):
            if out is not None:
                check_out(out, shape, dtype)
            return self.run_at(as_array("x", x, allow_masked=True), coordinates, attributes, out)
        from .lazy import check_lazy
        from .lazy_sampling import sample_lazily

        return sample_lazily(self.name, _run, sampling, check_lazy("x", x, out), coordinates, dtype)


class MatrixSampler(Sampler):
    """Its attributes are the matrix's shape, the output's size, and the options."""

    def _plan(self, kinds: Kinds, *attributes: Any, masked: bool = False) -> Plan:
        """Crops may each have a size of their own, so all sizes share the slow parts of a plan."""
        shape, output_size, options = attributes
        if output_size is None or kinds[0][1].kind == "c":
            return super()._plan(kinds, *attributes, masked=masked)
        function = self._masked if masked else self._plain
        plan = dispatch.plan_of(function, kinds, (shape, None, options))
        assert isinstance(plan, SamplingPlan)
        return plan.with_output_size(as_output_size(output_size, shape))


_DESCRIBED = Sampler("sample", lambda *ndims_and_sampling: ndims_and_sampling[-1])


def _run(sampling: Sampling, coordinates: Sequence[Array], x: Any) -> Array:
    return _DESCRIBED.run_at(as_array("x", x, allow_masked=True), coordinates, (sampling,))
