"""What PyTorch builds on a process group gives the same on Sennit as on Gloo."""

import tempfile

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import SIZE, cpu_only, gloo, on_ranks, same, sample
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

pytestmark = cpu_only


def like_gloo(call):
    same(call(dist.group.WORLD), call(gloo()))


@on_ranks
def test_sending_objects(rank, device):
    if rank:
        dist.send_object_list([{"from": rank}, "x" * 100_000 * rank], 0)
    for sender in range(1, 0 if rank else SIZE):
        dist.recv_object_list(got := [None, None], sender)
        assert got == [{"from": sender}, "x" * 100_000 * sender]


@on_ranks
def test_the_coalescing_manager(rank, device):
    def coalesced(group, call, *blocks):
        operands = [[sample(rank + length, count * length) for count in blocks] for length in (2, 5)]
        with dist._coalescing_manager(group, async_ops=True) as manager:
            for tensors in operands:
                call(*tensors, group=group)
        manager.wait()
        return [tensors[0] for tensors in operands]

    like_gloo(lambda group: coalesced(group, dist.all_reduce, 1))
    like_gloo(lambda group: coalesced(group, dist.all_gather_into_tensor, SIZE, 1))
    like_gloo(lambda group: coalesced(group, dist.reduce_scatter_tensor, 1, SIZE))


@on_ranks
def test_the_other_functional_collectives(rank, device):
    x, y = sample(rank, SIZE, 2), sample(rank + SIZE, 2 * SIZE)
    for call in (
        lambda group: [functional.broadcast(x, 1, group)],
        lambda group: [functional.permute_tensor(y, [1, 2, 0], group)],
        lambda group: functional.all_reduce_coalesced([x, y], "max", group),
        lambda group: functional.all_gather_into_tensor_coalesced([x, y.int()], group),
        lambda group: functional.reduce_scatter_tensor_coalesced([x, y], "sum", [0, 0], group),
    ):
        like_gloo(lambda group, call=call: [functional.wait_tensor(each) + 0 for each in call(group)])


@on_ranks
def test_gradients_of_collectives(rank, device):
    import torch.distributed.nn.functional as differentiable

    def gradient(call, group):
        x = sample(rank, SIZE, 2).requires_grad_()
        call(x, group).square().sum().backward()
        return x.grad

    for call in (
        lambda x, group: differentiable.all_reduce(x, group=group),
        lambda x, group: torch.cat(differentiable.all_gather(x, group)),
        lambda x, group: differentiable.all_to_all_single(torch.empty_like(x), x, group=group),
        lambda x, group: functional.all_gather_tensor_autograd(x, 0, group),
        lambda x, group: functional.reduce_scatter_tensor_autograd(x, "sum", 0, group),
    ):
        like_gloo(lambda group, call=call: gradient(call, group))


@on_ranks
def test_a_compiled_collective(rank, device):
    compiled = torch.compile(lambda x: functional.all_reduce(x, "sum", dist.group.WORLD) + 1, backend="aot_eager")
    same(compiled(sample(rank, 4)), sum(sample(each, 4) for each in range(SIZE)) + 1)


@on_ranks
def test_tensors_on_a_mesh(rank, device):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    mesh, a, b = init_device_mesh("cpu", (1, SIZE), mesh_dim_names=("one", "all")), sample(0, 5, 7), sample(1, 7, 4)
    assert dist.get_backend(mesh.get_group("all")) == "sennit"
    left = distribute_tensor(a + rank, mesh, [Replicate(), Shard(0)]).redistribute(mesh, [Shard(0), Shard(1)])
    product = left @ distribute_tensor(b, mesh, [Replicate(), Shard(0)])
    same(product.redistribute(mesh, [Replicate(), Shard(0)]).full_tensor(), a @ b)


@on_ranks
def test_a_checkpoint_is_saved_and_loaded_in_other_shards(rank, device):
    from torch.distributed import checkpoint
    from torch.distributed.tensor import Shard, distribute_tensor

    mesh, whole = DeviceMesh.from_group(dist.group.WORLD, "cpu"), sample(0, 5, 7)
    with tempfile.TemporaryDirectory() as own:
        dist.broadcast_object_list(place := [own], 0)
        checkpoint.async_save({"x": distribute_tensor(whole, mesh, [Shard(0)])}, checkpoint_id=place[0]).result()
        checkpoint.load(state := {"x": distribute_tensor(0 * whole, mesh, [Shard(1)])}, checkpoint_id=place[0])
        same(state["x"].full_tensor(), whole)


@on_ranks
def test_a_sharded_optimizer(rank, device):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    def step(group):
        parameters = [torch.nn.Parameter(sample(i, i + 1)) for i in range(5)]
        optimizer = ZeroRedundancyOptimizer(parameters, torch.optim.Adam, group)
        sum(each.exp().sum() for each in parameters).backward()
        optimizer.step()
        optimizer.consolidate_state_dict()
        return parameters

    like_gloo(step)


@on_ranks
def test_a_pipeline(rank, device):
    from torch.distributed.pipelining import PipelineStage, Schedule1F1B

    def gradient(group):
        torch.manual_seed(rank)
        layer = torch.nn.Linear(4, 4)
        schedule = Schedule1F1B(PipelineStage(layer, rank, SIZE, device, group=group), 4, torch.nn.functional.mse_loss)
        schedule.step(*([] if rank else [sample(0, 8, 4)]), target=sample(1, 8, 4) if rank == SIZE - 1 else None)
        return layer.weight.grad

    like_gloo(gradient)
