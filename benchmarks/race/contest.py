"""Checks and times every library on one workload."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..calls import Call, fastpool_call, on_new_shapes
from ..inputs import NEW_SHAPES, Array, Inputs, make_inputs
from ..timing import median_seconds
from ..workload import Workload
from .check import WrongResult, agrees
from .floor import prepare_floor
from .peers import PEERS

_PAUSE = 0.03  # lets the last library's workers stop spinning
_OUT_OF_REACH = 8  # a peer this many times slower than the fastest gets one round only


@dataclass(frozen=True)
class Outcome:
    workload: Workload
    seconds: dict[str, float]  # by peer, and of "fastpool" and "floor"
    differing: list[str]  # peers that gave another result, and were not timed
    checked: bool

    @property
    def fastest_peer(self) -> str | None:
        return min(PEERS.keys() & self.seconds.keys(), key=self.seconds.__getitem__, default=None)

    @property
    def speedup(self) -> float | None:
        return self.speedup_over(self.fastest_peer)

    def speedup_over(self, peer: str | None) -> float | None:
        return self.seconds[peer] / self.seconds["fastpool"] if peer in self.seconds else None


def race(workload: Workload, peers: Sequence[str], threads: int, rounds: int) -> Outcome:
    inputs, streams = make_inputs(workload), workload.shapes == "new"
    peers = [name for name in peers if PEERS[name].takes_missing or workload.missing == "none"]
    peers = [name for name in peers if PEERS[name].takes_new_shapes or not streams]
    ours = fastpool_call(workload, inputs)
    found, expected = ours.results(), _expected(workload, inputs, peers, threads)
    if expected and not agrees(workload, found, expected, lenient=False):
        raise WrongResult(f"fastpool's result is wrong for: {workload.describe()}")
    runs, differing = {}, []
    for name in peers:
        if attempt := _attempt(name, workload, inputs, threads):
            if agrees(workload, attempt[1], expected or found, lenient=True):
                runs[name] = attempt[0].run
            else:
                differing.append(name)
    if streams:
        prepares = {name: partial(PEERS[name].prepare, threads=threads) for name in runs}
        prepares["fastpool"] = fastpool_call
        runs = {name: on_new_shapes(prepare, workload) for name, prepare in prepares.items()}
        seconds = {name: total / NEW_SHAPES for name, total in _take_turns(runs, rounds).items()}
    else:
        read = [each for each in inputs if each is not None]
        runs |= {"fastpool": ours.run, "floor": prepare_floor(read, found, threads)}
        seconds = _take_turns(runs, rounds)
    return Outcome(workload, seconds, differing, bool(expected))


def _attempt(
    peer: str, workload: Workload, inputs: Inputs, threads: int
) -> tuple[Call, list[Array]] | None:
    try:
        call = PEERS[peer].prepare(workload, inputs, threads)
        return call, call.results()
    except Exception:  # each library has its own exception for a call that it lacks
        return None


def _expected(
    workload: Workload, inputs: Inputs, peers: Sequence[str], threads: int
) -> list[Array]:
    """Ask the first reference that can answer, in a dtype that they all have."""
    if workload.api == "pillow":  # which rounds and clips after each axis, as no reference does
        attempt = "pillow" in peers and _attempt("pillow", workload, inputs, threads)
        return attempt[1] if attempt else []
    if workload.dtype not in ("float32", "float64") and workload.operation != "block_reduce":
        workload = replace(workload, dtype="float32")
        x, where, upstream = (each if each is None else each.astype(np.float32) for each in inputs)
        inputs = Inputs(x, inputs.where if workload.operation == "max_unpool" else where, upstream)
    for name in peers:
        if PEERS[name].is_reference and (attempt := _attempt(name, workload, inputs, threads)):
            return attempt[1]
    return []


def _take_turns(runs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Alternate between the libraries, so that a noisy moment does not fall on one alone."""
    best = dict.fromkeys(runs, math.inf)
    for _ in range(rounds):
        fastest = min((best[name] for name in runs if name in PEERS), default=math.inf)
        for name, run in runs.items():
            if name not in PEERS or best[name] <= _OUT_OF_REACH * fastest:
                time.sleep(_PAUSE)
                best[name] = min(best[name], median_seconds(run))
    return best
