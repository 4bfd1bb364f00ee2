"""The ProcessGroup, whose methods check their arguments and start an operation.

PyTorch calls them by name, from Python and from C++. Where its releases differ in a name, a method has both.
"""

from collections.abc import Sequence
from datetime import timedelta
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

import sennit

from ._member import Member
from ._operations import TAGS, Operations
from ._reductions import Reduction, name_of
from ._rendezvous import join
from ._tensors import check, check_blocks, check_list
from ._work import Work

Tensors = Sequence[Tensor]
T = TypeVar("T")

_Base: Any = dist.ProcessGroup  # whose stubs have overloads that C++ never calls, and that differ between releases


def create(options: Any, backend_options: object) -> "ProcessGroup":
    if backend_options is not None:
        raise ValueError("the backend sennit takes no pg_options: its settings are the SENNIT_ variables")
    group = join(options.store, options.group_rank, options.group_size, options.timeout)
    member = Member(group, options.global_ranks_in_group, options.timeout)
    return ProcessGroup(options.store, group.rank, group.size, member)


class ProcessGroup(_Base):  # type: ignore[misc]
    # It is its own backend, on each device.
    supports_coalescing = supports_splitting = False
    _device_types = (torch.device("cpu"), torch.device("cuda"))

    def __init__(self, store: dist.Store, rank: int, size: int, member: Member) -> None:
        super().__init__(rank, size)
        self._store, self._rank, self._size, self._member = store, rank, size, member
        self._name = self._description = ""

    def _get_backend(self, device: torch.device) -> "ProcessGroup":
        return self

    def get_group_store(self) -> dist.Store:
        return self._store

    def getBackendName(self) -> str:
        return "sennit"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def set_timeout(self, timeout: timedelta) -> None:
        self._member.timeout = timeout

    def shutdown(self) -> None:
        self._member.leave()

    def abort(self) -> None:
        self._member.leave(patience=0)

    def send(self, tensors: Tensors, to: int, tag: int) -> Work:
        tensor = self._check_message(tensors, to, tag)
        return self._member.message("send", lambda ops: ops.send(tensor, to, tag), to, tag, tensor)

    def recv(self, tensors: Tensors, source: int, tag: int) -> Work:
        return self._recv(self._check_message(tensors, source, tag), source, tag)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        return self._recv(self._check_message(tensors, self._rank, tag), sennit.ANY_SOURCE, tag)

    recvAnysource = recv_anysource

    def barrier(self, opts: Any = None) -> Work:
        return self._member.collective("barrier", Operations.barrier, opts, None, [])

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        opts = SimpleNamespace(timeout=timeout, asyncOp=False)
        self._member.collective(
            "monitored_barrier", lambda ops: ops.monitored_barrier(wait_all_ranks), opts, None, []
        ).wait()

    def broadcast(self, tensors: Tensors, opts: Any = None) -> Work:
        tensor, root = _only(tensors), self._root(opts)
        check([tensor])
        return self._member.collective("broadcast", lambda ops: ops.broadcast(tensor, root), opts, tensor, [tensor])

    def reduce(self, tensors: Tensors, opts: Any = None) -> Work:
        tensor, root = _only(tensors), self._root(opts)
        check([tensor])
        how = self._reduction(opts, tensor)
        return self._member.collective("reduce", lambda ops: ops.reduce(tensor, how, root), opts, tensor, [tensor])

    def allreduce(self, tensors: Tensors | Tensor, opts: Any = None) -> Work:
        tensor = tensors if isinstance(tensors, Tensor) else _only(tensors)
        if tensor.is_sparse and name_of(_op(opts)) == "SUM":
            return self._member.collective("all_reduce", lambda ops: ops.sum_sparse(tensor), opts, tensor, [tensor])
        return self.allreduce_coalesced([tensor], opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Work:
        check(tensors := list(tensors))
        how = self._reduction(opts, tensors[0])
        return self._member.collective("all_reduce", lambda ops: ops.allreduce(tensors, how), opts, tensors[0], tensors)

    def gather(self, outputs: Sequence[Tensors], tensors: Tensors, opts: Any = None) -> Work:
        blocks = _only(outputs) if self._rank == self._root(opts) else []
        return self._gather(blocks, _only(tensors), opts)

    def gather_single(self, output: Tensor, own: Tensor, opts: Any = None) -> Work:
        return self._gather([output], own, opts)

    def scatter(self, tensors: Tensors, sources: Sequence[Tensors], opts: Any = None) -> Work:
        own, root = _only(tensors), self._root(opts)
        blocks = self._check_rooted(_only(sources) if self._rank == root else [], own, root)
        return self._member.collective("scatter", lambda ops: ops.scatter(own, blocks, root), opts, own, [own])

    def allgather(self, outputs: Sequence[Tensors], tensors: Tensors, opts: Any = None) -> Work:
        blocks, own = list(_only(outputs)), _only(tensors)
        check_list(blocks, own, self._rank, self._size)
        return self._allgather([(blocks, own)], opts)

    def allgather_coalesced(self, outputs: Sequence[Tensors], tensors: Tensors, opts: Any = None) -> Work:
        if any(len(row) != len(tensors) for row in outputs):
            raise ValueError(f"each rank's list of outputs must have {len(tensors)} tensors, as the inputs do")
        pairs = [([row[i] for row in outputs], own) for i, own in enumerate(tensors)]
        for blocks, own in pairs:
            check_list(blocks, own, self._rank, self._size)
        return self._allgather(pairs, opts)

    def all_gather_single(self, output: Tensor, own: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [own], opts)

    def all_gather_single_coalesced(self, outputs: Tensors, tensors: Tensors, opts: Any = None) -> Work:
        return self._allgather(self._check_wholes(outputs, tensors), opts)

    _allgather_base, allgather_into_tensor_coalesced = all_gather_single, all_gather_single_coalesced

    def reduce_scatter(self, outputs: Tensors, sources: Sequence[Tensors], opts: Any = None) -> Work:
        blocks, own = list(_only(sources)), _only(outputs)
        check_list(blocks, own, self._rank, self._size)
        return self._reduce_scatter([(blocks, own)], opts)

    def reduce_scatter_single(self, output: Tensor, source: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [source], opts)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, sources: Tensors, opts: Any = None) -> Work:
        return self._reduce_scatter(self._check_wholes(sources, outputs), opts)

    _reduce_scatter_base, reduce_scatter_tensor_coalesced = reduce_scatter_single, reduce_scatter_single_coalesced

    def alltoall(self, outputs: Tensors, sources: Tensors, opts: Any = None) -> Work:
        outputs, sources = list(outputs), list(sources)
        if len(outputs) != self._size or len(sources) != self._size:
            raise ValueError(f"expected two lists of {self._size} tensors, and got {len(outputs)} and {len(sources)}")
        check(outputs + sources)
        return self._member.collective(
            "all_to_all", lambda ops: ops.alltoall_uneven(outputs, sources), opts, outputs[0], outputs
        )

    def all_to_all_single(
        self, output: Tensor, source: Tensor, output_splits: Sequence[int], splits: Sequence[int], opts: Any = None
    ) -> Work:
        check([output, source])
        outputs, sources = self._split(output, output_splits), self._split(source, splits)
        even = len(output_splits) == len(splits) == 0
        if even and output.numel() != source.numel():
            raise ValueError(f"with no split sizes, the output needs {source.numel()} elements, not {output.numel()}")
        return self._member.collective(
            "all_to_all_single",
            lambda ops: ops.alltoall(output, source) if even else ops.alltoall_uneven(outputs, sources),
            opts,
            output,
            [output],
        )

    alltoall_base = all_to_all_single

    def _recv(self, tensor: Tensor, source: int, tag: int) -> Work:
        return self._member.message("recv", lambda ops: ops.recv(tensor, source, tag), source, tag, tensor)

    def _gather(self, blocks: Tensors, own: Tensor, opts: Any) -> Work:
        root = self._root(opts)
        blocks = self._check_rooted(blocks, own, root)
        return self._member.collective("gather", lambda ops: ops.gather(blocks, own, root), opts, own, blocks)

    def _allgather(self, pairs: Sequence[tuple[Tensors, Tensor]], opts: Any) -> Work:
        def run(ops: Operations) -> None:
            for blocks, own in pairs:
                ops.allgather(blocks, own)

        outputs = [block for blocks, _ in pairs for block in blocks]
        return self._member.collective("all_gather", run, opts, _first_on_one_device(outputs), outputs)

    def _reduce_scatter(self, pairs: Sequence[tuple[Tensors, Tensor]], opts: Any) -> Work:
        steps = [(own, blocks, self._reduction(opts, own)) for blocks, own in pairs]

        def run(ops: Operations) -> None:
            for step in steps:
                ops.reduce_scatter(*step)

        outputs = [own for _, own in pairs]
        return self._member.collective("reduce_scatter", run, opts, _first_on_one_device(outputs), outputs)

    def _reduction(self, opts: Any, tensor: Tensor) -> Reduction:
        return Reduction(_op(opts), tensor.dtype, self._size)

    def _root(self, opts: Any) -> int:
        return self._check_rank("root", 0 if opts is None else opts.rootRank)

    def _check_rank(self, role: str, rank: int) -> int:
        if not 0 <= rank < self._size:
            raise ValueError(f"the {role} is rank {rank}, and the group's ranks are 0 to {self._size - 1}")
        return rank

    def _check_message(self, tensors: Tensors, peer: int, tag: int) -> Tensor:
        self._check_rank("peer", peer)
        if not TAGS.start <= tag < TAGS.stop:
            raise ValueError(f"the tag is {tag}, and must be from 0 to {TAGS[-1]}")
        check(tensors)
        return _only(tensors)

    def _check_rooted(self, blocks: Tensors, own: Tensor, root: int) -> Tensors:
        if self._rank != root:
            check([own])
            return []
        check_blocks(blocks, own, self._size)
        return list(blocks)

    def _check_wholes(self, wholes: Tensors, blocks: Tensors) -> list[tuple[Tensors, Tensor]]:
        if len(wholes) != len(blocks):
            raise ValueError(f"the lists of inputs and outputs differ in length: {len(wholes)} and {len(blocks)}")
        pairs: list[tuple[Tensors, Tensor]] = [([whole], block) for whole, block in zip(wholes, blocks, strict=True)]
        for whole, block in pairs:
            check_blocks(whole, block, self._size)
        return pairs

    def _split(self, tensor: Tensor, sizes: Sequence[int]) -> Tensors:
        if tensor.dim() == 0:
            raise ValueError("a tensor with no dimensions cannot be divided among the ranks")
        rows = len(tensor)
        if len(sizes) == 0 and rows % self._size:
            raise ValueError(f"a tensor of {rows} rows does not divide equally among {self._size} ranks")
        sizes = [int(size) for size in sizes] or [rows // self._size] * self._size
        if len(sizes) != self._size or sum(sizes) != rows or min(sizes) < 0:
            raise ValueError(f"the split sizes {sizes} do not divide {rows} rows among {self._size} ranks")
        return torch.split(tensor.detach(), sizes)


def _op(opts: Any) -> Any:
    """In place of options, a caller may pass the operation itself."""
    return dist.ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)


def _only(items: Sequence[T]) -> T:
    if len(items) != 1:
        raise ValueError(f"sennit takes one tensor, or one list of them, from each rank, and got {len(items)}")
    return items[0]


def _first_on_one_device(tensors: Tensors) -> Tensor:
    devices = {str(tensor.device) for tensor in tensors}
    if len(devices) != 1:
        raise ValueError(f"expected tensors on one device, and got some on {sorted(devices)}")
    return tensors[0]
