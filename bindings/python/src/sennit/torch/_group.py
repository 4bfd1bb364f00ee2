"""The ProcessGroup, whose methods check their arguments and start an operation.

PyTorch calls them by name, from Python and from C++. Where its releases differ in a name, a method has both.
"""

import functools
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.constants import default_pg_timeout

import sennit

from ._job import Job
from ._member import Member
from ._operations import TAGS, Operations
from ._options import Options, Tensors, listed, only, options, rows
from ._outcome import Outcome
from ._reductions import Reduction, name_of
from ._rendezvous import default_job, join
from ._tensors import check, check_alike, check_blocks, check_list
from ._work import Work

_Base: Any = dist.ProcessGroup  # whose stubs have overloads that C++ never calls, and that differ between releases
_PLAIN = Options()


def create(asked: Any, backend_options: object) -> "ProcessGroup":
    if backend_options is not None:
        raise ValueError("the backend sennit takes no pg_options: its settings are the SENNIT_ variables")
    global_ranks, world = asked.global_ranks_in_group, dist.group.WORLD
    meeting = asked.store, asked.group_rank, asked.group_size, asked.timeout
    if global_ranks and isinstance(world, ProcessGroup):
        job, ranks = world.member.job, global_ranks
    else:
        job, ranks = Job(join(*meeting)) if global_ranks else default_job(*meeting), range(asked.group_size)
    return ProcessGroup(asked.store, Member(job, ranks, global_ranks, asked.timeout))


def serve_monitored_barrier() -> None:
    """Before 2.14, PyTorch's function refuses every backend but Gloo by name."""
    original = dist.monitored_barrier

    @functools.wraps(original)
    def monitored_barrier(group: Any = None, timeout: Any = None, wait_all_ranks: bool = False) -> None:
        if isinstance(ours := dist.group.WORLD if group is None else group, ProcessGroup):
            ours.monitored_barrier(
                timedelta(seconds=timeout) if isinstance(timeout, float) else timeout, wait_all_ranks
            )
        else:
            original(group, timeout, wait_all_ranks)

    if torch.__version__ < "2.14":
        dist.monitored_barrier = monitored_barrier


class ProcessGroup(_Base):  # type: ignore[misc]
    # It is its own backend, on each device.
    supports_coalescing = supports_splitting = False
    _device_types = (torch.device("cpu"), torch.device("cuda"))

    def __init__(self, store: dist.Store, member: Member, name: str = "", description: str = "") -> None:
        super().__init__(member.rank, member.size)
        self._store, self._rank, self._size, self.member = store, member.rank, member.size, member
        self._name, self._description = name, description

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
        self.member.timeout = timeout

    def _get_sequence_number_for_group(self) -> int:
        return self.member.collectives

    def split_group(
        self,
        ranks: Sequence[int],
        timeout: timedelta | None = None,
        opts: object = None,
        group_name: str | None = None,
        group_desc: str | None = None,
        device_types: object = None,
    ) -> "ProcessGroup | None":
        ours = [self.member.ranks[self._check_rank("member", rank)] for rank in sorted(ranks)]
        if self._rank not in ranks:
            return None
        member = Member(self.member.job, ours, [], timeout or self.member.timeout)
        name = group_name or f"{self._name}:split:{ours}"
        return ProcessGroup(dist.PrefixStore(name, self._store), member, name, group_desc or "")

    def merge_remote_group(
        self,
        store: dist.Store,
        size: int,
        timeout: timedelta = default_pg_timeout,
        group_name: str | None = None,
        group_desc: str | None = None,
    ) -> "ProcessGroup":
        """Makes a group of processes from any jobs, which are numbered in the order that they come."""
        job = Job(join(store, (store.add("sennit/merging", 1) - 1) % size, size, timeout))
        return ProcessGroup(store, Member(job, range(size), [], timeout), group_name or "", group_desc or "")

    def shutdown(self) -> None:
        self.member.leave()

    def abort(self) -> None:
        self.member.abort()

    def send(self, tensors: Tensors, to: int, tag: int) -> Outcome:
        tensor = self._check_message(tensors, to, tag)
        return self.member.message("send", lambda ops: ops.send(tensor, to, tag), to, tag, tensor)

    def recv(self, tensors: Tensors, source: int, tag: int) -> Outcome:
        return self._recv(self._check_message(tensors, source, tag), source, tag)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Outcome:
        return self._recv(self._check_message(tensors, self._rank, tag), sennit.ANY_SOURCE, tag)

    recvAnysource = recv_anysource

    def barrier(self, *given: Any, **named: Any) -> Work:
        return self.member.collective("barrier", Operations.barrier, options(given, named), None, [])

    def monitored_barrier(self, timeout: timedelta | None = None, wait_all_ranks: bool = False) -> None:
        opts = Options(timeout=timeout, asyncOp=False)
        self.member.collective(
            "monitored_barrier", lambda ops: ops.monitored_barrier(wait_all_ranks), opts, None, []
        ).wait()

    def broadcast(self, tensors: Tensors | Tensor, *given: Any, **named: Any) -> Work:
        opts = options(given, named, "root")
        check_alike(each := listed(tensors))
        if not 0 <= opts.rootTensor < len(each):
            raise ValueError(f"the root's tensor is number {opts.rootTensor}, and there are {len(each)}")
        tensor, root = each[opts.rootTensor], self._root(opts)

        def run(ops: Operations) -> None:
            ops.broadcast(tensor, root)
            _repeat(tensor, each)

        return self.member.collective("broadcast", run, opts, tensor, each)

    def reduce(self, tensors: Tensors | Tensor, *given: Any, **named: Any) -> Work:
        opts = options(given, named, "root", "op")
        tensor, root = only(listed(tensors)), self._root(opts)
        check([tensor])
        how = self._reduction(opts, tensor)
        return self.member.collective("reduce", lambda ops: ops.reduce(tensor, how, root), opts, tensor, [tensor])

    def allreduce(self, tensors: Tensors | Tensor, *given: Any, **named: Any) -> Work:
        opts, each = options(given, named, "op"), listed(tensors)
        if len(each) != 1:
            return self._allreduce_several(each, opts)
        tensor = each[0]
        if tensor.is_sparse and name_of(opts.reduceOp) == "SUM":
            return self.member.collective("all_reduce", lambda ops: ops.sum_sparse(tensor), opts, tensor, each)
        return self.allreduce_coalesced(each, opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = _PLAIN) -> Work:
        check(tensors := list(tensors))
        how = self._reduction(opts, tensors[0])
        return self.member.collective("all_reduce", lambda ops: ops.allreduce(tensors, how), opts, tensors[0], tensors)

    def gather(self, outputs: Sequence[Any], tensors: Tensors | Tensor, *given: Any, **named: Any) -> Work:
        opts = options(given, named, "root")
        return self._gather(only(rows(outputs)) if self._rank == self._root(opts) else [], only(listed(tensors)), opts)

    def gather_single(self, output: Tensor, own: Tensor, opts: Any = _PLAIN) -> Work:
        return self._gather([output], own, opts)

    gather_into_tensor = gather_single

    def scatter(self, tensors: Tensors | Tensor, sources: Sequence[Any], *given: Any, **named: Any) -> Work:
        opts = options(given, named, "root")
        own, root = only(listed(tensors)), self._root(opts)
        blocks = self._check_rooted(only(rows(sources)) if self._rank == root else [], own, root)
        return self.member.collective("scatter", lambda ops: ops.scatter(own, blocks, root), opts, own, [own])

    def allgather(self, outputs: Sequence[Any], tensors: Tensors | Tensor, *given: Any, **named: Any) -> Work:
        """With n tensors from each rank, there are n lists of outputs, and each gets them all."""
        opts, lists, each = options(given, named), rows(outputs), listed(tensors)
        check_alike(each)
        if len(lists) != len(each):
            raise ValueError(f"expected a list of outputs for each of {len(each)} inputs, and got {len(lists)}")
        pairs = [(blocks[i :: len(each)], own) for blocks in lists for i, own in enumerate(each)]
        for blocks, own in pairs:
            check_list(blocks, own, self._rank, self._size)
        return self._allgather(pairs, opts)

    def allgather_coalesced(self, outputs: Sequence[Tensors], tensors: Tensors, opts: Any = _PLAIN) -> Work:
        if any(len(row) != len(tensors) for row in outputs):
            raise ValueError(f"each rank's list of outputs must have {len(tensors)} tensors, as the inputs do")
        pairs = [([row[i] for row in outputs], own) for i, own in enumerate(tensors)]
        for blocks, own in pairs:
            check_list(blocks, own, self._rank, self._size)
        return self._allgather(pairs, opts)

    def all_gather_single(self, output: Tensor, own: Tensor, opts: Any = _PLAIN) -> Work:
        return self.all_gather_single_coalesced([output], [own], opts)

    def all_gather_single_coalesced(self, outputs: Tensors, tensors: Tensors, opts: Any = _PLAIN) -> Work:
        return self._allgather(self._check_wholes(outputs, tensors), opts)

    _allgather_base, allgather_into_tensor_coalesced = all_gather_single, all_gather_single_coalesced

    def reduce_scatter(self, outputs: Tensors | Tensor, sources: Sequence[Any], *given: Any, **named: Any) -> Work:
        opts, blocks, own = options(given, named, "op"), only(rows(sources)), only(listed(outputs))
        check_list(blocks, own, self._rank, self._size)
        return self._reduce_scatter([(blocks, own)], opts)

    def reduce_scatter_single(self, output: Tensor, source: Tensor, opts: Any = _PLAIN) -> Work:
        return self.reduce_scatter_single_coalesced([output], [source], opts)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, sources: Tensors, opts: Any = _PLAIN) -> Work:
        return self._reduce_scatter(self._check_wholes(sources, outputs), opts)

    _reduce_scatter_base, reduce_scatter_tensor_coalesced = reduce_scatter_single, reduce_scatter_single_coalesced

    def alltoall(self, outputs: Tensors, sources: Tensors, opts: Any = _PLAIN) -> Work:
        outputs, sources = list(outputs), list(sources)
        if len(outputs) != self._size or len(sources) != self._size:
            raise ValueError(f"expected two lists of {self._size} tensors, and got {len(outputs)} and {len(sources)}")
        check(outputs + sources)
        received, sent = [each.nbytes for each in outputs], [each.nbytes for each in sources]
        return self.member.collective(
            "all_to_all", lambda ops: ops.alltoall(outputs, received, sources, sent), opts, outputs[0], outputs
        )

    def all_to_all_single(
        self,
        output: Tensor,
        source: Tensor,
        output_splits: Sequence[int],
        splits: Sequence[int],
        *given: Any,
        **named: Any,
    ) -> Work:
        opts = options(given, named)
        check([output, source])
        received, sent = self._split(output, output_splits), self._split(source, splits)
        if len(output_splits) == len(splits) == 0 and output.numel() != source.numel():
            raise ValueError(f"with no split sizes, the output needs {source.numel()} elements, not {output.numel()}")
        # Equal blocks go with their sizes too, as this rank cannot know whether the others' are equal.
        return self.member.collective(
            "all_to_all_single", lambda ops: ops.alltoall([output], received, [source], sent), opts, output, [output]
        )

    alltoall_base = all_to_all_single

    def _recv(self, tensor: Tensor, source: int, tag: int) -> Outcome:
        return self.member.message("recv", lambda ops: ops.recv(tensor, source, tag), source, tag, tensor)

    def _allreduce_several(self, tensors: Tensors, opts: Any) -> Work:
        """Combines all the tensors of all the ranks, into each of them."""
        check_alike(tensors)
        first, how = tensors[0], self._reduction(opts, tensors[0])

        def run(ops: Operations) -> None:
            for other in tensors[1:]:
                how.fold(first, other)
            ops.allreduce([first], how)
            _repeat(first, tensors)

        return self.member.collective("all_reduce", run, opts, first, tensors)

    def _gather(self, blocks: Tensors, own: Tensor, opts: Any) -> Work:
        root = self._root(opts)
        blocks = self._check_rooted(blocks, own, root)
        return self.member.collective("gather", lambda ops: ops.gather(blocks, own, root), opts, own, blocks)

    def _allgather(self, pairs: Sequence[tuple[Tensors, Tensor]], opts: Any) -> Work:
        def run(ops: Operations) -> None:
            for blocks, own in pairs:
                ops.allgather(blocks, own)

        outputs = [block for blocks, _ in pairs for block in blocks]
        return self.member.collective("all_gather", run, opts, _first_on_one_device(outputs), outputs)

    def _reduce_scatter(self, pairs: Sequence[tuple[Tensors, Tensor]], opts: Any) -> Work:
        steps = [(own, blocks, self._reduction(opts, own)) for blocks, own in pairs]

        def run(ops: Operations) -> None:
            for step in steps:
                ops.reduce_scatter(*step)

        outputs = [own for _, own in pairs]
        return self.member.collective("reduce_scatter", run, opts, _first_on_one_device(outputs), outputs)

    def _reduction(self, opts: Any, tensor: Tensor) -> Reduction:
        return Reduction(opts.reduceOp, tensor.dtype, self._size)

    def _root(self, opts: Any) -> int:
        return self._check_rank("root", opts.rootRank)

    def _check_rank(self, role: str, rank: int) -> int:
        if not 0 <= rank < self._size:
            raise ValueError(f"the {role} is rank {rank}, and the group's ranks are 0 to {self._size - 1}")
        return rank

    def _check_message(self, tensors: Tensors, peer: int, tag: int) -> Tensor:
        self._check_rank("peer", peer)
        if not TAGS.start <= tag < TAGS.stop:
            raise ValueError(f"the tag is {tag}, and must be from 0 to {TAGS[-1]}")
        check(tensors)
        return only(tensors)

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

    def _split(self, tensor: Tensor, sizes: Sequence[int]) -> list[int]:
        """Gives the bytes of each rank's rows."""
        if tensor.dim() == 0:
            raise ValueError("a tensor with no dimensions cannot be divided among the ranks")
        length = len(tensor)
        if len(sizes) == 0 and length % self._size:
            raise ValueError(f"a tensor of {length} rows does not divide equally among {self._size} ranks")
        sizes = [int(size) for size in sizes] or [length // self._size] * self._size
        if len(sizes) != self._size or sum(sizes) != length or min(sizes) < 0:
            raise ValueError(f"the split sizes {sizes} do not divide {length} rows among {self._size} ranks")
        return [size and tensor.nbytes // length * size for size in sizes]


def _repeat(source: Tensor, tensors: Tensors) -> None:
    for tensor in tensors:
        if tensor is not source:
            tensor.copy_(source)


def _first_on_one_device(tensors: Tensors) -> Tensor:
    devices = {str(tensor.device) for tensor in tensors}
    if len(devices) != 1:
        raise ValueError(f"expected tensors on one device, and got some on {sorted(devices)}")
    return tensors[0]
