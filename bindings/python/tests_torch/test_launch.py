"""Whole programs: how they start, end and die."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from ranks import PATIENCE

from sennit.torch._rendezvous import join

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "python" / "ddp.py"


def run(*command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, start_new_session=True, **pipes) as process:
        try:
            out, err = process.communicate(timeout=PATIENCE)
        finally:
            process.terminate()  # a launcher then ends its ranks
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, out, err


def launch(flags, source, device):
    start = """
        import os, sys, torch, torch.distributed as dist, sennit.torch
        dist.init_process_group("sennit")
        rank, x = dist.get_rank(), torch.ones(300_000, device=sys.argv[1])
        """
    return run("sennit", "run", *flags.split(), sys.executable, "-c", textwrap.dedent(start + source), device)


def test_plain_sennit_does_not_import_torch():
    assert run(sys.executable, "-c", "import sennit, sys; print('torch' in sys.modules)") == (0, "False\n", "")


def test_the_example_under_each_launcher(device):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}"
    status, out, err = run("sennit", "run", "-n", 2, sys.executable, EXAMPLE, "--device", device)
    assert (status, err) == (0, "")
    losses = [float(line.split()[-1]) for line in out.splitlines()]
    assert losses[-1] < losses[0] / 10
    status, again, err = run(*torchrun, "--nproc-per-node=2", EXAMPLE, "--device", device)
    assert (status, again) == (0, out), err


def test_a_second_group_and_an_exit_with_work_under_way(device):
    source = """
        dist.all_reduce(x, async_op=True)
        dist.destroy_process_group()
        dist.init_process_group("sennit")
        dist.irecv(x.clone(), tag=1)
        if rank == 0:
            dist.isend(x + 1, 1)
        else:
            dist.recv(x, 0)
            print(x.unique().tolist())
        """
    assert launch("-n 2", source, device) == (0, "[3.0]\n", "")


def test_a_killed_rank_is_named(device):
    source = """
        pair = dist.new_group([1, 2])
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2).to(x.device))
        loss = model(x[:2]).square().sum()
        for other in (0, 1) if rank == 2 else ():
            dist.recv(torch.ones(1), other)
        if rank == 2:
            os.kill(os.getpid(), 9)
        dist.send(torch.ones(1), 2)
        for call in [loss.backward, lambda: dist.all_reduce(x, group=pair)][: rank + 1]:
            try:
                call()
            except RuntimeError as error:
                print(rank, repr(str(error)), flush=True)
        dist.destroy_process_group()
        """
    _, out, err = launch("-n 3 --keep-going", source, device)
    lines = out.splitlines()
    assert len(lines) == 3 and all("rank 2" in line for line in lines), out + err
    assert "rank 1 is global rank 2" in out and err.count("\n") == 1, out + err


@pytest.mark.parametrize("early", [[0], [1], [0, 1], [1, 2]])
def test_ranks_meet_in_a_store_that_failed_attempts_have_used(early):
    store = dist.HashStore()

    def meet(rank, seconds):
        with join(store, rank, 3, timedelta(seconds=seconds)) as group:
            group.allreduce(x := torch.ones(1))
        return x.item()

    with ThreadPoolExecutor(3) as pool:
        for attempt in [pool.submit(meet, rank, 0.1) for rank in early]:
            assert isinstance(attempt.exception(), RuntimeError)
        for _ in range(2):
            assert list(pool.map(meet, range(3), [30] * 3)) == [3] * 3
