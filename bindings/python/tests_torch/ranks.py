"""Processes that stay in a process group, and run one test after another."""

import functools
import importlib
import multiprocessing
import multiprocessing.connection
import traceback
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

import sennit.torch  # noqa: F401

SIZE = 3
PATIENCE = 120

cpu_only = pytest.mark.parametrize("device", ["cpu"], indirect=True)


class Ranks:
    """Starts its processes when a test needs them, and again after a failure, so that tests are independent."""

    def __init__(self, directories):
        self.directories, self.processes, self.pipes = directories, [], []

    def start(self):
        context, store = multiprocessing.get_context("spawn"), self.directories.mktemp("ranks") / "store"
        for rank in range(SIZE):
            ours, theirs = context.Pipe()
            self.pipes.append(ours)
            self.processes.append(context.Process(target=serve, args=(rank, store, theirs)))
            self.processes[-1].start()
            theirs.close()

    def stop(self):
        for process in self.processes:
            process.kill()
            process.join()
        self.processes, self.pipes = [], []

    def run(self, test, device):
        if not self.processes:
            self.start()
        try:
            waiting = list(self.pipes)
            for pipe in waiting:
                pipe.send((test.__module__, test.__name__, device))
            while waiting:
                ready = multiprocessing.connection.wait(waiting, PATIENCE)
                assert ready, f"no answer from ranks {[self.pipes.index(pipe) for pipe in waiting]}"
                failures = [failure for pipe in ready if (failure := pipe.recv())]
                assert not failures, "\n".join(failures)
                waiting = [pipe for pipe in waiting if pipe not in ready]
        except BaseException:
            self.stop()
            raise


def serve(rank, store, pipe):
    dist.init_process_group("sennit", f"file://{store}", timedelta(seconds=PATIENCE / 2), SIZE, rank)
    while True:
        module, name, device = pipe.recv()
        try:
            if device == "cuda":
                torch.cuda.set_device(rank % torch.cuda.device_count())
            getattr(importlib.import_module(module), name).body(rank, torch.empty(0, device=device).device)
            dist.barrier()
            pipe.send(None)
        except BaseException:
            pipe.send(f"rank {rank}: {traceback.format_exc()}")


def on_ranks(body):
    """Makes a test of a function that each rank runs, with its rank and its device."""

    def test(ranks, device):
        ranks.run(body, device)

    test.body = body
    return test


@functools.cache
def gloo():
    return dist.new_group(backend="gloo")


def sample(seed, *shape, dtype=torch.float32):
    """Gives small whole numbers, of which any sum or product is exact."""
    numbers = torch.randint(-3, 4, (2, *shape), generator=torch.Generator().manual_seed(seed))
    return (numbers[0] + 1j * numbers[1] if dtype.is_complex else numbers[0]).to(dtype)


def same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0, check_device=False)
