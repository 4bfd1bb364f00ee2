"""Measures sennit:// beside tcp:// on this host, in alternating rounds, and prints the medians.

python bench/dask/compare.py [comm] [sizes] [arrays] [shuffle] [tasks] [idle] [--rounds N]

With SENNIT_TRANSPORTS=tcp, Sennit too goes over loopback.
"""

import argparse
import asyncio
import functools
import logging
import multiprocessing
import statistics
import time
from collections.abc import Awaitable, Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster, wait
from distributed.comm import Comm, CommClosedError, connect, listen
from distributed.protocol import to_serialize

SCHEMES = ("tcp", "sennit")
MIB = 1 << 20
SECONDS_EACH = 0.7
IDLE_SECONDS = 10

Figures = dict[str, float]


async def answer(comm: Comm) -> None:
    """Answers each message that asks for it, with the last element of its array, if it has one."""
    try:
        while True:
            message = await comm.read()
            if message["reply"]:
                await comm.write({"last": int(message["data"][-1]) if "data" in message else None})
            del message
    except CommClosedError:
        await comm.close()


def serve(scheme: str, parent: Connection) -> None:
    async def run() -> None:
        async with listen(f"{scheme}://127.0.0.1:0", answer) as listener:
            parent.send(listener.contact_address)
            await asyncio.to_thread(parent.recv)

    asyncio.run(run())


async def seconds_each(comm: Comm, size: int, burst: int = 1) -> float:
    """Gives the time for each message, when every burst of them is answered before the next."""
    message: dict[str, Any] = {"op": "put", "reply": True}
    if size:
        message["data"] = to_serialize(np.random.default_rng(0).integers(1, 256, size, dtype="u1"))
    expected = {"last": int(message["data"].data[-1]) if size else None}

    async def repeat(seconds: float) -> float:
        count, began = 0, time.perf_counter()
        while (took := time.perf_counter() - began) < seconds:
            for _ in range(burst - 1):
                await comm.write(message | {"reply": False})
            await comm.write(message)
            if await comm.read() != expected:
                raise RuntimeError("the answer is wrong")
            count += burst
        return took / count

    await repeat(SECONDS_EACH / 4)
    return await repeat(SECONDS_EACH)


async def headline(connected: Comm) -> Figures:
    return {
        "small round trip, ms": 1e3 * await seconds_each(connected, 0),
        "1 MiB, each answered, ms": 1e3 * await seconds_each(connected, MIB),
        "1 MiB, 32 in a row, ms": 1e3 * await seconds_each(connected, MIB, 32),
        "64 MiB, each answered, ms": 1e3 * await seconds_each(connected, 64 * MIB),
    }


async def sweep(connected: Comm) -> Figures:
    sizes = [1 << shift for shift in range(10, 27, 2)]
    return {f"{size >> 10} KiB, each answered, ms": 1e3 * await seconds_each(connected, size) for size in sizes}


def between_two(work: Callable[[Comm], Awaitable[Figures]], scheme: str) -> Figures:
    """Times messages between two processes."""

    async def measure(address: str) -> Figures:
        connected = await connect(address)
        figures = await work(connected)
        await connected.close()
        return figures

    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    server = context.Process(target=serve, args=(scheme, theirs), daemon=True)
    server.start()
    theirs.close()
    figures = asyncio.run(measure(ours.recv()))
    ours.send(None)
    server.join()
    return figures


def cluster(scheme: str) -> LocalCluster:
    return LocalCluster(
        protocol=scheme,
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        silence_logs=logging.ERROR,
    )


def partition(seed: int) -> pd.DataFrame:
    random, rows = np.random.default_rng(seed), 500_000
    return pd.DataFrame({"key": random.integers(0, 1 << 30, rows)} | {name: random.random(rows) for name in "abc"})


def shuffle(scheme: str) -> Figures:
    """Times Dask's default shuffle on two workers, the second time that it runs."""
    with cluster(scheme) as running, Client(running):
        frame = dd.from_map(partition, range(16)).persist()
        wait(frame)
        for partitions in (15, 16):
            began = time.perf_counter()
            shuffled = frame.shuffle("key", npartitions=partitions).persist()
            wait(shuffled)
            took = time.perf_counter() - began
        if len(shuffled) != len(frame):
            raise RuntimeError("rows are missing")
    return {"shuffle of 256 MB, s": took}


def timed(client: Client, job: Callable[[], Any]) -> float:
    """Gives the median of three runs, after one to warm up. Each starts once the last one's tasks are forgotten."""

    def count_tasks() -> int:
        return int(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))

    times, before = [], count_tasks()
    for _ in range(4):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
        while count_tasks() > before:
            time.sleep(0.05)
    return statistics.median(times[1:])


def arrays(scheme: str) -> Figures:
    """Times jobs on an array of 2 GiB that two workers hold, with Dask's default settings."""
    with cluster(scheme) as running, Client(running) as client:
        side, random = 16384, da.random.default_rng(0)
        rows = random.random((side, side), chunks=(side // 16, side)).persist()
        wait(rows)
        columns, transposed = rows.rechunk((side, side // 16)), rows.T.rechunk(rows.chunks)
        return {
            "rechunk of 2 GiB, s": timed(client, lambda: wait(columns.persist())),
            "transpose of 2 GiB, s": timed(client, lambda: wait(transposed.persist())),
        }


def tasks(scheme: str) -> Figures:
    """Times tasks that do next to nothing, so that the scheduler's messages are the work."""
    with cluster(scheme) as running, Client(running) as client:
        return {
            "2,000 tasks together, s": timed(client, lambda: client.gather(client.map(abs, range(2000), pure=False))),
            "100 tasks in turn, s": timed(
                client, lambda: [client.submit(abs, i, pure=False).result() for i in range(100)]
            ),
        }


def cpu_seconds() -> float:
    """Adds up every thread of this process and its children. It needs Linux."""
    pids = [process.pid for process in [psutil.Process(), *psutil.Process().children(recursive=True)]]
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def idle(scheme: str) -> Figures:
    """Measures a client, a scheduler, two nannies and two workers that have all talked."""
    with cluster(scheme) as running, Client(running) as client:
        data = client.scatter(np.ones(MIB), broadcast=True)
        client.submit(len, data).result()
        time.sleep(1)
        before, began = cpu_seconds(), time.perf_counter()
        time.sleep(IDLE_SECONDS)
        return {"idle cluster, % of a core": 100 * (cpu_seconds() - before) / (time.perf_counter() - began)}


SUITES: dict[str, Callable[[str], Figures]] = {
    "comm": functools.partial(between_two, headline),
    "sizes": functools.partial(between_two, sweep),
    "arrays": arrays,
    "shuffle": shuffle,
    "tasks": tasks,
    "idle": idle,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.rounds < 1 or not set(args.suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}, and there is at least one round")
    print(f"{'':32}{'tcp:// (range)':>24}{'sennit:// (range)':>24}{'tcp/sennit':>12}")
    for suite in args.suites or SUITES:
        rounds: dict[str, list[Figures]] = {scheme: [] for scheme in SCHEMES}
        for number in range(args.rounds):
            for scheme in reversed(SCHEMES) if number % 2 else SCHEMES:
                rounds[scheme].append(SUITES[suite](scheme))
        for name in rounds["tcp"][0]:
            tcp, sennit = ([figures[name] for figures in rounds[scheme]] for scheme in SCHEMES)
            cells = [f"{statistics.median(each):.3g} ({min(each):.3g}-{max(each):.3g})" for each in (tcp, sennit)]
            ratio = statistics.median(tcp) / statistics.median(sennit)
            print(f"{name:32}{cells[0]:>24}{cells[1]:>24}{ratio:>12.2f}", flush=True)


if __name__ == "__main__":
    main()
