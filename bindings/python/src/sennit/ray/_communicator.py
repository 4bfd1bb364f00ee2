"""The collectives of Ray's compiled graphs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ray.experimental.channel import CPUCommunicator
from ray.experimental.util.types import ReduceOp

import sennit

from ._driver import check_actors
from ._member import DEFAULT, find, get_group
from ._tensors import as_bytes, flat

if TYPE_CHECKING:
    from torch import Tensor

    from ._driver import Actor

_OPS: dict[ReduceOp, sennit.Op] = {
    ReduceOp.SUM: "sum",
    ReduceOp.PRODUCT: "prod",
    ReduceOp.MIN: "min",
    ReduceOp.MAX: "max",
    ReduceOp.AVG: "avg",
}


class Communicator(CPUCommunicator):  # with any other base, Ray demands that each actor have an accelerator
    """A ``transport`` for `ray.experimental.collective`, with the actors and name that `create_group` was given."""

    def __init__(self, actors: Iterable[Actor], name: str = DEFAULT) -> None:
        actors = check_actors(actors)
        super().__init__(len(actors), actors)
        self._name = name

    def initialize(self, rank: int) -> None:
        membership = find(self._name)
        members = [membership.plan.places[world].actor for world in membership.group.world_ranks]
        if members != [actor._actor_id.hex() for actor in self.get_actor_handles()]:
            raise ValueError(f"the Communicator's actors are not those of the group {self._name!r}, in their order")
        super().initialize(rank)

    def allreduce(self, send_buf: Tensor, recv_buf: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
        with self._collective() as group:
            result = recv_buf.detach().copy_(send_buf.detach())
            group.allreduce(dense := flat(result), _OPS[op])
            if not result.is_contiguous():  # Ray gives it the layout of the input
                result.copy_(dense.view(result.shape))

    def allgather(self, send_buf: Tensor, recv_buf: Tensor) -> None:
        with self._collective() as group:
            group.allgather(as_bytes(send_buf), as_bytes(recv_buf))

    def reducescatter(self, send_buf: Tensor, recv_buf: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
        with self._collective() as group:
            group.reduce_scatter(flat(send_buf), flat(recv_buf), _OPS[op])

    @contextlib.contextmanager
    def _collective(self) -> Iterator[sennit.Group]:
        group = get_group(self._name)
        try:
            yield group
        except BaseException:
            group.revoke()  # or the others would wait for this rank
            raise
