"""Prints the median times of an allreduce, of other operations and of a training step, on Sennit and on Gloo.

sennit run -n 2 python bench/torch/compare.py
"""

import argparse
import functools
import statistics
import time
import warnings
from collections.abc import Callable

import torch
import torch.distributed as dist

import sennit.torch  # noqa: F401 - which registers the backend

Call = Callable[[], object]

parser = argparse.ArgumentParser()
parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
parser.add_argument("--rounds", type=int, default=20)
parser.add_argument("--warm-up", type=int, default=10, help="rounds that are not counted")
parser.add_argument("--calls", type=int, default=1, help="how many calls make a round, one straight after another")
parser.add_argument("--only", choices=["allreduce", "others", "training"])
args = parser.parse_args()


def compare(what: str, prepare: Callable[..., Call], *given: object) -> None:
    """Times Sennit's call and Gloo's in turns. Each time is that of the slowest rank."""
    calls = [prepare(group, *given) for group in groups]
    times = torch.zeros(2, args.warm_up + args.rounds, dtype=torch.float64)
    for turn in range(times.shape[1]):
        for i, call in enumerate(calls):
            dist.barrier()
            start = time.perf_counter()
            for _ in range(args.calls):
                call()
            if args.device == "cuda":
                torch.cuda.synchronize()
            times[i, turn] = (time.perf_counter() - start) / args.calls
    dist.all_reduce(times, dist.ReduceOp.MAX)
    ours, gloo = (1e3 * statistics.median(row[args.warm_up :]) for row in times.tolist())
    if dist.get_rank() == 0:
        print(f"{what:<36}{ours:>12.3f}{gloo:>12.3f}{ours / gloo:>8.2f}", flush=True)


def zeros(size: int) -> torch.Tensor:
    return torch.zeros(size // 4, device=args.device)


def allreduce(group: dist.ProcessGroup, size: int) -> Call:
    return functools.partial(dist.all_reduce, zeros(size), group=group)


def started_allreduce(group: dist.ProcessGroup, size: int) -> Call:
    data = zeros(size)
    return lambda: dist.all_reduce(data, group=group, async_op=True).wait()


def allgather(group: dist.ProcessGroup, size: int) -> Call:
    return functools.partial(dist.all_gather_into_tensor, zeros(size * dist.get_world_size()), zeros(size), group)


def reduce_scatter(group: dist.ProcessGroup, size: int) -> Call:
    return functools.partial(dist.reduce_scatter_tensor, zeros(size), zeros(size * dist.get_world_size()), group=group)


def round_trip(group: dist.ProcessGroup, size: int) -> Call:
    """Is between ranks 0 and 1, in host memory, since Gloo sends no other."""
    data, rank = torch.zeros(size // 4), dist.get_rank()
    steps = {0: (dist.send, dist.recv), 1: (dist.recv, dist.send)}.get(rank, ())
    return lambda: [step(data, 1 - rank, group) for step in steps]


def trainer(group: dist.ProcessGroup) -> Call:
    layers = [layer for _ in range(6) for layer in (torch.nn.Linear(2048, 2048), torch.nn.ReLU())]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).to(args.device), process_group=group)
    optimizer, x = torch.optim.SGD(model.parameters(), lr=0.01), torch.randn(64, 2048, device=args.device)

    def step() -> None:
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    return step


dist.init_process_group("sennit")
if args.device == "cuda":
    torch.cuda.set_device(dist.get_rank() % torch.cuda.device_count())
groups = dist.group.WORLD, dist.new_group(backend="gloo")
if dist.get_rank() == 0:
    print(f"{f'{dist.get_world_size()} ranks on {args.device}':<36}{'Sennit, ms':>12}{'Gloo, ms':>12}{'ratio':>8}")
if args.only in (None, "allreduce"):
    for size in 4, 1 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20:
        compare(f"allreduce of {size} B", allreduce, size)
if args.only in (None, "others"):
    warnings.simplefilter("ignore", FutureWarning)  # the names that every release has are deprecated in the newest
    for prepare in started_allreduce, allgather, reduce_scatter, round_trip:
        for size in 4, 4 << 20:
            compare(f"{prepare.__name__.replace('_', ' ')} of {size} B", prepare, size)
if args.only in (None, "training"):
    compare("DDP step, 25M parameters", trainer)
dist.destroy_process_group()
