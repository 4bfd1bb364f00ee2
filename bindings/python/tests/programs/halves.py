"""A rank that checks the half types, and averages, against NumPy."""

import numpy as np
from ml_dtypes import bfloat16

import sennit

REDUCTIONS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum, "avg": np.add}


def same(got: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_array_equal(got.astype("f8"), expected.astype(got.dtype).astype("f8"))


with sennit.join(listen="127.0.0.1:0") as group:
    rank, size = group.rank, group.size
    for dtype in ["f2", bfloat16, "f4", "f8"]:
        for length in 5, 20_001:
            # Every sum and product of these is exact in bfloat16, so the grouping makes no difference.
            exact = np.random.default_rng(0).integers(-5, 6, (size, size, length)) / 2
            mine = exact[rank].astype(dtype)
            for op, function in REDUCTIONS.items():
                expected = function.reduce(exact) / (size if op == "avg" else 1)
                group.allreduce(got := mine.copy(), op)
                same(got, expected)
                group.allreduce(got := mine.copy(order="F"), op)
                same(got, expected)
                group.reduce(got := mine.copy(), op, root=1)
                same(got, expected if rank == 1 else mine)
                group.reduce_scatter(mine, got := np.empty(length, dtype), op)
                same(got, expected[rank])
            group.scan(got := mine.copy())
            same(got, exact.cumsum(0)[rank])
            group.allgather(mine, got := np.empty(exact.shape, dtype))
            same(got, exact)

    group.allreduce(got := np.full(100, 60_000, "f2"), "avg")  # whose sum no float16 can hold
    same(got, np.full(100, 60_000))

    halves = np.arange(4, dtype="f2")  # which are moved as bytes, and so match bytes
    group.broadcast(moved := bytearray(8) if rank else halves)
    assert bytes(moved) == halves.tobytes()
    print("done")
