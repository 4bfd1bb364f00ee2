"""Whole programs: how they start and end."""

import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from programs import EXAMPLES, free_port, launch, run

import sennit
from sennit.torch._rendezvous import join

EXAMPLE = EXAMPLES / "ddp.py"


def test_plain_sennit_does_not_import_torch():
    assert run(sys.executable, "-c", "import sennit, sys; print('torch' in sys.modules)") == (0, "False\n", "")


def test_the_example_under_each_launcher(device):
    port = free_port()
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


def test_a_second_default_group_pairs_up_although_a_rank_skipped_a_group_of_the_first():
    source = """
        import datetime
        if rank == 0:
            dist.new_group()
        dist.destroy_process_group()
        dist.init_process_group("sennit", timeout=datetime.timedelta(seconds=20))
        dist.all_reduce(x)
        dist.all_reduce(x, group=dist.new_group())
        print(x.unique().item())
        """
    assert launch("-n 2", source) == (0, "4.0\n4.0\n", "")


@pytest.mark.parametrize(("seconds", "variable"), [(0.25, ""), (600, "250ms")])
def test_a_newcomer_waits_for_its_timeout_unless_the_variable_is_set(seconds, variable):
    source = "import datetime, sennit.torch, torch.distributed as dist\n"
    source += f"dist.init_process_group('sennit', timeout=datetime.timedelta(seconds={seconds}))"
    with sennit.join(listen="127.0.0.1:0") as group:
        settings = f"SENNIT_DOOR={group.door}", f"SENNIT_JOIN_TIMEOUT={variable}"
        status, _, err = run("env", *settings, sys.executable, "-c", source)
    assert status == 1 and "timed out after 250ms" in err, err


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
