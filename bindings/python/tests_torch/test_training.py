"""Training reaches the losses that it reaches on Gloo."""

import pytest
import torch
import torch.distributed as dist
from ranks import SIZE, cpu_only, gloo, on_ranks, sample
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

import sennit


def network(device):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 601), nn.Tanh(), nn.Linear(601, 601), nn.Tanh(), nn.Linear(601, 1)).to(device)


def train(model, rank, device, steps=8, batches=None):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.002), []
    for x in batches or [sample(rank, 32, 16)] * steps:
        optimizer.zero_grad()
        loss = (model(x.to(device)) - x.sum(1, keepdim=True).to(device) / 8).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]
    return losses


def reference(rank, device):
    return train(DistributedDataParallel(network(device), process_group=gloo()), rank, device)


def close(losses, expected, tolerance=1e-4):
    torch.testing.assert_close(losses, expected, rtol=tolerance, atol=0)


@on_ranks
def test_ddp(rank, device):
    expected = reference(rank, device)
    for options in {}, {"find_unused_parameters": True, "gradient_as_bucket_view": True}:
        model = network(device)
        with torch.no_grad():
            model[0].weight += rank  # which the first broadcast undoes
        close(train(DistributedDataParallel(model, bucket_cap_mb=1, **options), rank, device), expected)


@on_ranks
def test_ddp_with_a_hook(rank, device):
    model = DistributedDataParallel(network(device))
    model.register_comm_hook(None, default_hooks.fp16_compress_hook)
    close(train(model, rank, device), reference(rank, device), 1e-2)


@on_ranks
def test_ddp_with_uneven_inputs(rank, device):
    losses = []
    for group in None, gloo():
        model = DistributedDataParallel(network(device), process_group=group, find_unused_parameters=True)
        with Join([model]):
            losses.append(train(model, rank, device, steps=4 + rank))
    close(*losses)


@on_ranks
def test_ddp_with_sparse_gradients(rank, device):
    model = DistributedDataParallel(nn.Embedding(SIZE + 1, 1, sparse=True).to(device))
    (SIZE * model(torch.tensor([0, rank], device=device)).sum()).backward()
    assert model.module.weight.grad.to_dense().flatten().tolist() == [SIZE + 1, 1, 1, 0]


@on_ranks
def test_ddp_with_a_forked_data_loader(rank, device):
    loader = DataLoader(sample(rank, 32, 16).repeat(8, 1), 32, num_workers=1, multiprocessing_context="fork")
    close(train(DistributedDataParallel(network(device)), rank, device, batches=loader), reference(rank, device))


@on_ranks
def test_fully_shard(rank, device):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    model, mesh = network(device), init_device_mesh(device.type, (SIZE,))
    for module in model[0], model[2], model:
        fully_shard(module, mesh=mesh)
    close(train(model, rank, device), reference(rank, device))


@on_ranks
def test_fully_sharded_data_parallel(rank, device):
    from torch.distributed.fsdp import FullyShardedDataParallel

    model = FullyShardedDataParallel(network(device), device_id=device)
    close(train(model, rank, device), reference(rank, device))


@cpu_only
@on_ranks
def test_ddp_with_buffers_and_a_static_graph(rank, device):
    losses = []
    for group in None, gloo():
        model = nn.Sequential(nn.BatchNorm1d(16), network(device))
        losses.append(train(DistributedDataParallel(model, process_group=group, static_graph=True), rank, device))
    close(*losses)


@cpu_only
@on_ranks
def test_forked_workers_come_and_go_beside_collectives_and_cannot_use_the_group(rank, device):
    def collate(items):
        with pytest.raises(sennit.ForkError, match="forked child"):
            dist.barrier()
        return torch.stack(items)

    loader = DataLoader(torch.ones(4, 3), 2, num_workers=2, collate_fn=collate, multiprocessing_context="fork")
    pending = dist.irecv(got := torch.zeros(1), (rank - 1) % SIZE)
    for _ in range(2):
        for batch in loader:
            dist.all_reduce(batch)
            assert batch.unique().tolist() == [SIZE]
    dist.send(torch.ones(1), (rank + 1) % SIZE)
    assert pending.wait() and got.item() == 1
