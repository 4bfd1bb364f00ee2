"""Runs each Python sample in the docs, as it is written there."""

import ast
import asyncio
import functools
import inspect

import numpy as np
import pytest
from distributed import Client, LocalCluster
from kit import LOOPBACK, PATIENCE, find_samples, launch, outcome, python

import sennit


def start(name, **given):
    """Gives a sample's variables, and what to await if it has await in it."""
    variables = {"sennit": sennit, "np": np, **given}
    code = compile(dict(find_samples())[name], name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    return variables, eval(code, variables)


async def finish(name, **given):
    variables, running = start(name, **given)
    assert inspect.iscoroutine(running)
    await asyncio.wait_for(running, PATIENCE)
    return variables


def test_every_sample_is_run_here():
    covered = ["dask.md: Running Dask", "python.md: Messages", "python.md: Streams", "python.md: Jobs"]
    covered += ["python.md: Messages of unknown size", "python.md: Sharing memory"]
    covered += ["python.md: Healing", "python.md: A manager", "python.md: Events"]
    assert [name for name, _ in find_samples() if not name.startswith("ray.md")] == covered  # tests_ray runs those


async def test_messages():
    after = await finish("python.md: Messages")
    assert (after["tag"], after["array"].tolist()) == (7, [0, 1, 2, 3, 4])


async def test_streams():
    async with sennit.Node(LOOPBACK) as server, sennit.Node() as client:
        after = await finish("python.md: Streams", server=server, peer=await client.dial(server.address))
    assert (bytes(after["name"]), bytes(after["text"])) == (b"greeting", b"hello")


def test_jobs(monkeypatch):
    monkeypatch.setenv("SENNIT_INTERFACES", "127.0.0.1")
    after, _ = start("python.md: Jobs", data=np.arange(3.0), compute=lambda part: 2 * part)
    assert after["gradient"].tolist() == [0, 2, 4]


def run_as_job(name, flags, source):
    """Runs a program in which sample() runs a sample."""
    start = """
        import contextlib, os, sys, numpy as np, sennit
        def sample():
            exec(sys.argv[1], globals())
        """
    return outcome(launch(*flags.split(), *python(start + source, dict(find_samples())[name])))


@pytest.mark.parametrize(
    ("section", "shown", "expected"),
    [
        ("Messages of unknown size", "sender, len(numbers)", ["0 1 1000", "1 0 0"]),
        ("Sharing memory", "ticket in (0, 1), pixels[-1] if group.rank else len(frame)", ["0 True 0", "1 True 7"]),
    ],
)
def test_two_ranks(section, shown, expected):
    source = f"""
        with sennit.join() as group:
            sample()
            print(group.rank, {shown})
        """
    assert sorted(run_as_job(f"python.md: {section}", "-n 2", source)[1].splitlines()) == expected


def test_healing(transport):
    source = """
        def work(group, state):
            if (state[0], group.world_ranks[group.rank]) in ((3, 0), (3, 3), (6, 2)):
                os.kill(os.getpid(), 9)
            group.allreduce(ranks := np.ones(1, int))
            return state + [1, ranks[0]]
        state, steps = np.zeros(2, int), 10
        sample()
        print(*state, *group.world_ranks)
        """
    status, out, err = run_as_job("python.md: Healing", "-n 3 --respawn 3", source)
    assert (status, out, err.count("\n")) == (0, "10 30 1 4 5\n" * 3, 3), err


@pytest.mark.parametrize("victims", [(), (2,), (1, 3), (1, 2, 3)])
def test_a_manager(victims):
    source = f"""
        TASK, RESULT, todo = 1, 2, [b"a", b"b", b"c", b"d", b"e"]
        with sennit.join() as group:
            if group.rank == 0:
                sample()
                print(*(results[task].decode() for task in sorted(results)))
            with contextlib.suppress(sennit.PeerClosedError):
                while group.rank:
                    group.recv(0, TASK, task := bytearray(1))
                    if group.rank in {victims}:
                        os.kill(os.getpid(), 9)
                    group.send(0, RESULT, task.upper())
        """
    _, out, err = run_as_job("python.md: A manager", "-n 4 --keep-going", source)
    if len(victims) == 3:
        assert "no other rank is left" in err
    else:
        assert (out, err.count("\n")) == ("A B C D E\n", len(victims)), err


def test_events():
    source = """
        with sennit.join() as group:
            if group.rank == 1:
                os.kill(os.getpid(), 9)
            sample()
        """
    assert run_as_job("python.md: Events", "-n 2 --keep-going", source)[1] == "lost 1\n"


def test_dask():
    small = functools.partial(LocalCluster, n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    after, _ = start("dask.md: Running Dask", LocalCluster=small)
    with after["cluster"] as cluster, Client(cluster) as client:
        assert cluster.scheduler_address.startswith("sennit://")
        assert client.submit(abs, -3).result(PATIENCE) == 3
