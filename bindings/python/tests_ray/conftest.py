import os
import tempfile
from pathlib import Path

import pytest
from cluster import FAR, NEAR, is_isolated, spawn, two_hosts

from sennit.ray import create_group, destroy_group


def pytest_sessionstart():
    if not is_isolated():
        pytest.exit("Ray must have no way out: run .ci/test-ray, or pytest under bench/ray/isolated", returncode=2)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI: {report.longrepr}"
    return report


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: "starvation" in item.fixturenames)  # it goes on while the others run


@pytest.fixture(scope="session", autouse=True)
def logs():
    # pytest's own folders have paths that are too long for Ray's sockets.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name in [name for name in os.environ if name.startswith("SENNIT_")]:
            patch.delenv(name)
        patch.setenv("XDG_CONFIG_HOME", "/dev/null")  # no actor can fall back on a secret in a file
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        patch.setenv("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")  # or ray.init warns of it
        patch.setenv("RAY_TESTS_GATE", f"{scratch}/gate")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1")  # for the second host
        patch.setenv("GRPC_VERBOSITY", "error")  # or Ray's gRPC tells of each connection that ends
        patch.setenv("OMP_NUM_THREADS", "1")
        with two_hosts(scratch) as logs:
            yield logs


@pytest.fixture(scope="session", autouse=True)
def _starve_early(logs, request):
    if any("starvation" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("starvation")


@pytest.fixture(scope="session")
def starvation(logs, tmp_path_factory):
    from test_starvation import Starvation

    return Starvation(tmp_path_factory.mktemp("disk") / "load")


@pytest.fixture(scope="session")
def _pool(logs):
    return [spawn(host=host, enable_tensor_transport=True) for host in (NEAR, NEAR, FAR)]


@pytest.fixture
def actors(_pool):
    """Two actors on this host and one on the other, in no group."""
    yield list(_pool)
    for name in "default", "other":
        destroy_group(_pool, name)


@pytest.fixture
def team(actors):
    create_group(actors)
    return actors
