"""Imports run down the layers of docs/architecture.md, and never in a circle."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import fastpool

PACKAGE = Path(fastpool.__file__).parent
LAYERS = [
    {"convert"},
    {"_convert"},
    {"", "grad", "torch", "onnx", "tf", "paddle", "pillow"},
    {"_frontends"},
    {"_api"},
    {"_containers"},
    {"_dispatch"},
    {"_pooling", "_sampling", "_resizing"},
    {"_runtime"},
    {"_simd"},
    {"_spec"},
]


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield inner if (inner := f"{module}.{alias.name}") in MODULES else module


IMPORTS = {name: set(imports_of(path)) for name, path in MODULES.items()}


def depth(module):
    top = f"{module}.".split(".")[1]
    return next(number for number, layer in enumerate(LAYERS) if top in layer)


def importers_of(prefix):
    return {name for name, found in IMPORTS.items() if any(m.startswith(prefix) for m in found)}


def test_imports_run_downward():
    pairs = [(name, other) for name in MODULES for other in IMPORTS[name] & MODULES.keys()]
    assert [pair for pair in pairs if depth(pair[1]) < depth(pair[0])] == []


def test_imports_make_no_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= MODULES.keys()


def test_numba_stays_in_the_runtime_and_its_private_names_in_one_module():
    assert all(name.startswith("fastpool._runtime.") for name in importers_of("numba"))
    private = importers_of(("numba.core", "numba.np", "numba.misc"))
    assert private == {"fastpool._runtime.numba_internals"}


def test_only_the_vocabulary_knows_the_target():
    outside = {m for m in importers_of("fastpool._simd.targets") if "._simd" not in m}
    assert outside == {"fastpool._runtime.compiler"}  # which names the CPU, and keys kernels by it
