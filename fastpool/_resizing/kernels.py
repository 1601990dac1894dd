"""Finds kernels quickly. With pictures of many sizes, every call looks for three."""

import functools
from collections.abc import Hashable

from .._runtime.compiler import Emit, Kernel, compile_kernel
from .._simd import targets


def kernel_for(emit: Emit, *choices: Hashable) -> Kernel:
    """Do as `compile_kernel` does, for choices that mean the same whenever they are equal."""
    return _kernel_for(targets.current(), emit, *choices)


@functools.cache
def _kernel_for(_target: Hashable, emit: Emit, *choices: Hashable) -> Kernel:
    return compile_kernel(emit, *choices)
