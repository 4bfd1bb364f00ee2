"""A sample sort: each rank ends with a sorted share of the numbers, below that of the next rank.

sennit run -n 4 python examples/python/sort.py
"""

import numpy as np

import sennit

with sennit.join() as group:
    numbers = np.sort(np.random.default_rng(group.rank).random(100_000 * (1 + group.rank)))

    samples = np.empty(group.size**2)
    group.allgather(numbers[:: len(numbers) // group.size][: group.size], samples)
    splitters = np.sort(samples)[group.size :: group.size]

    going = np.diff([0, *np.searchsorted(numbers, splitters), len(numbers)])
    coming = np.empty_like(going)
    group.alltoall(going, coming)
    share = np.empty(coming.sum())
    group.alltoallv(numbers, going, share, coming)
    share.sort()

    sending = group.start_send(0, 1, share)
    if group.rank == 0:  # which need not be told the sizes
        everything = np.concatenate([np.frombuffer(group.take(rank, 1)[0]) for rank in range(group.size)])
        print(len(everything), "numbers,", "sorted" if (np.diff(everything) >= 0).all() else "NOT sorted")
    sending.wait()
