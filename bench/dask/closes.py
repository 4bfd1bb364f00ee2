"""Starts and closes clusters, and counts what they print. It fails if any of that is not Dask's own.

python bench/dask/closes.py [--count N] [--jobs N] [--scheme tcp]

A cluster is a client, a scheduler and two workers. Each is a process, which exits when it has closed. The
closes take the six orders in turn.
"""

import argparse
import asyncio
import collections
import gc
import importlib
import itertools
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import dask.config
from distributed import Client, Scheduler, Worker
from distributed.versions import get_versions

ORDERS = list(itertools.permutations(["client", "workers", "scheduler"]))
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}

# What Dask logs whatever the scheme, as docs/reference/dask.md lists it.
DASKS_OWN = {
    "the client was reconnecting": r"distributed\.client - ERROR - \n.* in _reconnect\n.*CancelledError\n",
    "the client stopped reconnecting": r"distributed\.client - ERROR - Failed to reconnect to scheduler after [^\n]*\n",
    "a batch was left": r"distributed\.batched - INFO - Batched Comm Closed .*",
    "a heartbeat failed": r"distributed\.worker - ERROR - Failed to communicate with scheduler during heartbeat.*",
    "data was lost": r"distributed\.scheduler - WARNING - Removing worker [^\n]* caused the cluster to lose[^\n]*\n",
    "a heartbeat was late": r"distributed\.scheduler - WARNING - Received heartbeat from unregistered worker[^\n]*\n",
    "a worker was unknown": r"distributed\.worker - WARNING - Scheduler was unaware of this worker[^\n]*\n",
    "progress": r"distributed\.[\w.]+ - INFO - [^\n]*\n",
}
# These are never excused, even at the end of a record above, where a line that has no header of its own would be.
NEVER = r"(?i)connection reset|PeerLostError|peer \w+ lost|never retrieved|never awaited|was destroyed|ignored in"


async def play(role: str, address: str, parent: Connection) -> None:
    """Tells the parent when it is ready, and closes when the parent answers."""
    if role == "scheduler":
        async with Scheduler(protocol=address, port=0, **LOCAL) as scheduler:
            parent.send(scheduler.address)
            await asyncio.to_thread(parent.recv)
    elif role == "workers":
        async with Worker(address, nthreads=1, **LOCAL) as worker:
            parent.send(worker.address)
            await asyncio.to_thread(parent.recv)
    else:
        async with Client(address, asynchronous=True) as client:
            first, second = (await client.scheduler.identity())["workers"]
            data = client.submit(bytes, 1 << 20, workers=[first])
            length = client.submit(len, data, workers=[second])  # kept, or its release would cross the close
            parent.send(await length)
            await asyncio.to_thread(parent.recv)


def fork(work: Callable[[], None]) -> int:
    """Spares the imports. The child exits as any program does, since that is when Python reports what was left."""
    if pid := os.fork():
        return pid
    work()
    sys.exit()


def start(role: str, address: str, log: Path) -> tuple[int, Connection]:
    ours, theirs = Pipe()

    def work() -> None:
        ours.close()
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
        asyncio.run(play(role, address, theirs))

    pid = fork(work)
    theirs.close()
    return pid, ours


def close_once(scheme: str, order: Sequence[str], log: Path) -> None:
    parts = {"scheduler": [start("scheduler", scheme, log)]}
    address = parts["scheduler"][0][1].recv()
    parts["workers"] = [start("workers", address, log) for _ in range(2)]
    assert all(pipe.recv().startswith(scheme) for _, pipe in parts["workers"])
    parts["client"] = [start("client", address, log)]
    assert parts["client"][0][1].recv() == 1 << 20
    for role in order:
        for _, pipe in parts[role]:
            pipe.send(None)
        for pid, _ in parts[role]:
            assert os.waitpid(pid, 0)[1] == 0, f"{log}: the {role} failed"


def close_many(scheme: str, numbers: range, logs: Path) -> None:
    for number in numbers:
        order = ORDERS[number % len(ORDERS)]
        close_once(scheme, order, logs / f"{number}-{'-'.join(order)}")


def kind_of(record: str) -> str | None:
    if re.search(NEVER, record):
        return None
    return next((kind for kind, pattern in DASKS_OWN.items() if re.fullmatch(pattern, record, re.DOTALL)), None)


def report(logs: Path) -> int:
    """Prints each record that is not Dask's own, and gives the number of closes that had one."""
    closes: collections.Counter[str | None] = collections.Counter()
    files = sorted(logs.iterdir())
    for log in files:
        records = filter(None, re.split(r"(?m)^\d{4}-\d\d-\d\d [\d:,]+ - ", log.read_text()))
        kinds = {record: kind_of(record) for record in records}
        closes.update(set(kinds.values()))
        print(*(f"{log.name}: {record}" for record, kind in kinds.items() if kind is None), sep="", end="")
    for kind in DASKS_OWN:
        print(f"{closes[kind]:5} with Dask's own record: {kind}")
    print(f"{closes[None]:5} of {len(files)} closes printed anything else")
    return closes[None]


def prepare() -> None:
    """Does once what each child would do for itself. This process never loads Sennit, which does not survive a fork."""
    for unused in "numpy", "pandas", "pyarrow", "bokeh":  # Dask would load them, and each fork would take longer
        sys.modules.setdefault(unused, None)
    logging.getLogger("distributed").setLevel(logging.WARNING)
    get_versions()
    for role in "scheduler", "worker":
        for module in dask.config.get(f"distributed.{role}.http.routes"):
            importlib.import_module(module)
    logging.getLogger("distributed").setLevel(logging.INFO)
    gc.freeze()  # or each child would copy and search all that was imported, which is most of its work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=300, help="how many clusters to close")
    parser.add_argument("--jobs", type=int, default=2 * len(os.sched_getaffinity(0)), help="how many at a time")
    parser.add_argument("--scheme", choices=["sennit", "tcp"], default="sennit")
    options = parser.parse_args()
    if min(options.count, options.jobs) < 1:
        parser.error("--count and --jobs must be at least 1")
    prepare()
    logs = Path(tempfile.mkdtemp(prefix="closes-"))
    shares = [range(job, options.count, options.jobs) for job in range(options.jobs)]
    pids = [fork(partial(close_many, options.scheme, share, logs)) for share in shares]
    statuses = [os.waitpid(pid, 0)[1] for pid in pids]
    if report(logs) or any(statuses):
        sys.exit(f"The logs are in {logs}.")
    shutil.rmtree(logs)


if __name__ == "__main__":
    main()
