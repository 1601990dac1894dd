import gc
import os

import harness
import pytest
from hypothesis import HealthCheck, settings

# FASTPOOL_EXAMPLES=2000 draws that many fresh examples a test, for a deep search.
_examples = os.environ.get("FASTPOOL_EXAMPLES")
settings.register_profile(
    "fastpool",
    max_examples=int(_examples or 12),  # few, since most of them compile a kernel
    derandomize=not _examples,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("fastpool")

# Compiling makes many objects, and each full collection also visits all of the frameworks'.
gc.set_threshold(10_000, 10, 100)


@pytest.fixture(params=harness.TARGET_PARAMETERS)
def target(request):
    """Run a test on every target that this machine can run, or stand in for."""
    with harness.on_target(request.param):
        yield request.param


@pytest.fixture
def guarded():
    with harness.guarding():
        yield


@pytest.fixture
def shared():
    with harness.sharing():
        yield


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


def _forbid_skip(report):
    """CI installs every framework, so there a skipped test is a failure."""
    if report.skipped and os.environ.get("FASTPOOL_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
