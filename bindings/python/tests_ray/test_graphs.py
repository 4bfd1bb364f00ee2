import pytest
import torch
from cluster import get, id_of, spawn
from ray.dag import InputNode, MultiOutputNode
from ray.experimental import collective
from ray.experimental.util.types import ReduceOp

import sennit
from sennit.ray import Communicator, create_group, get_group


def part(rank, scale):
    return (torch.arange(12.0).reshape(2, 6) * scale + rank).T


@pytest.fixture(scope="module")
def pair():
    class Stage:
        def part(self, rank, scale):
            return part(rank, scale) if isinstance(scale, int) else scale[rank]

        def read(self, tensor):
            return tensor.tolist()

    actors = [spawn(Stage), spawn(Stage)]
    create_group(actors)
    return actors


def compile_graph(actors, operation, *args, transport=None):
    with InputNode() as scale:
        parts = [actor.part.bind(rank, scale) for rank, actor in enumerate(actors)]
        results = operation.bind(parts, *args, transport=transport or Communicator(actors))
        graph = MultiOutputNode([actor.read.bind(result) for actor, result in zip(actors, results, strict=True)])
    return graph.experimental_compile()


@pytest.mark.parametrize(
    ("operation", "args", "expected"),
    [
        (collective.allreduce, [ReduceOp.SUM], lambda a, b: [a + b] * 2),
        (collective.allreduce, [ReduceOp.PRODUCT], lambda a, b: [a * b] * 2),
        (collective.allreduce, [ReduceOp.MIN], lambda a, b: [a] * 2),
        (collective.allreduce, [ReduceOp.AVG], lambda a, b: [(a + b) / 2] * 2),
        (collective.allgather, [], lambda a, b: [torch.cat([a, b])] * 2),
        (collective.reducescatter, [ReduceOp.MAX], lambda a, b: b.chunk(2)),
    ],
)
def test_collectives(pair, operation, args, expected):
    graph = compile_graph(pair, operation, *args)
    for scale in 1, 3:
        assert get(graph.execute(scale)) == [t.tolist() for t in expected(part(0, scale), part(1, scale))]
    graph.teardown()


def test_the_actors_must_be_the_groups(pair):
    with pytest.raises(ValueError, match="not those of the group 'default', in their order"):
        compile_graph(pair, collective.allreduce, transport=Communicator(pair[::-1]))
    with pytest.raises(LookupError, match="no group 'missing'"):
        compile_graph(pair, collective.allreduce, transport=Communicator(pair, "missing"))


def test_one_ranks_bad_tensor_fails_the_other_too(pair):
    create_group(pair, "brief")
    graph = compile_graph(pair, collective.allreduce, ReduceOp.AVG, transport=Communicator(pair, "brief"))
    outputs = graph.execute([torch.ones(2), torch.ones(2, dtype=torch.int32)])
    with pytest.raises((TypeError, sennit.RevokedError), match=f"avg needs|{id_of(pair[1])}"):
        get(outputs)
    graph.teardown()
    with pytest.raises(sennit.RevokedError, match=f"rank 1 is .*{id_of(pair[1])}"):
        get(pair[0].__ray_call__.remote(lambda _: get_group("brief").barrier()))
