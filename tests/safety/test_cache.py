"""What gets compiled, and the cache on disk."""

import os
import pwd
import resource
import shutil
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal
from safety import isolation
from safety.isolation import finish, isolated

import fastpool as fp
from fastpool._kernels import runtime
from fastpool._kernels.compiler import compile_kernel

X = np.random.default_rng(0).integers(0, 99, (8, 256, 256)).astype("f4")


def start(function, *arguments, **environment):
    """Default to a layer that needs the parallel driver even on one core."""
    return isolation.start(
        function, *arguments, **{"NUMBA_THREADING_LAYER": "workqueue", **environment}
    )


def run(function, *arguments, **environment):
    return finish(start(function, *arguments, **environment))


def pool(*operations):
    """Check some calls, and count the functions that Numba compiled for them."""
    runtime._WORTH_SHARING.update(dict.fromkeys(runtime._WORTH_SHARING, (0, 0)))
    with event.install_recorder("numba:run_pass") as passes:
        for operation in operations or ["max"]:
            want = getattr(X.reshape(8, 128, 2, 128, 2), operation)((2, 4))
            assert_array_equal(getattr(fp, f"{operation}_pool")(X, (2, 2)), want)
    return len({record.data["qualname"] for _, record in passes.buffer})


def warm_up():
    """Follow the manual's recipe for compiling ahead."""
    numba.get_num_threads()
    fp.max_pool(np.zeros((1, 4, 4), "f4"), (2, 2))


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
    return pool(), runtime._driver.cache_info().currsize == (fp.get_num_threads() > 1)


@pytest.mark.parametrize("layer", [None, "omp"])
def test_compiled_ahead_and_read_only(cache, layer):
    for path in [cache, *cache.rglob("*")]:
        path.chmod(0o555)
    assert run(pool_without_writing, NUMBA_CACHE_DIR=cache, NUMBA_THREADING_LAYER=layer) == (
        0,
        True,
    )


def test_processes_that_fill_a_cache_at_once(tmp_path):
    orders = [("max", "min"), ("min", "sum"), ("sum", "max")]
    for process in [start(pool, *order, NUMBA_CACHE_DIR=tmp_path) for order in orders]:
        finish(process)
    assert run(pool, "min", "sum", "max", NUMBA_CACHE_DIR=tmp_path) == 0
    # Three kernels, two launchers and the keys.
    assert [path.suffix for path in files(tmp_path)] == [".kernel"] * 6


@pytest.mark.parametrize("damage", ["cut short", "zeroed or another's"])
def test_damaged_files_cost_a_compile(cache, damage):
    _, _, driver, kernel = files(cache)
    paths = driver, kernel
    first, second = (path.read_bytes() for path in paths)
    if damage == "cut short":
        driver.write_bytes(b"")
        kernel.write_bytes(second[: len(second) // 2])
    else:
        driver.write_bytes(first[:2000] + bytes(2000) + first[4000:])
        kernel.write_bytes(first)
    assert run(pool, NUMBA_CACHE_DIR=cache) >= 2
    assert run(pool, NUMBA_CACHE_DIR=cache) == 0


def test_full_disk(tmp_path):
    assert run(pool_without_writing, NUMBA_CACHE_DIR=tmp_path)[0] > 0
    assert files(tmp_path) == []


def test_cache_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert run(pool, NUMBA_CACHE_DIR=tmp_path / "file" / "cache", NUMBA_NUM_THREADS=1) > 0


def pool_without_a_home(folder):
    def unknown(uid):
        raise KeyError(uid)

    pwd.getpwuid = unknown  # as under ``docker run --user 12345``
    os.chdir(folder)
    return pool()


def test_user_without_a_home_gets_no_cache_in_the_working_folder(tmp_path):
    unset = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"])
    assert run(pool_without_a_home, tmp_path, NUMBA_NUM_THREADS=1, **unset) > 0
    assert list(tmp_path.iterdir()) == []


def test_cache_dir_is_honoured_over_the_users_cache(cache, tmp_path):
    home = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": None}
    assert run(pool, "min", NUMBA_CACHE_DIR=cache, **home) > 0
    assert (len(files(cache)), files(home["HOME"])) == (5, [])
    shutil.copytree(
        cache, home["HOME"] / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    )
    assert run(pool, "min", NUMBA_CACHE_DIR=None, **home) == 0


def largest_after_editing(path):
    """Turn the maximum into a minimum, as an upgrade under a running process might."""
    source = path.read_text()
    path.write_text(source.replace("a > b if self.largest else a < b", "a < b"))
    return fp.max_pool(np.float32([[1, 2], [3, 4]]), 2).item()


def test_changed_source_never_runs_stale_code(cache, tmp_path):
    package = tmp_path / "copy" / "fastpool"
    shutil.copytree(Path(fp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    source = package / "_kernels" / "pooling" / "reducers.py"
    environment = {"PYTHONPATH": os.pathsep.join([str(package.parent), *sys.path])}
    environment["NUMBA_NUM_THREADS"] = 1
    assert run(largest_after_editing, source, NUMBA_CACHE_DIR=cache, **environment) == 4
    assert run(largest_after_editing, source, NUMBA_CACHE_DIR=cache, **environment) != 4


def kernels():
    return compile_kernel.cache_info().currsize


@isolated
def test_new_shapes_compile_nothing():
    def call(batch, channels, height, width):
        x = np.zeros((batch, channels, height, width), "f4")
        fp.max_pool(x, (3, 3), stride=2, padding=1)
        fp.min_pool(x, (25, 25), stride=1, padding="same")
        fp.global_avg_pool(x)
        fp.grid_sample(x, np.zeros((batch, height + 1, width + 1, 2), "f4"))

    call(1, 3, 32, 32)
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


@pytest.mark.parametrize("stride", [None, 1])
@isolated
def test_sweep_of_window_sizes_compiles_at_most_a_dozen_kernels(stride):
    for size in range(1, 101):
        fp.max_pool(X[:2], (size, size), stride=stride)
    assert kernels() <= 12, kernels()
