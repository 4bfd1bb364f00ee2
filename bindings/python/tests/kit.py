import asyncio
import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import sennit
from sennit import _loop

PATIENCE = 120
PROGRAMS = Path(__file__).with_name("programs")
ROOT = Path(__file__).resolve().parents[3]
LOOPBACK = "127.0.0.1:0"


@contextlib.asynccontextmanager
async def pair():
    """Gives the two ends of a connection."""
    async with sennit.Node(LOOPBACK) as a, sennit.Node(LOOPBACK) as b:
        yield await a.dial(b.address), await b.accept()


@contextlib.asynccontextmanager
async def streams(**settings):
    async with pair() as (near, far):
        listener = far.node.listen_streams("test", **settings)
        yield await near.open_stream("test", **settings), await listener.accept()


async def started(coroutine):
    """Gives a task that has run up to its first wait."""
    task = asyncio.ensure_future(coroutine)
    await asyncio.sleep(0)
    return task


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def complete_unseen(all_but=0):
    """Waits for every operation that a task awaits, and lets no task know. Each must then be cancelled."""
    reader = _loop._reader()
    while len(reader.futures.keys() & reader.port.pending.keys()) > all_but:
        select.select([reader.descriptor], [], [])
        reader.port.collect(True)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


def need(*programs):
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"needs {program}")


def launch(*args):
    need("sennit")
    return ["sennit", "run", *map(str, args)]


def find_samples():
    """Gives each Python sample in the docs, after the names of its page and section."""
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for section in re.split(r"^#+ (?=[A-Z])", page.read_text(), flags=re.MULTILINE):
            for source in re.findall(r"^```python\n(.*?)^```", section, flags=re.MULTILINE | re.DOTALL):
                yield f"{page.name}: {section.splitlines()[0]}", source


def python(source, *args):
    return [sys.executable, "-c", textwrap.dedent(source), *map(str, args)]


@contextlib.contextmanager
def running(command, **options):
    """Starts a program, and in the end kills whatever is left of it."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **(pipes | options)) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(command, *, quiet=True, **options):
    """Gives the output of a program that must succeed, and by default must leave stderr empty."""
    with running(command, **options) as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and not (quiet and err), f"status {process.returncode}\n{out}\n{err}"
    return out


def outcome(command):
    """Gives the exit status, the output and the errors of a program that may fail."""
    with running(command) as process:
        out, err = process.communicate(timeout=PATIENCE)
    return process.returncode, out, err


def run_gpu_case(case, library, **options):
    """Runs a case of programs/gpu_cases.py."""
    command = [sys.executable, str(PROGRAMS / "gpu_cases.py"), case, library]
    alone, killed = case.startswith("cluster_"), case.endswith("_killed")
    if not alone:
        command = launch("-n", 2, *(["--keep-going"] if killed else []), *command)
    with running(command, **options) as process:
        try:
            out, err = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            out, err = process.communicate()
    passed = out.count("passed\n") == (1 if alone or killed else 2)
    assert passed and (killed or process.returncode == 0), f"status {process.returncode}\n{out}\n{err}"
