"""One module for each kind of CPU, and the choice among them."""

import llvmlite.binding as llvm

from .avx2 import Avx2
from .avx512 import Avx512
from .generic import Generic
from .neon import Neon

__all__ = ["Avx2", "Avx512", "Generic", "Neon", "current", "target_for", "use_target"]

_current = Generic()

# A function whose assembly shows what an x86 CPU has, and the word that shows each feature.
_PROBE = f"""
define <64 x i8> @probe(<64 x i8> %a, half %b, float* %c) "min-legal-vector-width"="512" {{
  %wide = fpext half %b to float
  store float %wide, float* %c
  %sum = add <64 x i8> %a, %a
  %mixed = shufflevector <64 x i8> %sum, <64 x i8> undef,
    <64 x i32> <{", ".join(f"i32 {lane * 37 % 64}" for lane in range(64))}>
  ret <64 x i8> %mixed
}}"""
_SIGNS = {"avx2": "vpaddb\t%y", "avx512bw": "vpaddb\t%z", "avx512vbmi": "vpermb", "f16c": "vcvtph"}


def current() -> Generic:
    return _current


def use_target(target: Generic) -> None:
    """Plan and compile for `target` from now on."""
    global _current
    _current = target


def target_for(triple: str, cpu: str, features: str) -> Generic:
    """Give the best target for a CPU, as LLVM describes it: "x86_64-...", "haswell", "+avx2"."""
    if triple.startswith(("aarch64", "arm64")):
        return Neon()
    if not triple.startswith("x86_64"):
        return Generic()
    listed = features.split(",")
    if all(f"+{name}" in listed or f"-{name}" in listed for name in _SIGNS):
        present = {name for name in _SIGNS if f"+{name}" in listed}
    else:  # the CPU's name implies the rest, and only LLVM knows what
        machine = llvm.Target.from_triple(triple).create_target_machine(cpu, features)
        assembly = machine.emit_assembly(llvm.parse_assembly(_PROBE))
        present = {name for name, sign in _SIGNS.items() if sign in assembly}
    if "avx512bw" in present:
        return Avx512(permutes_bytes="avx512vbmi" in present)
    return Avx2() if {"avx2", "f16c"} <= present else Generic()
