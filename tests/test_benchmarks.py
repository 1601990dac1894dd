"""The race runs and checks its results. Nothing here is about speed."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.calls import fastpool_call
from benchmarks.catalogue import GROUPS, WORKLOADS
from benchmarks.functions import FORWARD_FUNCTIONS, GRADIENT_FUNCTIONS, native_call
from benchmarks.inputs import NEW_SHAPES, make_inputs, stream

_TINY = ["max_pool", "shape=1,4,8,8", "size=2", "--peer=numpy", "--rounds=1"]


def race(*arguments, before=""):
    """Run in a process of its own, since the race sets thread counts."""
    code = f"{before}\nfrom benchmarks.race.__main__ import main\nraise SystemExit(main())"
    command, root = [sys.executable, "-c", code, *arguments], Path(__file__).parents[1]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)


def test_a_described_call_is_checked_and_written_up(tmp_path):
    finished = race(*_TINY, f"--output={tmp_path}")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    page = (tmp_path / "race.md").read_text(encoding="utf-8")
    assert "`max_pool shape=1,4,8,8`" in page
    assert "geometric mean" in page
    assert "unchecked" not in page


@pytest.mark.exhaustive
def test_a_wrong_result_is_rejected():
    finished = race(*_TINY, before="import fastpool; fastpool.max_pool = fastpool.min_pool")
    assert finished.returncode == 1
    assert "fastpool's result is wrong" in finished.stdout
    assert "geometric mean" not in finished.stdout


@pytest.mark.exhaustive
def test_a_drawn_workload_can_be_replayed():
    drawn = race("--sweep=1", "--seed=3", "--list").stdout.split()[1:]
    assert drawn
    assert race(*drawn, "--list").stdout.split()[1:] == drawn


@pytest.mark.exhaustive
def test_every_workload_and_function_can_be_called():
    for workload in WORKLOADS.values():
        small = tuple(
            min(length, 120 if axis > 1 else 4) for axis, length in enumerate(workload.shape)
        )
        workload = replace(workload, shape=small, output=workload.output and 5)
        inputs = make_inputs(workload)
        assert fastpool_call(workload, inputs).results()[0].size, workload.name
    for name in FORWARD_FUNCTIONS + GRADIENT_FUNCTIONS:
        assert len(native_call(name, (1, 4, 8, 8))()), name


@pytest.mark.exhaustive
def test_a_stream_has_no_shape_twice():
    for workload in GROUPS["new-shapes"]:
        shapes = {tuple(each.shape for each in inputs.operands) for _, inputs in stream(workload)}
        assert len(shapes) == NEW_SHAPES, workload.name
