"""Measures package sennit beside mpi4py and asyncio's TCP streams on this host, in alternating rounds.

python bench/python/compare.py [--rounds N]

It needs NumPy, and mpi4py with its mpiexec. The sennit command must be on PATH too.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

import sennit

SECONDS_EACH = 0.3
LOOPBACK = "127.0.0.1"

Figures = dict[str, float]


def time_job(rank: int, send: Any, recv: Any, allreduce: Any) -> Figures:
    """Gives microseconds for each step. Each library has loops of its own, so no wrapper is timed."""
    figures = {}
    small, large = np.zeros(1), np.zeros(1 << 19)

    def round_trips(count: int) -> None:
        if rank == 0:
            send(small, count)
        else:
            recv(small, count)

    works: list[tuple[str, Callable[[int], None], int]] = [
        ("blocking round trip, 8 B", round_trips, 50_000),
        ("allreduce, 8 B", lambda count: allreduce(small, count), 100_000),
        ("allreduce, 4 MiB", lambda count: allreduce(large, count), 600),
    ]
    for name, work, count in works:
        work(count // 10)
        began = time.perf_counter()
        work(count)
        figures[name] = 1e6 * (time.perf_counter() - began) / count
    return figures if rank == 0 else {}


def sennit_rank() -> Figures:
    def ask(array: Any, count: int) -> None:
        for _ in range(count):
            group.send(1, 0, array)
            group.recv(1, 0, array)

    def answer(array: Any, count: int) -> None:
        for _ in range(count):
            group.recv(0, 0, array)
            group.send(0, 0, array)

    def allreduce(array: Any, count: int) -> None:
        for _ in range(count):
            group.allreduce(array)

    with sennit.join(listen=f"{LOOPBACK}:0") as group:
        return time_job(group.rank, ask, answer, allreduce)


def mpi_rank() -> Figures:
    from mpi4py import MPI

    def ask(array: Any, count: int) -> None:
        for _ in range(count):
            world.Send(array, 1, 0)
            world.Recv(array, 1, 0)

    def answer(array: Any, count: int) -> None:
        for _ in range(count):
            world.Recv(array, 0, 0)
            world.Send(array, 0, 0)

    def allreduce(array: Any, count: int) -> None:
        for _ in range(count):
            world.Allreduce(in_place, array)

    world, in_place = MPI.COMM_WORLD, MPI.IN_PLACE
    if "MPICH" not in MPI.Get_library_version():
        raise RuntimeError("mpi4py is not on MPICH")
    return time_job(world.rank, ask, answer, allreduce)


async def time_trips(trip: Callable[[], Awaitable[object]]) -> float:
    for seconds in SECONDS_EACH / 4, SECONDS_EACH:
        count, began = 0, time.perf_counter()
        while (took := time.perf_counter() - began) < seconds:
            await trip()
            count += 1
    return 1e6 * took / count


async def serve() -> None:
    """Echoes 8 bytes in each of the three ways, until its input ends."""

    async def echo_socket(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(8):
            writer.write(data)
            await writer.drain()
        writer.close()

    async def echo_messages(node: sennit.Node) -> None:
        peer, data = await node.accept(), bytearray(8)
        while True:
            await peer.recv(0, data)
            await peer.send(0, data)

    async def echo_stream(listener: sennit.Listener) -> None:
        stream = await listener.accept()
        async for parts in stream:
            await stream.write(*parts)

    async with sennit.Node(f"{LOOPBACK}:0") as node, await asyncio.start_server(echo_socket, LOOPBACK) as server:
        echoes = asyncio.gather(echo_messages(node), echo_stream(node.listen_streams("echo")), return_exceptions=True)
        print(node.address, server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
    await echoes


async def ask_server(address: str, port: str) -> tuple[Figures, Figures]:
    async def by_socket() -> None:
        writer.write(data)
        await writer.drain()
        await reader.readexactly(8)

    async def by_message() -> None:
        await peer.send(0, data)
        await peer.recv(0, data)

    async def by_stream() -> None:
        await stream.write(data)
        await stream.read()

    data = bytearray(8)
    reader, writer = await asyncio.open_connection(LOOPBACK, int(port))
    async with sennit.Node() as node:
        peer = await node.dial(address)
        stream = await peer.open_stream("echo")
        ours = {"asyncio round trip, messages": await time_trips(by_message)}
        theirs = await time_trips(by_socket)
        ours["asyncio round trip, stream"] = await time_trips(by_stream)
    writer.close()
    return ours, dict.fromkeys(ours, theirs)


def one_round() -> tuple[Figures, Figures]:
    own = [sys.executable, __file__, "--role"]
    with subprocess.Popen([*own, "server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        ours, theirs = asyncio.run(ask_server(*server.stdout.readline().split()))
    ours |= json.loads(subprocess.check_output(["sennit", "run", "-n", "2", *own, "sennit"]))
    theirs |= json.loads(subprocess.check_output(["mpiexec", "-n", "2", *own, "mpi"]))
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--role", choices=["server", "sennit", "mpi"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("there is at least one round")
    if args.role == "server":
        return asyncio.run(serve())
    if args.role:
        figures = sennit_rank() if args.role == "sennit" else mpi_rank()
        return print(json.dumps(figures)) if figures else None
    rounds = [one_round() for _ in range(args.rounds)]
    print(f"{'':32}{'Sennit, us':>12}{'peer, us':>12}{'ratio (range)':>22}")
    for name in rounds[0][0]:
        ours, theirs = (statistics.median(each[side][name] for each in rounds) for side in (0, 1))
        ratios = [each[0][name] / each[1][name] for each in rounds]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        print(f"{name:32}{ours:>12.3g}{theirs:>12.3g}{ratio:>22}")


if __name__ == "__main__":
    main()
