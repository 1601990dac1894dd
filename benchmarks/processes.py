"""Fresh interpreters, for what happens once in a process."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding

# Keeps fastpool, torch, OpenVINO and OpenCV from using AVX-512. onnxruntime has no such switch.
AVX2 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
}
# Where Numba is to use another layer than TBB, fastpool uses threads of its own.
WITHOUT_TBB = {"NUMBA_THREADING_LAYER": "omp"}


def run_script(code: str, **environment: str) -> str:
    command, variables = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, text=True, check=True, timeout=300
    ).stdout


def call_afresh(function: Callable[..., Any], *arguments: str, **environment: str) -> Any:
    # The checkout goes last on the path, or it would hide the commit that asv installed.
    code = (
        f"import json, sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        f"from {function.__module__} import {function.__name__} as function\n"
        f"print(json.dumps(function(*{arguments!r})))"
    )
    return json.loads(run_script(code, **environment))


def has_avx2() -> bool:
    return bool(llvmlite.binding.get_host_cpu_features().get("avx2"))
