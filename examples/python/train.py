"""Fits a linear model by data-parallel gradient descent, and carries on when a rank dies.

sennit run -n 4 --keep-going python train.py --kill 0
"""

import argparse
import os
import signal

import numpy as np

import sennit

FEATURES, SAMPLES, STEPS, LEARNING_RATE = 16, 4096, 100, 0.1

parser = argparse.ArgumentParser()
parser.add_argument("--kill", type=int, metavar="RANK", help="a rank that kills itself halfway")
victim = parser.parse_args().kill

random = np.random.default_rng(0)
x = random.normal(size=(SAMPLES, FEATURES))
y = x @ random.normal(size=FEATURES) + random.normal(scale=0.1, size=SAMPLES)

with sennit.join() as group:
    weights, step = np.zeros(FEATURES), 0
    while step < STEPS:
        if step == STEPS // 2 and group.world_ranks[group.rank] == victim:
            os.kill(os.getpid(), signal.SIGKILL)
        ours = slice(group.rank, None, group.size)
        gradient = x[ours].T @ (x[ours] @ weights - y[ours]) / SAMPLES
        try:
            group.allreduce(gradient)
            summed = True
        except sennit.RevokedError:
            summed = False
        if group.agree(summed):  # the sum may have failed on some ranks only
            weights, step = weights - LEARNING_RATE * gradient, step + 1
        else:
            group = group.shrink()
    if group.rank == 0:
        print(f"loss {np.mean((x @ weights - y) ** 2):.6f} on {group.size} ranks")
