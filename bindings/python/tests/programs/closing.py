"""Closes a client, a scheduler and two workers in every order. Each is a process, which then exits.

closing.py SCHEME DIRECTORY leaves what each run wrote to stderr in a file of its own.
"""

import asyncio
import gc
import itertools
import logging
import os
import sys
from multiprocessing import Pipe
from pathlib import Path

import numpy  # noqa: F401 - each child would import these for itself
import pandas  # noqa: F401
from distributed import Client, Scheduler, Worker

scheme, directory = sys.argv[1:]
logging.getLogger("distributed").setLevel(logging.INFO)


async def play(role, address, parent):
    if role == "scheduler":
        async with Scheduler(protocol=scheme, host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
            parent.send(scheduler.address)
            await asyncio.to_thread(parent.recv)
    elif role == "workers":
        async with Worker(address, host="127.0.0.1", nthreads=1, dashboard_address="127.0.0.1:0") as worker:
            parent.send(worker.address)
            await asyncio.to_thread(parent.recv)
    else:
        async with Client(address, asynchronous=True) as client:
            first, second = (await client.scheduler.identity())["workers"]
            data = client.submit(bytes, 1 << 20, workers=[first])
            length = client.submit(len, data, workers=[second])  # kept, or its release would cross the close
            parent.send(await length)
            await asyncio.to_thread(parent.recv)


def start(role, log, address=None):
    """Forks, which spares the imports. This process never uses Sennit itself."""
    ours, theirs = Pipe()
    if pid := os.fork():
        theirs.close()
        return pid, ours
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    asyncio.run(play(role, address, theirs))
    sys.exit()


gc.freeze()  # or each child would copy and search all that was imported, which is most of its work
for order in itertools.permutations(["client", "workers", "scheduler"]):
    log = Path(directory, f"{'-'.join(order)}-{os.getpid()}")
    parts = {"scheduler": [start("scheduler", log)]}
    address = parts["scheduler"][0][1].recv()
    parts["workers"] = [start("workers", log, address) for _ in range(2)]
    assert all(pipe.recv().startswith(scheme) for _, pipe in parts["workers"])
    parts["client"] = [start("client", log, address)]
    assert parts["client"][0][1].recv() == 1 << 20
    for role in order:
        for _, pipe in parts[role]:
            pipe.send(None)
        for pid, _ in parts[role]:
            assert os.waitpid(pid, 0)[1] == 0, f"{log.name}: the {role} failed"
