"""Trains a small network with PyTorch's DistributedDataParallel, on GPUs if there are any.

sennit run -n 2 python ddp.py
torchrun --nproc-per-node 2 ddp.py
"""

import argparse

import torch
import torch.distributed as dist

import sennit.torch  # noqa: F401 - which registers the backend

parser = argparse.ArgumentParser()
parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
device = parser.parse_args().device

dist.init_process_group("sennit")
rank = dist.get_rank()
if device == "cuda":
    torch.cuda.set_device(rank % torch.cuda.device_count())

torch.manual_seed(rank)
network = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
model = torch.nn.parallel.DistributedDataParallel(network.to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.02)

for step in range(101):
    x = torch.randn(64, 16, device=device)
    loss = torch.nn.functional.mse_loss(model(x), x.sum(dim=1, keepdim=True) / 4)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 0:
        mean = loss.detach()
        dist.all_reduce(mean, dist.ReduceOp.AVG)
        if rank == 0:
            print(f"step {step}: loss {mean.item():.4f}")

dist.destroy_process_group()
