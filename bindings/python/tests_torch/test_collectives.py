"""Each collective gives what Gloo gives on the CPU, or else what its definition says."""

import itertools

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import SIZE, gloo, on_ranks, same, sample
from torch.distributed import ReduceOp

INTEGERS = torch.uint8, torch.int8, torch.int32, torch.int64
FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
LARGE = 300_000  # elements, which makes over 1 MiB, from where a GPU's data is not staged


def contiguous(tensor):
    return tensor.clone()


def with_gaps(tensor):
    """Gives the same elements, in the opposite order of dimensions and with gaps between them."""
    room = tensor.new_zeros(*reversed(tensor.shape), 2)[..., 1]
    return room.permute(list(reversed(range(tensor.dim())))).copy_(tensor)


def like_gloo(rank, device, call, *shapes, dtype=torch.float32):
    """Compares all the tensors after call(group, *tensors), which gives its Work."""
    expected = [sample(10 * rank + i, *shape, dtype=dtype) for i, shape in enumerate(shapes)]
    trials = [[layout(tensor.to(device)) for tensor in expected] for layout in (contiguous, with_gaps)]
    call({"group": gloo()}, *expected)
    call({}, *trials[0])
    call({"async_op": True}, *trials[1]).wait()
    for got in trials:
        same(got, expected)


def each_size_like_gloo(rank, device, call, *blocks):
    """Each tensor has the given number of blocks."""
    for length in 5, LARGE:
        like_gloo(rank, device, call, *[(2 * count, length) for count in blocks])


@on_ranks
def test_all_reduce(rank, device):
    each_size_like_gloo(rank, device, lambda how, x: dist.all_reduce(x, **how), 1)


@on_ranks
def test_each_reduction_of_each_type(rank, device):
    ordered = ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX
    bitwise = ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR
    for dtype, op in [
        *itertools.product(INTEGERS + FLOATS, ordered),
        *itertools.product(INTEGERS, bitwise),
        *itertools.product((torch.complex64, torch.complex128), [ReduceOp.SUM]),
    ]:
        like_gloo(rank, device, lambda how, x, op=op: dist.all_reduce(x, op, **how), (4, 9), dtype=dtype)


@on_ranks
def test_reductions_of_bool(rank, device):
    inputs = [torch.tensor([bool(i >> each & 1) for i in range(1 << SIZE)]) for each in range(SIZE)]
    count = torch.stack(inputs).sum(0)
    for ops, expected in [
        ((ReduceOp.SUM, ReduceOp.MAX, ReduceOp.BOR), count > 0),
        ((ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.BAND), count == SIZE),
        ((ReduceOp.BXOR,), count % 2 == 1),
    ]:
        for op in ops:
            dist.all_reduce(x := inputs[rank].to(device, copy=True), op)
            same(x.view(torch.uint8), expected.to(torch.uint8))


@on_ranks
def test_average(rank, device):
    for dtype, length in itertools.product((*FLOATS, torch.int32, torch.complex64), (4, LARGE)):
        inputs = [sample(each, SIZE, length, dtype=dtype) * SIZE for each in range(SIZE)]
        expected = sum(sample(each, SIZE, length, dtype=dtype) for each in range(SIZE))
        x, part = inputs[rank].to(device), torch.empty(1, length, dtype=dtype, device=device)
        dist.reduce_scatter_tensor(part, x, ReduceOp.AVG)
        dist.all_reduce(x, ReduceOp.AVG)
        torch.testing.assert_close([x, part[0]], [expected, expected[rank]], check_device=False)


@on_ranks
def test_a_sum_with_a_factor(rank, device):
    x, part = torch.full((SIZE,), rank + 1.0, device=device), torch.empty(1, device=device)
    dist.reduce_scatter_tensor(part, x, dist._make_nccl_premul_sum(0.5))
    same([part, x], [torch.tensor([3.0]), torch.full((SIZE,), rank + 1.0)])


@on_ranks
def test_all_reduce_coalesced(rank, device):
    like_gloo(rank, device, lambda how, *xs: dist.all_reduce_coalesced(list(xs), **how), (2, 3), (LARGE,), ())


@on_ranks
def test_a_sparse_sum(rank, device):
    dense = [sample(each, 6, 2) * (torch.arange(6) < 2 * each)[:, None] for each in range(SIZE)]
    dist.all_reduce(x := dense[rank].to_sparse(1).to(device))
    same(x.to_dense(), sum(dense))


@on_ranks
def test_broadcast(rank, device):
    each_size_like_gloo(rank, device, lambda how, x: dist.broadcast(x, 1, **how), 1)


@on_ranks
def test_any_type_moves(rank, device):
    for dtype in torch.bool, torch.int16, torch.uint16, torch.bfloat16, torch.float8_e4m3fn, torch.complex64:
        dist.broadcast(x := sample(rank, 7, dtype=dtype).to(device), 2)
        same(x.view(torch.uint8), sample(2, 7, dtype=dtype).view(torch.uint8))


@on_ranks
def test_unusual_tensors(rank, device):
    with torch.inference_mode():
        inferred = with_gaps(torch.ones(2, 2, device=device))
    ones = torch.ones(9, device=device)
    for x in ones[0], ones[1:1], ones[2::9], torch.nn.Parameter(with_gaps(ones[3:].view(2, 3))), inferred:
        dist.all_reduce(x, async_op=True).wait()
        same(x.detach(), torch.full(x.shape, float(SIZE)))
    dist.broadcast(x := torch.tensor([1j * rank], device=device).conj().imag, 1)
    assert x.item() == -1


@on_ranks
def test_reduce(rank, device):
    for length, layout in itertools.product((5, LARGE), (contiguous, with_gaps)):
        dist.reduce(x := layout(sample(rank, 2, length).to(device)), 2)
        same(x, sum(sample(each, 2, length) for each in (range(SIZE) if rank == 2 else [rank])))


@on_ranks
def test_all_gather(rank, device):
    each_size_like_gloo(rank, device, lambda how, x, *out: dist.all_gather(list(out), x, **how), *[1] * (SIZE + 1))


@on_ranks
def test_all_gather_into_tensor(rank, device):
    each_size_like_gloo(rank, device, lambda how, x, out: dist.all_gather_into_tensor(out, x, **how), 1, SIZE)


@on_ranks
def test_all_gather_coalesced(rank, device):
    def call(how, a, b, *out):
        return dist.all_gather_coalesced([list(out[2 * i : 2 * i + 2]) for i in range(SIZE)], [a, b], **how)

    like_gloo(rank, device, call, *[(2, 3), (4,)] * (SIZE + 1))


@on_ranks
def test_gather(rank, device):
    def call(how, x, *out):
        return dist.gather(x, list(out) if rank == 1 else None, 1, **how)

    each_size_like_gloo(rank, device, call, *[1] * (SIZE + 1))
    if hasattr(dist, "gather_single"):
        out = torch.zeros(SIZE, device=device)
        dist.gather_single(torch.tensor([rank + 1.0], device=device), out)
        assert out.tolist() == ([0, 0, 0] if rank else [1, 2, 3])


@on_ranks
def test_scatter(rank, device):
    def call(how, x, *blocks):
        return dist.scatter(x, list(blocks) if rank == 2 else None, 2, **how)

    each_size_like_gloo(rank, device, call, *[1] * (SIZE + 1))


@on_ranks
def test_reduce_scatter(rank, device):
    each_size_like_gloo(rank, device, lambda how, x, *xs: dist.reduce_scatter(x, list(xs), **how), *[1] * (SIZE + 1))


@on_ranks
def test_reduce_scatter_tensor(rank, device):
    each_size_like_gloo(rank, device, lambda how, out, x: dist.reduce_scatter_tensor(out, x, **how), 1, SIZE)


@on_ranks
def test_a_block_may_lie_in_its_whole(rank, device):
    whole = sample(rank, SIZE, LARGE).to(device)
    dist.reduce_scatter_tensor(whole[rank], whole.view(-1))
    dist.all_gather_into_tensor(whole.view(-1), whole[rank])
    same(whole, sum(sample(each, SIZE, LARGE) for each in range(SIZE)))


@on_ranks
def test_blocks_of_different_lengths(rank, device):
    for dtype, length in itertools.product((torch.float32, torch.complex64), (1, LARGE)):
        expected = [sample(each, each * length, dtype=dtype) for each in range(SIZE)]
        blocks = [torch.empty_like(each, device=device) for each in expected]
        dist.all_gather(blocks, own := expected[rank].to(device, copy=True))
        same(blocks, expected)
        given = [[sample(10 * giver + to, to * length, dtype=dtype) for to in range(SIZE)] for giver in range(SIZE)]
        dist.reduce_scatter(own, [block.to(device, copy=True) for block in given[rank]])
        same(own, sum(row[rank] for row in given))


@on_ranks
def test_all_to_all_single(rank, device):
    each_size_like_gloo(rank, device, lambda how, out, x: dist.all_to_all_single(out, x, **how), SIZE, SIZE)


@on_ranks
def test_all_to_all_single_with_uneven_splits(rank, device):
    rows = [[1, 1, 1], [0, 2, 3], [1, 4, 0]]
    sent, received = rows[rank], [row[rank] for row in rows]

    def call(how, out, x):
        return dist.all_to_all_single(out, x, received, sent, **how)

    for length in 5, LARGE:
        like_gloo(rank, device, call, (sum(received), length), (sum(sent), length))


@on_ranks
def test_all_to_all_single_with_split_sizes_from_only_some_ranks(rank, device):
    for rows in [[1, 1, 1]] * SIZE, [[1, 1, 1], [1, 0, 3], [1, 2, 4]]:
        sent, received = rows[rank], [row[rank] for row in rows]
        blocks = [sample(each, sum(row), 5).split(row) for each, row in enumerate(rows)]
        out = torch.empty(sum(received), 5, device=device)
        dist.all_to_all_single(out, torch.cat(blocks[rank]).to(device), *((received, sent) if rank else ()))
        same(out, torch.cat([row[rank] for row in blocks]))


@on_ranks
def test_all_to_all(rank, device):
    outputs = [torch.empty(each + 1, rank, device=device) for each in range(SIZE)]
    dist.all_to_all(outputs, [sample(10 * rank + each, rank + 1, each).to(device) for each in range(SIZE)])
    same(outputs, [sample(10 * each + rank, each + 1, rank) for each in range(SIZE)])


@on_ranks
def test_objects(rank, device):
    dist.all_gather_object(everyone := [None] * SIZE, "x" * rank)
    dist.broadcast_object_list(told := [{"from": rank}], 1, device=device)
    dist.gather_object(rank, gathered := [None] * SIZE if rank == 0 else None)
    dist.scatter_object_list(own := [None], ["a", "bb", "ccc"], 2)
    assert (everyone, told, own) == (["", "x", "xx"], [{"from": 1}], [["a", "bb", "ccc"][rank]])
    assert gathered == (None if rank else [0, 1, 2])


@on_ranks
def test_functional_collectives(rank, device):
    """These call the group from C++."""
    world, x = dist.group.WORLD, sample(rank, SIZE, 2).to(device)
    inputs = [sample(each, SIZE, 2) for each in range(SIZE)]
    same(functional.all_reduce(x, "sum", world).wait(), sum(inputs))
    same(functional.all_gather_tensor(x, 0, world).wait(), torch.cat(inputs))
    same(functional.reduce_scatter_tensor(x, "sum", 0, world).wait()[0], sum(inputs)[rank])
    same(functional.all_to_all_single(x, None, None, world).wait(), torch.stack(inputs)[:, rank])
    dist.all_reduce(pending := functional.all_reduce(x, "sum", world))
    same(pending + 0, SIZE * sum(inputs))


@on_ranks
def test_bad_arguments_leave_the_group_usable(rank, device):
    x = torch.ones(4, device=device)
    for message, call in {
        "cannot reduce torch.float32 with ReduceOp.BAND": lambda: dist.all_reduce(x, ReduceOp.BAND),
        "cannot reduce torch.bool with ReduceOp.AVG": lambda: dist.all_reduce(x.bool(), ReduceOp.AVG),
        "cannot reduce torch.uint64 with ReduceOp.AVG": lambda: dist.all_reduce(x.view(torch.uint64), ReduceOp.AVG),
        "no dimensions": lambda: dist.all_to_all_single(x[0], x[1]),
        "is on meta": lambda: dist.all_reduce(x.to("meta")),
        "sparse one only": lambda: dist.broadcast(x.to_sparse(), 0),
        "root is rank 7": lambda: dist.broadcast(x, 7),
        "tag is -1": lambda: dist.isend(x, (rank + 1) % SIZE, tag=-1),
        "4 elements for each of 3 ranks": lambda: dist.all_gather_into_tensor(x.clone(), x),
        "differ in type": lambda: dist.all_gather_into_tensor(x.repeat(SIZE).int(), x),
        "for each of 3 ranks, and got 1": lambda: dist.all_gather([x.clone()], x),
        "does not divide equally": lambda: dist.all_to_all_single(x.clone(), x),
        "do not divide 4 rows": lambda: dist.all_to_all_single(x.clone(), x, [1, 1, 1], [1, 1, 2]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    dist.all_reduce(x)
    assert x.tolist() == [SIZE] * 4
