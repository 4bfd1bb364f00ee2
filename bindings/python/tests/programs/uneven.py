"""A rank that checks the collectives of variable size, and the rest of those that NumPy can check, in both forms."""

import numpy as np

import sennit

same = np.testing.assert_array_equal


def check(group, call):
    rank, size = group.rank, group.size
    for dtype, scale in [("f8", 30_000), ("i2", 1), ("c16", 2), ("S3", 1), ("f2", 1)]:
        counts = np.random.default_rng(2).integers(0, 4, (size, size)) * scale
        blocks = [
            [(np.arange(n) % 7 + 10 * i + j).astype(dtype) for j, n in enumerate(row)] for i, row in enumerate(counts)
        ]
        column, spare = [row[rank] for row in blocks], np.ones(2, dtype)
        got = np.concatenate([np.zeros(counts[:, rank].sum(), dtype), spare])
        call("alltoallv", np.concatenate(blocks[rank]), counts[rank], got, list(counts[:, rank]))
        same(got, np.concatenate([*column, spare]))

        whole = np.concatenate(blocks[1])
        got = np.zeros(2 * len(whole), dtype)[::2]
        call("allgatherv", blocks[1][rank], got, counts[1])
        same(got, whole)
        got = np.zeros_like(whole) if rank == 2 else None
        call("gatherv", blocks[1][rank], got, counts[1] if rank == 2 else None, root=2)
        same(got, whole if rank == 2 else None)
        got = np.zeros_like(blocks[1][rank])
        call("scatterv", whole if rank == 1 else None, counts[1] if rank == 1 else None, got, root=1)
        same(got, blocks[1][rank])
        if dtype != "S3":
            call("reduce_scatter", whole, got, counts=counts[1])
            same(got, size * blocks[1][rank])

    random = np.random.default_rng(3)
    bools = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum, "xor": np.logical_xor}
    bools |= {"and": np.logical_and, "or": np.logical_or}
    cases = [(random.random((size, 2 * size)) < 0.5, bools)]
    for dtype, length in ("c8", size), ("c16", size * 20_001):
        parts = random.integers(-3, 4, (2, size, length))
        cases.append(((parts[0] + 1j * parts[1]).astype(dtype), {"sum": np.add, "prod": np.multiply}))
    for everyone, functions in cases:
        for op, function in functions.items():
            expected = function.accumulate(everyone, dtype=everyone.dtype)
            total, prefix, before, at_root = (everyone[rank].copy() for _ in range(4))
            block = np.empty(len(total) // size, total.dtype)
            call("allreduce", total, op)
            call("scan", prefix, op)
            call("exscan", before, op)
            call("reduce", at_root, op, root=1)
            call("reduce_scatter", everyone[rank], block, op)
            same(total, expected[-1])
            same(prefix, expected[rank])
            same(before, expected[max(rank - 1, 0)])
            same(at_root, expected[-1] if rank == 1 else everyone[rank])
            same(block, expected[-1].reshape(size, -1)[rank])
    mean = np.full(3, size * (rank + 2j * rank), "c8")
    call("allreduce", mean, "avg")
    same(mean, sum(range(size)) * (1 + 2j))

    mine, everyone = np.full(size, rank), np.arange(size).repeat(size)
    got = np.zeros_like(everyone)
    call("gather", mine, got)
    same(got, everyone if rank == 0 else 0)
    call("allgather", mine, got)
    same(got, everyone)
    call("alltoall", mine, got := np.zeros_like(mine))
    same(got, range(size))
    call("scatter", everyone, got)
    same(got, mine)
    call("broadcast", got, root=2)
    same(got, 2)
    call("barrier")


with sennit.join(listen="127.0.0.1:0") as group:
    check(group, lambda name, *args, **options: getattr(group, name)(*args, **options))
    with group.dup() as twin:
        check(twin, lambda name, *args, **options: getattr(twin, f"start_{name}")(*args, **options).wait())

    arrays = [np.full(1000, group.rank + i) for i in range(5)]
    requests = [group.start_allreduce(array, "max") for array in arrays]
    group.barrier()
    assert all(request.test() for request in reversed(requests))
    same([array[-1] for array in arrays], np.arange(5) + group.size - 1)
    if group.rank != 1:
        ends = group.subgroup("ends", [2, 0])
        ends.broadcast(first := np.array([group.rank]))
        assert (first[0], ends.world_ranks) == (2, (2, 0))
    group.barrier()
    print("done")
