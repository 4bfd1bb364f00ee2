"""Trains with DistributedDataParallel, goes on with fewer ranks when one dies, and takes in its replacement.

sennit run -n 3 --respawn 10 python elastic_torch.py --kill 0
"""

import argparse
import os
import signal

import torch
import torch.distributed as dist

import sennit.torch

STEPS, EPOCH, BATCH = 60, 20, 96

parser = argparse.ArgumentParser()
parser.add_argument("--kill", metavar="RANK", help="a rank that kills itself in the second epoch")
parser.add_argument("--wait", type=float, default=30, metavar="SECONDS", help="how long to wait for replacements")
args = parser.parse_args()

torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(network.parameters(), lr=0.02, momentum=0.9)

dist.init_process_group("sennit")  # a replacement waits here for the others' grow
model, step, wanted = None, 0, dist.get_world_size()
while step < STEPS:
    rank, size = dist.get_rank(), dist.get_world_size()
    try:
        if model is None:  # the group is new, and its rank 0 is the oldest member
            dist.broadcast_object_list(state := [step, wanted, optimizer.state_dict()], src=0)
            step, wanted = state[:2]
            optimizer.load_state_dict(state[2])
            model = torch.nn.parallel.DistributedDataParallel(network)  # which broadcasts the parameters
            if rank == 0:
                print(f"step {step}: {size} ranks", flush=True)
        if step == STEPS // 2 and args.kill and os.environ.get("SENNIT_RANK") == args.kill:
            os.kill(os.getpid(), signal.SIGKILL)
        # A step has the same batch and the same gradient on any number of ranks.
        x = torch.randn(BATCH, 16, generator=torch.Generator().manual_seed(step))[rank::size]
        optimizer.zero_grad()
        ((model(x) - x.sum(1, keepdim=True) / 4).square().sum() * size / BATCH).backward()
        done = True
    except RuntimeError as error:
        if "sennit: " not in str(error):  # DistributedDataParallel keeps the text of a failure, but not its class
            raise
        done = False
    if not sennit.torch.agree(done):  # the step may have failed on some ranks only
        sennit.torch.shrink()
        model = None
        continue
    optimizer.step()
    step += 1
    if step % EPOCH == 0 and step < STEPS and size < wanted and sennit.torch.grow(wanted, timeout=args.wait):
        model = None

if dist.get_rank() == 0:
    x = torch.randn(1024, 16, generator=torch.Generator().manual_seed(STEPS))
    print(f"step {step}: loss {(network(x) - x.sum(1, keepdim=True) / 4).square().mean().item():.6f}")
dist.destroy_process_group()
