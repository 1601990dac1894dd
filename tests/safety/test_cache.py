"""What gets compiled, and the cache on disk."""

import functools
import os
import pwd
import resource
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numba
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal
from safety import probes
from safety.isolation import finish, isolated, run, start

import fastpool as fp
from fastpool._runtime import compiler
from fastpool._runtime.cache import spell
from fastpool._simd import targets

exhaustive = pytest.mark.exhaustive
X = np.random.default_rng(0).integers(0, 99, (8, 256, 256)).astype("f4")


def compilations(function):
    """Count the functions that Numba compiles during a call."""
    with event.install_recorder("numba:run_pass") as passes:
        function()
    return len({record.data["qualname"] for _, record in passes.buffer})


def pool(*factors):
    """Check some long jobs, each with a kernel of its own, and count what was compiled."""
    return compilations(lambda: [probes.multiply(factor) for factor in factors or [2]])


def warm_up():
    """Follow the manual's recipe for compiling ahead."""
    numba.get_num_threads()
    probes.multiply(2, 1, 1e-6)


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    """Fill a cache as a container's build might, on one thread."""
    folder = tmp_path_factory.mktemp("warmed")
    run(warm_up, NUMBA_CACHE_DIR=folder, NUMBA_NUM_THREADS=1, NUMBA_THREADING_LAYER=None)
    return folder


@pytest.fixture
def cache(warmed, tmp_path):
    return shutil.copytree(warmed, tmp_path / "cache")


def pool_without_writing():
    # Permissions do not stop root, but this does.
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    sys.dont_write_bytecode = True
    return pool()


@pytest.mark.parametrize("layer", [None, "omp"])
def test_compiled_ahead_and_read_only(cache, layer):
    for path in [cache, *cache.rglob("*")]:
        path.chmod(0o555)
    assert run(pool_without_writing, NUMBA_CACHE_DIR=cache, NUMBA_THREADING_LAYER=layer) == 0


@exhaustive
def test_processes_that_fill_a_cache_at_once(tmp_path):
    for process in [
        start(pool, *order, NUMBA_CACHE_DIR=tmp_path) for order in [(2, 3), (3, 4), (4, 2)]
    ]:
        finish(process)
    assert run(pool, 2, 3, 4, NUMBA_CACHE_DIR=tmp_path) == 0
    assert {path.suffix for path in files(tmp_path)} == {".kernel"}


@exhaustive
@pytest.mark.parametrize(
    "damage",
    [lambda own, other: own[: len(own) // 2], lambda own, other: b"",
     lambda own, other: own[:99] + bytes(99) + own[198:], lambda own, other: other],
    ids=["cut short", "empty", "zeroed", "another's"],
)  # fmt: skip
def test_damaged_files_cost_a_compile(cache, damage):
    contents = [path.read_bytes() for path in files(cache)]
    for number, path in enumerate(files(cache)):
        path.write_bytes(damage(contents[number], contents[number - 1]))
    assert run(pool, NUMBA_CACHE_DIR=cache) >= 2
    assert run(pool, NUMBA_CACHE_DIR=cache) == 0


@exhaustive
def test_full_disk(tmp_path):
    assert run(pool_without_writing, NUMBA_CACHE_DIR=tmp_path) > 0
    assert files(tmp_path) == []


@exhaustive
def test_cache_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert run(pool, NUMBA_CACHE_DIR=tmp_path / "file" / "cache", NUMBA_NUM_THREADS=1) > 0


def pool_without_a_home(folder):
    def unknown(uid):
        raise KeyError(uid)

    pwd.getpwuid = unknown  # as under ``docker run --user 12345``
    os.chdir(folder)
    return pool()


@exhaustive
def test_user_without_a_home_gets_no_cache_in_the_working_folder(tmp_path):
    unset = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"])
    assert run(pool_without_a_home, tmp_path, NUMBA_NUM_THREADS=1, **unset) > 0
    assert list(tmp_path.iterdir()) == []


@exhaustive
def test_cache_dir_is_honoured_over_the_users_cache(cache, tmp_path):
    home = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": None}
    before = len(files(cache))
    assert run(pool, 3, NUMBA_CACHE_DIR=cache, **home) > 0
    assert (len(files(cache)), files(home["HOME"])) == (before + 1, [])
    shutil.copytree(
        cache, home["HOME"] / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    )
    assert run(pool, 3, NUMBA_CACHE_DIR=None, **home) == 0


def multiply_after_editing(path):
    """Change what a store writes, as an upgrade under a running process might."""
    path.write_text(
        path.read_text().replace("(offset, encode(value, ", "(offset, encode(value + 1, ")
    )
    source, result = np.array([5]), np.array([0])
    kernel = compiler.compile_kernel(probes.emit_multiples, probes.VERSION, 3)
    probes.launch.launcher(kernel, b"", 1, 1e-6, 8)((source, result))
    return result.item()


@exhaustive
def test_changed_source_never_runs_stale_code(cache, tmp_path):
    package = tmp_path / "copy" / "fastpool"
    shutil.copytree(Path(fp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    source = package / "_simd" / "memory.py"
    environment = {"PYTHONPATH": os.pathsep.join([str(package.parent), *sys.path])}
    environment |= {"NUMBA_NUM_THREADS": 1, "NUMBA_CACHE_DIR": cache}
    assert run(multiply_after_editing, source, **environment) == 15
    assert run(multiply_after_editing, source, **environment) == 17


class Largest(NamedTuple):
    lanes: int


class Smallest(NamedTuple):
    lanes: int


def test_choices_that_are_equal_or_print_alike_get_different_keys():
    bfloat16 = np.dtype(ml_dtypes.bfloat16)
    dtypes = [*map(np.dtype, ["<f2", ">f2", "V2", "<u2", "?"]), bfloat16, bfloat16.newbyteorder()]
    choices = [
        *[1, True, 1.0, "1", 0.0, -0.0, None, "None", (), ((),), (1, 2), ((1,), 2), ("1, 2",)],
        *[(1,), Largest(1), Smallest(1), Largest, np.float32, *dtypes],
        *[targets.Generic(32), targets.Avx2(), targets.Avx512(), targets.Avx512(64, False)],
    ]
    assert len(set(map(spell, choices))) == len(choices)


@pytest.mark.parametrize(
    "choice",
    [lambda: 1, functools.wraps(files)(lambda: 1), NamedTuple("Largest", [("lanes", int)])(1), [1],
     np.ones(2), object(), np.dtype("i4, i4"), np.dtype("2i4")],
)  # fmt: skip
def test_choices_that_cannot_be_spelled_are_refused(choice):
    with pytest.raises(TypeError, match="cannot be specialised"):
        spell(choice)


def test_swapped_bfloat16_has_a_kernel_of_its_own():
    x = np.float32([1, 3, 200, -7]).astype(ml_dtypes.bfloat16)
    for each in x.view("u2").byteswap().view(x.dtype.newbyteorder()), x:
        assert_array_equal(fp.max_pool(each, 2).astype("f4"), [3, 200])


def kernels():
    return len(compiler.kernels)


@exhaustive
@isolated
def test_new_shapes_compile_nothing():
    def sample(x):
        fp.grid_sample(x, np.zeros((len(x), x.shape[2] + 1, x.shape[3] + 1, 2), "f4"))

    def call(batch, channels, height, width):
        x = np.zeros((batch, channels, height, width), "f4")
        fp.max_pool(x, (3, 3), stride=2, padding=1)
        fp.min_pool(x, (25, 25), stride=1, padding="same")
        fp.global_avg_pool(x)
        sample(x)

    call(1, 3, 32, 32)
    for channels in 1, 3:  # sampling has other kernels for one plane, and for narrow images
        sample(np.zeros((1, channels, 5, 5), "f4"))
    with event.install_recorder("numba:run_pass") as passes:
        before = kernels()
        for shape in [
            (1, 1, 2, 2),
            (2, 64, 7, 7),
            (1, 3, 481, 641),
            (5, 17, 3, 1000),
            (1, 2, 999, 4),
        ]:
            call(*shape)
    assert (kernels(), passes.buffer) == (before, []), kernels() - before


@exhaustive
@pytest.mark.parametrize("stride", [None, 1])
@isolated
def test_sweep_of_window_sizes_compiles_at_most_a_dozen_kernels(stride):
    for size in range(1, 101):
        fp.max_pool(X[:2], (size, size), stride=stride)
    assert kernels() <= 12, kernels()
