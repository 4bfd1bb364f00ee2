"""Slow is not dead."""

import ctypes
import os
import sys
import threading
import time

import numpy as np
import pytest
import ray
from cluster import FAR, PATIENCE, get, on_all, spawn

from sennit.ray import create_group, destroy_group, get_group

SECONDS = 90
BLOCK = 256 << 10


def starve(path):
    """Writes through to the disk, until another thread has been kept from the GIL for SECONDS."""
    libc = ctypes.PyDLL(None)  # whose calls keep the GIL
    file, block, written = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_SYNC), os.urandom(BLOCK), 0
    last_ran, done = [time.monotonic()], threading.Event()

    def witness():
        while not done.wait(0.01):
            last_ran[0] = time.monotonic()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(10 * SECONDS)
    threading.Thread(target=witness).start()
    get_group().barrier()
    while time.monotonic() - last_ran[0] < SECONDS + 1:
        assert libc.pwrite(file, block, ctypes.c_size_t(BLOCK), ctypes.c_long(written % (64 << 20))) == BLOCK
        written += BLOCK
        libc.usleep(5000)
    sys.setswitchinterval(interval)
    done.set()
    os.close(file)
    os.unlink(path)
    return written


def work(path):
    """Rank 0 starves. The others talk meanwhile, and then wait for it in a receive and in a collective."""
    group, report = get_group(), {}
    array = np.full(1 << 18, group.rank + 1, np.float32)
    with group.watch() as watcher:
        if group.rank == 0:
            report["written"] = starve(path)
            group.send(1, 0, array)
        else:
            group.barrier()
            began, other, got = time.monotonic(), 3 - group.rank, np.empty(1)
            for turn in range(SECONDS // 2):
                time.sleep(1)
                group.send(other, 1, np.array([float(turn)]))
                group.recv(other, 1, got)
                assert got[0] == turn
            report["talked"] = time.monotonic() - began
            if group.rank == 1:
                group.recv(0, 0, late := np.empty_like(array))
                assert (late == 1).all()
        group.allreduce(array)
        report |= {"sums": set(array.tolist()), "event": watcher.poll()}
    return report if group.rank == 0 else report | {"waited": time.monotonic() - began}


class Starvation:
    def __init__(self, path):
        self.actors = [spawn(), spawn(), spawn(host=FAR)]
        create_group(self.actors, lost_after=3)
        self.pids = on_all(self.actors, os.getpid)
        self.reports = [actor.run.remote(work, str(path)) for actor in self.actors]


@pytest.mark.timeout(SECONDS + 2 * PATIENCE)
def test_a_group_outlasts_an_actor_that_is_starved_for_90_s(starvation):
    ray.wait(starvation.reports, num_returns=3, timeout=SECONDS + PATIENCE)
    starved, *others = reports = get(starvation.reports)
    assert starved["written"] >= 100 * BLOCK
    assert all(report["talked"] < SECONDS <= report["waited"] for report in others), others
    assert [(report["sums"], report["event"]) for report in reports] == [({6}, None)] * 3
    assert on_all(starvation.actors, os.getpid) == starvation.pids
    destroy_group(starvation.actors)
