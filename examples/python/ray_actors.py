"""Ray's actors fit a line together. Each has a share of the data, and they average their gradients through Sennit.

python examples/python/ray_actors.py
"""

import numpy as np
import ray

import sennit.ray


@ray.remote
class Trainer:
    def fit(self, steps: int) -> list[float]:
        group = sennit.ray.get_group()
        x = np.random.default_rng(group.rank).normal(size=1000)
        y = 3 * x + 2
        line = np.zeros(2)
        for _ in range(steps):
            error = line[0] * x + line[1] - y
            gradient = np.array([(error * x).mean(), error.mean()])
            group.allreduce(gradient, "avg")
            line -= 0.5 * gradient
        return line.tolist()


trainers = [Trainer.remote() for _ in range(2)]
sennit.ray.create_group(trainers)
for slope, offset in ray.get([trainer.fit.remote(50) for trainer in trainers]):
    print(f"y = {slope:.3f} x + {offset:.3f}")
sennit.ray.destroy_group(trainers)
