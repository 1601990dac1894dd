"""What the CPU that Numba compiles for can do."""

import numpy as np
from numba.core import codegen, config
from numpy.typing import DTypeLike, NDArray

# With NUMBA_CPU_FEATURES="" the CPU's name alone decides.
_V3 = {"ssse3", "avx2", "f16c"}
_IMPLIED = {"x86-64-v2": {"ssse3"}, "x86-64-v3": _V3, "x86-64-v4": _V3 | {"avx512bw"}}

_listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = _IMPLIED.get(config.CPU_NAME, set()) - {
    name[1:] for name in _listed.split(",") if name.startswith("-")
} | {name[1:] for name in _listed.split(",") if name.startswith("+")}

AVX512 = "avx512bw" in FEATURES
AVX2 = "avx2" in FEATURES
PERMUTES_PAIRS = AVX512  # one instruction picks from two registers
VECTOR_BYTES = 64 if AVX512 else 32 if AVX2 else 16


def lanes_of(dtype: DTypeLike) -> int:
    """Count the elements in one register."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def permute_shape(itemsize: int) -> tuple[int, int]:
    """Give the bytes in a register that `permute` can reorder, and in the units it moves."""
    if AVX512 and (itemsize > 1 or "avx512vbmi" in FEATURES):
        return 64, itemsize
    if AVX2 and itemsize >= 4:
        return 32, 4
    return 16, 1 if "ssse3" in FEATURES else itemsize


def permute_lanes(dtype: DTypeLike) -> int:
    """Count the elements in each operand of `permute`."""
    itemsize = np.dtype(dtype).itemsize
    return permute_shape(itemsize)[0] // itemsize


def encode_permutation(lanes: NDArray[np.int64], dtype: DTypeLike) -> NDArray[np.uint8]:
    """Turn lane numbers, along the last axis, into the bytes that `permute` reads."""
    itemsize = np.dtype(dtype).itemsize
    size, unit = permute_shape(itemsize)
    units = lanes[..., None] * (itemsize // unit) + np.arange(itemsize // unit)
    if size < 64 and "ssse3" in FEATURES:  # these take one operand: the sign says which
        units = units - (units >= size // unit) * 2 ** (8 * unit - 1)
    return units.astype(f"u{unit}", order="C").reshape(*lanes.shape[:-1], -1).view(np.uint8)
