"""Ranks that die or stop, and jobs that shrink and grow."""

import os
import re
import signal
import sys
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from programs import EXAMPLES, command, launch, run, start_as_torchrun_does, started
from ranks import PATIENCE, SIZE, cpu_only, gloo, on_ranks

import sennit.torch


@pytest.mark.parametrize("launcher", [True, False], ids=["sennit run", "no launcher"])
def test_a_killed_rank_is_named_within_two_seconds_although_its_data_loader_lives(device, launcher):
    """An operation that took longer would fail with its timeout, which names nobody."""
    source = """
        import datetime, select, signal
        from torch.utils.data import DataLoader
        pair = dist.new_group([1, 2])
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2).to(x.device))
        loss = model(x[:2]).square().sum()
        if rank == 2:
            dist.recv(pid := torch.tensor(0), 0)
            def outlive(batch):  # in a session of its own, or the launcher would end it
                if batch == [0]:
                    return os.setsid()
                select.select([os.pidfd_open(pid.item())], [], [])
                os._exit(0)
            loader = DataLoader([0, 1], num_workers=1, collate_fn=outlive, multiprocessing_context="fork")
            next(batches := iter(loader))
        elif rank == 0:
            dist.send(torch.tensor(os.getpid()), 2)
        dist.barrier()
        for other in (0, 1) if rank == 2 else ():
            dist.recv(torch.ones(1), other)
        if rank == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        for group in [dist.group.WORLD, pair][: rank + 1]:
            group.set_timeout(datetime.timedelta(seconds=2))
        waiting = dist.irecv(x.clone(), 2)
        dist.send(torch.ones(1), 2)
        for call in [loss.backward, waiting.wait, lambda: dist.all_reduce(x, group=pair)][: rank + 2]:
            try:
                call()
            except RuntimeError as error:
                print(rank, repr(str(error)), flush=True)
        dist.destroy_process_group()
        """
    out, err = (
        launch("-n 3 --keep-going", source, device)[1:] if launcher else start_as_torchrun_does(3, source, device)
    )
    lines = out.splitlines()
    assert len(lines) == 5 and all("rank 2" in line and "timeout" not in line for line in lines), out + err
    assert "rank 1 is global rank 2" in out and "Traceback" not in err, out + err
    assert not launcher or err.count("\n") == 1, err


def test_a_stopped_rank_is_named_by_status_and_then_goes_on():
    source = """
        import signal
        dist.barrier()
        if rank == 1:
            print(os.getpid(), flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
        dist.all_reduce(x)
        print(x.unique().item())
        """
    with started(*command("-n 2", source)) as job:
        pid, deadline = int(job.stdout.readline()), time.monotonic() + PATIENCE
        try:
            out = ""
            while "rank 1 is stopped, and rank 0 waits for it" not in out:
                assert time.monotonic() < deadline, out
                out = run("sennit", "status", "--pid", job.pid)[1]
        finally:
            os.kill(pid, signal.SIGCONT)
        assert re.search(rf"rank 1 of 2 .*pid {pid}\n  STOPPED", out), out
        assert job.communicate(timeout=PATIENCE) == ("2.0\n2.0\n", "")


def test_the_example_shrinks_grows_and_reaches_the_loss_of_an_undisturbed_run():
    example = sys.executable, EXAMPLES / "elastic_torch.py"
    status, out, err = run("sennit", "run", "-n", 3, "--respawn", 1, *example, "--kill", 0)
    assert (status, err.count("\n")) == (0, 1), out + err
    *sizes, last = sorted(out.splitlines())
    assert sizes == ["step 0: 3 ranks", "step 30: 2 ranks", "step 40: 3 ranks"]
    alone = run("sennit", "run", "-n", 1, *example)[1]
    assert float(last.split()[-1]) == pytest.approx(float(alone.split()[-1]), rel=1e-3)


def test_newcomers_come_by_the_door_and_one_dies_on_the_way_in():
    source = """
        import subprocess
        if dist.get_world_size() == 1:
            knock = {"env": os.environ | {"SENNIT_DOOR": sennit.torch.door()}}
            dist.new_group([0])
            with subprocess.Popen([sys.executable, "-c", "import os, sennit; sennit.join(); os._exit(0)"], **knock):
                assert sennit.torch.grow(2) and dist.get_world_size() == 1
            newcomer = subprocess.Popen(sys.orig_argv, **knock)
            while not sennit.torch.grow():
                assert newcomer.poll() is None
        dist.new_group([0])
        for backend in "sennit", "gloo":
            dist.all_reduce(x, group=dist.new_group(backend=backend))
        os.write(1, b"%d %.1f\\n" % (dist.get_rank(), x.unique().item()))  # in one piece, as the two share a pipe
        dist.barrier()
        dist.destroy_process_group()
        if rank == 0:
            sys.exit(newcomer.wait())
        """
    status, out, err = launch("-n 1", source)
    assert (status, sorted(out.splitlines()), err) == (0, ["0 4.0", "1 4.0"], "")


@cpu_only
@on_ranks
def test_a_refusal_to_agree_frees_the_others_and_shrinking_mends_the_job(rank, device):
    old, pair, x = dist.group.WORLD, dist.new_group([0, 1]), torch.ones(1)
    assert sennit.torch.agree(True)
    if rank == 1:
        with pytest.raises(dist.DistBackendError, match="revoked"):
            dist.all_reduce(x.clone(), group=pair)
    assert not sennit.torch.agree(rank != 0)
    gloo.cache_clear()
    sennit.torch.shrink()
    dist.all_reduce(x)
    assert (dist.get_rank(), x.item()) == (rank, SIZE)
    with pytest.raises(dist.DistBackendError, match="destroyed"):
        old.barrier()


@cpu_only
@on_ranks
def test_growing_with_no_newcomer_changes_nothing(rank, device):
    world = dist.group.WORLD
    assert not (sennit.torch.grow() or sennit.torch.grow(SIZE) or sennit.torch.grow(SIZE + 1, timeout=0.05))
    with pytest.raises(ValueError, match="cannot grow to 2 ranks, as there are 3"):
        sennit.torch.grow(2)
    assert dist.group.WORLD is world


def test_a_default_group_of_gloo_can_have_a_subgroup_of_sennit_but_cannot_shrink():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1, timeout=timedelta(seconds=PATIENCE))
    try:
        dist.all_gather_object(got := [None], "own", dist.new_group(backend="sennit"))
        assert got == ["own"]
        with pytest.raises(ValueError, match="shrink needs the default group to be from"):
            sennit.torch.shrink()
    finally:
        dist.destroy_process_group()
