"""Fits a linear model by data-parallel gradient descent, and heals when a rank dies.

sennit run -n 4 --respawn 10 python train.py --kill 0
"""

import argparse
import contextlib
import os
import signal

import numpy as np

import sennit

FEATURES, SAMPLES, STEPS, LEARNING_RATE = 16, 4096, 100, 0.1

parser = argparse.ArgumentParser()
parser.add_argument("--kill", type=int, metavar="RANK", help="a rank that kills itself halfway")
parser.add_argument("--wait", type=float, default=5, metavar="SECONDS", help="how long to wait for replacements")
args = parser.parse_args()

random = np.random.default_rng(0)
x = random.normal(size=(SAMPLES, FEATURES))
y = x @ random.normal(size=FEATURES) + random.normal(scale=0.1, size=SAMPLES)

with sennit.join() as group:  # a replacement waits here for the others' grow
    weights, step = np.zeros(FEATURES), np.zeros(1, int)
    size, finished = group.size, False
    while step < STEPS:
        if step == STEPS // 2 and group.world_ranks[group.rank] == args.kill:
            os.kill(os.getpid(), signal.SIGKILL)
        new_weights, new_step = weights.copy(), step.copy()
        try:
            if not finished:
                with contextlib.suppress(sennit.NotGrownError):
                    group = group.grow(size, timeout=args.wait)
                group.broadcast(new_weights)  # from rank 0, which is the oldest member
                group.broadcast(new_step)
            ours = slice(group.rank, None, group.size)
            gradient = x[ours].T @ (x[ours] @ new_weights - y[ours]) / SAMPLES
            group.allreduce(gradient)
            summed = True
        except (sennit.RevokedError, TimeoutError):
            summed = False
        if finished := group.agree(summed):  # the sum may have failed on some ranks only
            weights, step = new_weights - LEARNING_RATE * gradient, new_step + 1
        else:
            group = group.shrink()
    if group.rank == 0:
        print(f"loss {np.mean((x @ weights - y) ** 2):.6f} on {group.size} ranks")
