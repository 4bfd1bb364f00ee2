import functools
import json
import os
import sys

import pytest
from kit import PROGRAMS, need, run


@functools.cache
def report(layout):
    need("unshare", "nsenter", "ip", "ss")
    if os.geteuid() != 0:
        pytest.skip("needs root, to make network namespaces")
    isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return json.loads(run([*isolated, sys.executable, PROGRAMS / "faults.py", layout], quiet=False))


def test_a_worker_advertises_the_address_that_routes_to_its_scheduler():
    hosts = [address.rpartition(":")[0] for address in report("hosts")["addresses"]]
    assert hosts == ["sennit://10.0.0.2", "sennit://10.0.0.3"]


def test_a_shuffle_outlasts_the_reset_of_every_socket():
    shuffle = report("hosts")["shuffle"]
    assert len(shuffle["resets"]) == 4 and shuffle["resets"][0] > 0 and min(shuffle["resumes"]) > 0
    assert shuffle["right"]
    assert shuffle["removed"] == []
    assert len(shuffle["runs"]) > 3 * 24 and set(shuffle["runs"].values()) == {1}


@pytest.mark.parametrize(("layout", "transport"), [("hosts", "tcp"), ("host", "shm")])
def test_workers_that_hold_the_gil_or_are_stopped_are_kept(layout, transport):
    assert report(layout)["transports"] == [transport] * 2
    assert report(layout)["frozen"] == {"unslept": 0, "health": "STALLED", "result": 1, "removed": []}


@pytest.mark.parametrize("layout", ["hosts", "host"])
def test_a_killed_worker_is_removed_within_two_seconds(layout):
    ((address, seconds),) = report(layout)["killed"].items()
    assert address == report(layout)["addresses"][1]
    assert seconds < 2
