"""Prints the median times of an allreduce and of a DistributedDataParallel step, on Sennit and on Gloo.

sennit run -n 2 python bench/torch/compare.py
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

import sennit.torch  # noqa: F401 - which registers the backend

parser = argparse.ArgumentParser()
parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
parser.add_argument("--rounds", type=int, default=20)
parser.add_argument("--warm-up", type=int, default=10, help="rounds that are not counted")
args = parser.parse_args()


def compare(what: str, calls: list[Callable[[], object]]) -> None:
    """Times Sennit's call and Gloo's in turns. Each time is that of the slowest rank."""
    times = torch.zeros(2, args.warm_up + args.rounds, dtype=torch.float64)
    for turn in range(times.shape[1]):
        for i, call in enumerate(calls):
            dist.barrier()
            start = time.perf_counter()
            call()
            if args.device == "cuda":
                torch.cuda.synchronize()
            times[i, turn] = time.perf_counter() - start
    dist.all_reduce(times, dist.ReduceOp.MAX)
    ours, gloo = (1e3 * statistics.median(row[args.warm_up :]) for row in times.tolist())
    if dist.get_rank() == 0:
        print(f"{what:<28}{ours:>12.3f}{gloo:>12.3f}{ours / gloo:>8.2f}", flush=True)


def trainer(group: dist.ProcessGroup | None) -> Callable[[], None]:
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
groups = None, dist.new_group(backend="gloo")
if dist.get_rank() == 0:
    print(f"{f'{dist.get_world_size()} ranks on {args.device}':<28}{'Sennit, ms':>12}{'Gloo, ms':>12}{'ratio':>8}")
for size in 4, 64 << 10, 1 << 20, 16 << 20, 64 << 20:
    data = torch.zeros(size // 4, device=args.device)
    compare(f"allreduce of {size} B", [functools.partial(dist.all_reduce, data, group=group) for group in groups])
compare("DDP step, 25M parameters", [trainer(group) for group in groups])
dist.destroy_process_group()
