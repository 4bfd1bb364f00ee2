"""Each operation as blocking calls of a Sennit group, on tensors that have been checked."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import sennit

from ._reductions import Reduction, numbers
from ._tensors import apart, pack, raw, room, unpack

TAGS = range(1 << 31)
"""Those that a program may use."""

_OWN_TAG, _ARRIVAL_TAG = TAGS.stop, TAGS.stop + 1


class Operations(NamedTuple):
    """Wherever a block for each rank is wanted, that may be a list of blocks or a list of one tensor with them all."""

    group: sennit.Group
    timeout: float

    def send(self, tensor: Tensor, to: int, tag: int) -> None:
        self.group.send(to, tag, raw(pack([tensor])), timeout=self.timeout)

    def recv(self, tensor: Tensor, source: int, tag: int) -> int:
        flat = pack([tensor])  # since the message may be shorter
        sender = self.group.recv(source, tag, raw(flat), timeout=self.timeout).rank
        unpack(flat, [tensor])
        return sender

    def barrier(self) -> None:
        self.group.barrier(timeout=self.timeout)

    def monitored_barrier(self, wait_all_ranks: bool) -> None:
        """Is a barrier in which rank 0 names those that do not come."""
        if self.group.rank != 0:
            self.group.send(0, _ARRIVAL_TAG, b"", timeout=self.timeout)
            self.group.recv(0, _OWN_TAG, bytearray(), timeout=2 * self.timeout)
            return
        deadline, missing = time.monotonic() + self.timeout, list(range(1, self.group.size))
        try:
            while missing:
                left = max(deadline - time.monotonic(), 0)
                missing.remove(self.group.recv(sennit.ANY_OR_GONE, _ARRIVAL_TAG, bytearray(), timeout=left).rank)
        except TimeoutError:
            raise TimeoutError(f"ranks {missing if wait_all_ranks else missing[:1]} did not come") from None
        for rank in range(1, self.group.size):
            self.group.send(rank, _OWN_TAG, b"", timeout=self.timeout)

    def broadcast(self, tensor: Tensor, root: int) -> None:
        flat = pack([tensor]) if self.group.rank == root else room([tensor])
        self.group.broadcast(raw(flat), root, timeout=self.timeout)
        if self.group.rank != root:
            unpack(flat, [tensor])

    def reduce(self, tensor: Tensor, reduction: Reduction, root: int) -> None:
        flat = reduction.before(pack([tensor]))
        self.group.reduce(numbers(flat), reduction.op, root, timeout=self.timeout)
        if self.group.rank == root:
            unpack(reduction.after(flat), [tensor])

    def allreduce(self, tensors: Sequence[Tensor], reduction: Reduction) -> None:
        flat = reduction.before(pack(tensors))
        self.group.allreduce(numbers(flat), reduction.op, timeout=self.timeout)
        unpack(reduction.after(flat), tensors)

    def sum_sparse(self, tensor: Tensor) -> None:
        own, counts = tensor.coalesce(), torch.empty(self.group.size, dtype=torch.int64, device="cpu")
        self.allgather([counts], counts.new_tensor([len(own.values())]))
        gathered = []
        for entries in own.indices().T, own.values():
            gathered.append(entries.new_empty(int(counts.sum()), *entries.shape[1:]))
            self.allgather(torch.split(gathered[-1], counts.tolist()), entries)
        total = torch.sparse_coo_tensor(
            gathered[0].T, gathered[1], own.shape, device=own.device, check_invariants=False
        )
        tensor.copy_(total.coalesce())

    def reduce_scatter(self, output: Tensor, blocks: Sequence[Tensor], reduction: Reduction) -> None:
        send = reduction.before(pack(blocks))
        recv = room([output]) if send.dtype == output.dtype else send.new_empty(output.numel())
        parts = 2 if output.is_complex() else 1
        counts = None if _are_equal(blocks) else [parts * block.numel() for block in blocks]
        self.group.reduce_scatter(
            numbers(apart(send, recv)), numbers(recv), reduction.op, counts=counts, timeout=self.timeout
        )
        unpack(reduction.after(recv), [output])

    def gather(self, blocks: Sequence[Tensor], own: Tensor, root: int) -> None:
        if self.group.rank != root:
            self.group.gather(raw(pack([own])), None, root, timeout=self.timeout)
            return
        recv = room(blocks)
        self.group.gather(raw(apart(pack([own]), recv)), raw(recv), root, timeout=self.timeout)
        unpack(recv, blocks)

    def scatter(self, own: Tensor, blocks: Sequence[Tensor], root: int) -> None:
        recv = room([own])
        send = raw(apart(pack(blocks), recv)) if self.group.rank == root else None
        self.group.scatter(send, raw(recv), root, timeout=self.timeout)
        unpack(recv, [own])

    def allgather(self, blocks: Sequence[Tensor], own: Tensor) -> None:
        recv = room(blocks)
        send = raw(apart(pack([own]), recv))
        if _are_equal(blocks):
            self.group.allgather(send, raw(recv), timeout=self.timeout)
        else:
            self.group.allgatherv(send, raw(recv), [block.nbytes for block in blocks], timeout=self.timeout)
        unpack(recv, blocks)

    def alltoall(
        self, outputs: Sequence[Tensor], received: Sequence[int], sources: Sequence[Tensor], sent: Sequence[int]
    ) -> None:
        """The blocks' sizes are in bytes."""
        recv = room(outputs)
        self.group.alltoallv(raw(apart(pack(sources), recv)), sent, raw(recv), received, timeout=self.timeout)
        unpack(recv, outputs)


def _are_equal(blocks: Sequence[Tensor]) -> bool:
    return len(blocks) == 1 or all(block.numel() == blocks[0].numel() for block in blocks)
