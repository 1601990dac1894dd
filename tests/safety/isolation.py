"""Runs a function in a fresh interpreter, where a crash or a hang fails one test and no more."""

import contextlib
import functools
import importlib
import inspect
import os
import pickle
import signal
import subprocess
import sys
import traceback

PATIENCE = 300  # seconds until a process is taken to hang


def start(function, *arguments, **environment):
    """Begin ``function(*arguments)``. An environment variable of None is removed."""
    path = os.pathsep.join(sys.path)
    defaults = {"PYTHONPATH": path, "NUMBA_NUM_THREADS": 2, "NUMBA_THREADING_LAYER": None}
    variables = {**os.environ, **defaults, **environment}
    call = pickle.dumps((function.__module__, function.__name__, arguments))
    return subprocess.Popen(
        [sys.executable, "-P", "-X", "faulthandler", __file__, call.hex()],
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def finish(process):
    """Give the function's result, once its process has ended well."""
    try:
        output, errors = process.communicate(timeout=PATIENCE)
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with any children that it forked
        process.communicate()
        raise
    assert process.returncode == 0, f"status {process.returncode}\n{errors.decode()[-4000:]}"
    return pickle.loads(output)


def run(function, *arguments, **environment):
    return finish(start(function, *arguments, **environment))


def isolated(test):
    """Make the whole of a test run in a process of its own."""

    @functools.wraps(test)
    def wrapper(**keywords):
        run(test, *inspect.signature(test).bind(**keywords).args)

    return wrapper


def in_fork(function, *arguments, patience=60):
    """Call a function in a forked child, and fail unless it returns."""
    if (child := os.fork()) == 0:
        signal.alarm(patience)
        try:
            function(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == 0, "the child hung" if status == -signal.SIGALRM else f"child status {status}"


if __name__ == "__main__":
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    module, name, arguments = pickle.loads(bytes.fromhex(sys.argv[1]))
    result = inspect.unwrap(getattr(importlib.import_module(module), name))(*arguments)
    with results:
        pickle.dump(result, results)
