"""A rank that checks every collective against NumPy."""

import os
import subprocess
import sys

import numpy as np

import sennit

REDUCTIONS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
same = np.testing.assert_array_equal

with sennit.join(listen="127.0.0.1:0") as group:
    rank, size = group.rank, group.size
    for dtype in ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "q", "f4", "f8"]:
        everyone = np.random.default_rng(0).integers(-9, 9, (size, size, 5)).astype(dtype)
        for op, function in (REDUCTIONS if dtype[0] == "f" else REDUCTIONS | BITWISE).items():
            expected = function.accumulate(everyone, dtype=dtype)
            total, prefix, at_root = (everyone[rank].copy() for _ in range(3))
            block = np.empty(5, dtype)
            group.allreduce(total, op)
            group.scan(prefix, op)
            at_root.flags.writeable = rank == 1
            group.reduce(at_root, op, root=1)
            group.reduce_scatter(everyone[rank], block, op)
            same(total, expected[-1])
            same(prefix, expected[rank])
            same(at_root, expected[-1] if rank == 1 else everyone[rank])
            same(block, expected[-1, rank])

    for dtype, length in [("f8", 100_000), ("c8", 3), ("?", 3), ("M8[s]", 3), ("f2", 0)]:
        everyone = np.random.default_rng(1).integers(0, 99, (size, size, length)).astype(dtype)
        mine = everyone[rank].copy()
        group.broadcast(mine, root=2)
        same(mine, everyone[2])
        group.alltoall(everyone[rank], mine)
        same(mine, everyone[:, rank])
        group.scatter(everyone if rank == 3 else None, mine, root=3)
        same(mine, everyone[rank])
        gathered = np.zeros_like(everyone)
        group.gather(mine, gathered if rank == 0 else None)
        same(gathered, everyone if rank == 0 else np.zeros_like(everyone))
        group.allgather(mine, gathered)
        same(gathered, everyone)

    got = bytearray(8)
    group.send((rank + 1) % size, 5, b"ring")
    assert group.recv(sennit.ANY_SOURCE, 5, got) == ((rank - 1) % size, 5, 4)
    half = group.split(rank % 2 if rank < 3 else -1, key=-rank)
    assert (half and half.world_ranks) == [(2, 0), (1,), (2, 0), None][rank]
    assert not group.agree(rank != 1)
    if rank == 0:
        child = [sys.executable, "-c", "import sennit; assert sennit.join(listen='127.0.0.1:0').size == 1"]
        subprocess.run(child, env=dict(os.environ), check=True)
    group.barrier()
    print(f"rank {rank} of {size}")
