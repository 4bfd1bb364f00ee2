"""Runs each Python sample in the docs, as it is written there."""

import ast
import asyncio
import functools
import inspect
import re

import numpy as np
from distributed import Client, LocalCluster
from kit import LOOPBACK, PATIENCE, ROOT

import sennit


def find_samples():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for section in re.split(r"^#+ (?=[A-Z])", page.read_text(), flags=re.MULTILINE):
            for source in re.findall(r"^```python\n(.*?)^```", section, flags=re.MULTILINE | re.DOTALL):
                yield f"{page.name}: {section.splitlines()[0]}", source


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
    assert [name for name, _ in find_samples()] == covered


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


def test_dask():
    small = functools.partial(LocalCluster, n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    after, _ = start("dask.md: Running Dask", LocalCluster=small)
    with after["cluster"] as cluster, Client(cluster) as client:
        assert cluster.scheduler_address.startswith("sennit://")
        assert client.submit(abs, -3).result(PATIENCE) == 3
