"""Prints the median time that an array takes between two actors on one host, through Sennit and through Ray's own ways.

bench/ray/isolated python bench/ray/compare.py
"""

import argparse
import contextlib
import fcntl
import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import ray
import torch
from ray.experimental.collective import create_collective_group

import sennit.ray

parser = argparse.ArgumentParser()
parser.add_argument("--sizes", type=int, nargs="+", default=[1 << 10, 1 << 20, 16 << 20], help="in bytes")
parser.add_argument("--rounds", type=int, default=10, help="in each, every way has a turn")
parser.add_argument("--repeats", type=int, default=10, help="transfers in a turn")
args = parser.parse_args()


def timed(call: Callable[[], object], transfers: int) -> float:
    """Gives the median time of a transfer in a turn, if each call makes that many."""
    times = []
    for _ in range(args.repeats):
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) / transfers)
    return statistics.median(times)


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@ray.remote(enable_tensor_transport=True)
class Side:
    def prepare(self, size: int) -> None:
        self.array = np.random.default_rng().integers(0, 256, size, np.uint8)

    def by_group(self) -> float:
        """Is run by both. Each message gets a new array, as it does from the object store."""
        group = sennit.ray.get_group()

        def round_trip() -> None:
            got = np.empty_like(self.array)
            if group.rank == 0:
                group.send(1, 0, self.array)
            group.recv(1 - group.rank, 0, got)
            if group.rank == 1:
                group.send(0, 0, got)

        group.barrier()
        return timed(round_trip, 2)

    def by_calls(self, other: Any) -> float:
        return timed(lambda: ray.get(other.echo.remote(self.array)), 2)

    def by_put(self) -> float:
        """Times the store by itself, with no task to tell another actor of the object."""
        return timed(lambda: ray.get(ray.put(self.array)), 1)

    def echo(self, array: Any) -> Any:
        return array

    def produce(self, gate: str) -> torch.Tensor:
        with locked(gate):
            return torch.from_numpy(self.array)

    def consume(self, tensor: torch.Tensor) -> int:
        return len(tensor)


def by_driver(transport: str | None) -> float:
    produce = first.produce.options(tensor_transport=transport)

    def transfer() -> None:
        with locked(gate.name):  # Ray 2.54 loses the tensors of a task that ends before its call has returned
            tensor = produce.remote(gate.name)
        ray.get(second.consume.remote(tensor))

    with tempfile.NamedTemporaryFile() as gate:
        return timed(transfer, 1)


def compare(title: str, ways: dict[str, Callable[[], float]]) -> None:
    print(f"\n{title}, in µs, with Sennit's share of each\n{'bytes':>10}" + "".join(f"{way:>24}" for way in ways))
    for size in args.sizes:
        ray.get([side.prepare.remote(size) for side in (first, second)])
        rounds = [[turn() for turn in ways.values()] for _ in range(1 + args.rounds)][1:]
        ours, *others = (1e6 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{size:>10}{ours:>24.1f}" + "".join(f"{each:>16.1f} ({ours / each:.3f})" for each in others), flush=True)


os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
ray.init(num_cpus=2, include_dashboard=False, object_store_memory=1 << 30, logging_level="error", log_to_driver=False)
first, second = Side.remote(), Side.remote()
sennit.ray.create_group([first, second])
create_collective_group([first, second], "gloo")
compare(
    "An array, as half of a round trip",
    {
        "Sennit's group": lambda: ray.get([side.by_group.remote() for side in (first, second)])[0],
        "a call and its result": lambda: ray.get(first.by_calls.remote(second)),
        "put and get, alone": lambda: ray.get(first.by_put.remote()),
    },
)
compare(
    "A tensor that the driver passes from one task to the next",
    {name or "no transport": functools.partial(by_driver, name) for name in ("sennit", "gloo", None)},
)
