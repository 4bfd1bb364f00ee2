"""A ProcessGroup's own methods take what Gloo's take, and give the same."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import SIZE, cpu_only, gloo, on_ranks, same, sample
from torch.distributed import ReduceOp

pytestmark = cpu_only

LONG = timedelta(seconds=60)


def like_gloo(rank, call, count, dtype=torch.float32):
    results = []
    for group in dist.group.WORLD, gloo():
        results.append([sample(100 * rank + i, SIZE, dtype=dtype) for i in range(count)])
        call(group, *results[-1]).wait()
    same(*results)


@on_ranks
def test_short_forms(rank, device):
    for call in (
        lambda group, x, *_: group.allreduce(x),
        lambda group, x, *_: group.allreduce([x], ReduceOp.MIN, LONG),
        lambda group, x, *_: group.allreduce(x, op=ReduceOp.MAX),
        lambda group, x, *_: group.broadcast(x, root=1),
        lambda group, x, *_: group.reduce(x if rank == 2 else x.clone(), 2, ReduceOp.PRODUCT),
        lambda group, x, *each: group.allgather(list(each), x, timeout=LONG),
        lambda group, x, *each: group.gather(list(each) if rank == 1 else [], x, 1),
        lambda group, x, *each: group.scatter(x, list(each) if rank == 1 else [], 1),
        lambda group, x, *each: group.reduce_scatter(x, list(each), ReduceOp.MAX),
        lambda group, x, y, *_: group.alltoall_base(x, y, [], [], LONG),
        lambda group, *_: group.barrier(LONG),
    ):
        like_gloo(rank, call, SIZE + 1)
    with pytest.raises(TypeError, match=r"either opts or \(root, timeout\)"):
        dist.group.WORLD.broadcast(torch.ones(1), src=0)


@on_ranks
def test_several_tensors_from_each_rank(rank, device):
    for name in "SUM", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR":
        like_gloo(rank, lambda group, *xs, op=name: group.allreduce(list(xs), getattr(ReduceOp, op)), 3, torch.int32)
    opts = dist.BroadcastOptions()
    opts.rootRank, opts.rootTensor = 2, 1
    like_gloo(rank, lambda group, *xs: group.broadcast(list(xs), opts), 3)
    like_gloo(rank, lambda group, a, b, *out: group.allgather([out[: 2 * SIZE], out[2 * SIZE :]], [a, b]), 2 + 4 * SIZE)
    world, x = dist.group.WORLD, torch.ones(2)
    for message, call in {
        "differ in shape": lambda: world.allreduce([x, x[:1]]),
        "number 1, and there are 1": lambda: world.broadcast([x], opts),
        "each of 2 inputs, and got 1": lambda: world.allgather([[x] * SIZE], [x, x]),
        "takes one tensor": lambda: world.reduce([x, x]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@on_ranks
def test_splitting_and_merging(rank, device):
    world, x = dist.group.WORLD, torch.tensor(rank + 1)
    if (part := world.split_group([0, 2], group_name="ends")) is not None:
        part.allreduce(x).wait()
        assert (part.rank(), part.group_name, part._get_sequence_number_for_group()) == (rank // 2, "ends", 1)
        part.shutdown()
    assert x.item() == (2 if rank == 1 else 4)
    merged = world.merge_remote_group(dist.PrefixStore("merged", world.get_group_store()), SIZE, LONG)
    merged.allgather(ranks := list(torch.empty(SIZE)), torch.tensor(float(merged.rank()))).wait()
    assert [each.item() for each in ranks] == [0, 1, 2]
    merged.shutdown()


@on_ranks
def test_each_way_to_make_a_subgroup(rank, device):
    def members(group):
        dist.all_gather_object(found := [None] * group.size(), rank, group)
        dist.destroy_process_group(group)
        return found

    assert members(dist.new_subgroups(1)[0]) == [rank]
    assert members(dist.new_subgroups_by_enumeration([[0, 2], [1]])[0]) == ([1] if rank == 1 else [0, 2])
    assert members(dist.new_group([2, 0, 1], sort_ranks=False)) == [2, 0, 1]
    for _ in range(2 if rank else 0):  # PyTorch gives both the same name
        assert members(dist.new_group([1, 2], use_local_synchronization=True)) == [1, 2]


@on_ranks
def test_a_subgroup_has_its_own_timeout(rank, device):
    group = dist.new_group(timeout=timedelta(milliseconds=50))
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match=r"barrier, with a timeout of 0:00:00\.05"):
            dist.barrier(group)
    dist.barrier()
    dist.destroy_process_group(group)
