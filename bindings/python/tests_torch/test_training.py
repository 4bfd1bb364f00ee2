"""Training reaches the losses that it reaches on Gloo."""

import torch
from ranks import SIZE, gloo, on_ranks, sample
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader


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
