"""A group's collectives, each of which blocks or is started."""

import array
import operator
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias

from . import _commands as c
from ._buffers import BufferLike
from ._errors import Error, ForkError
from ._native import Handle
from ._requests import Dropped, Request

Op: TypeAlias = Literal["sum", "prod", "min", "max", "avg", "and", "or", "xor"]

Counts: TypeAlias = Iterable[int]
"""How many elements each rank's block has. The blocks lie one after another, from the start of their array."""

Started: TypeAlias = Request[None]


class _Reductions(dict[str, int]):
    def __missing__(self, op: str) -> int:
        raise ValueError(f"op is {op!r}, and must be one of {', '.join(self)}")


_REDUCTIONS = _Reductions(c.REDUCTIONS)


def pack(numbers: Iterable[int]) -> Any:
    try:
        return array.array("q", map(operator.index, numbers))
    except OverflowError:
        raise ValueError("a count or a rank does not fit 64 bits") from None


class Collectives:
    """The collectives of a `Group`. Each start_ method is that of the rest of its name, and does not wait.

    Started collectives run in the order of the calls, and a blocking one takes its place in that order.
    """

    rank: int
    _handle: Handle
    _dropped: Dropped

    def barrier(self, *, timeout: float | None = None) -> None:
        """Returns once every member has called it."""
        self._run(c.barrier, timeout, "sum", 0, None, None)

    def broadcast(self, array: BufferLike, root: int = 0, *, timeout: float | None = None) -> None:
        """Copies root's array to every member's."""
        self._run(c.broadcast, timeout, "sum", root, *_in_place(array, self.rank != root))

    def reduce(self, array: BufferLike, op: Op = "sum", root: int = 0, *, timeout: float | None = None) -> None:
        """Combines every member's array, and leaves the result in root's."""
        self._run(c.reduce, timeout, op, root, *_in_place(array, self.rank == root))

    def allreduce(self, array: BufferLike, op: Op = "sum", *, timeout: float | None = None) -> None:
        """Combines every member's array, and leaves the same bits in each."""
        self._run(c.allreduce, timeout, op, 0, None, array)

    def scan(self, array: BufferLike, op: Op = "sum", *, timeout: float | None = None) -> None:
        """Replaces each member's array with the combination of those up to and including its own."""
        self._run(c.scan, timeout, op, 0, None, array)

    def exscan(self, array: BufferLike, op: Op = "sum", *, timeout: float | None = None) -> None:
        """Is `scan` without the member's own array. Rank 0's is not changed."""
        self._run(c.exscan, timeout, op, 0, None, array)

    def gather(self, send: BufferLike, recv: BufferLike, root: int = 0, *, timeout: float | None = None) -> None:
        """Collects every member's send in root's recv, in the order of the ranks. Others may pass None."""
        self._run(c.gather, timeout, "sum", root, send, self._at(root, recv))

    def gatherv(
        self, send: BufferLike, recv: BufferLike, counts: Counts | None, root: int = 0, *, timeout: float | None = None
    ) -> None:
        """Is `gather` with counts[i] elements from rank i. Only root's counts are used."""
        self._run(c.gatherv, timeout, "sum", root, send, self._at(root, recv), None, self._at(root, counts))

    def scatter(self, send: BufferLike, recv: BufferLike, root: int = 0, *, timeout: float | None = None) -> None:
        """Gives each member its block of root's send. Others may pass None for that."""
        self._run(c.scatter, timeout, "sum", root, self._at(root, send), recv)

    def scatterv(
        self, send: BufferLike, counts: Counts | None, recv: BufferLike, root: int = 0, *, timeout: float | None = None
    ) -> None:
        """Is `scatter` with counts[i] elements for rank i. Only root's counts are used."""
        self._run(c.scatterv, timeout, "sum", root, self._at(root, send), recv, self._at(root, counts))

    def allgather(self, send: BufferLike, recv: BufferLike, *, timeout: float | None = None) -> None:
        """Collects every member's send in every member's recv, in the order of the ranks."""
        self._run(c.allgather, timeout, "sum", 0, send, recv)

    def allgatherv(self, send: BufferLike, recv: BufferLike, counts: Counts, *, timeout: float | None = None) -> None:
        """Is `allgather` with counts[i] elements from rank i."""
        self._run(c.allgatherv, timeout, "sum", 0, send, recv, None, counts)

    def alltoall(self, send: BufferLike, recv: BufferLike, *, timeout: float | None = None) -> None:
        """Sends block i of send to rank i, and puts rank i's in block i of recv. They must not overlap."""
        self._run(c.alltoall, timeout, "sum", 0, send, recv)

    def alltoallv(
        self,
        send: BufferLike,
        send_counts: Counts,
        recv: BufferLike,
        recv_counts: Counts,
        *,
        timeout: float | None = None,
    ) -> None:
        """Is `alltoall` with send_counts[i] elements for rank i, and recv_counts[i] from it."""
        self._run(c.alltoallv, timeout, "sum", 0, send, recv, send_counts, recv_counts)

    def reduce_scatter(
        self,
        send: BufferLike,
        recv: BufferLike,
        op: Op = "sum",
        *,
        counts: Counts | None = None,
        timeout: float | None = None,
    ) -> None:
        """Combines every member's send, and gives rank i block i of the result. They must not overlap.

        The blocks are equal, unless there are counts.
        """
        self._run(c.reduce_scatter if counts is None else c.reduce_scatterv, timeout, op, 0, send, recv, counts)

    def start_barrier(self) -> Started:
        return self._start(c.start_barrier, "sum", 0, None, None)

    def start_broadcast(self, array: BufferLike, root: int = 0) -> Started:
        return self._start(c.start_broadcast, "sum", root, *_in_place(array, self.rank != root))

    def start_reduce(self, array: BufferLike, op: Op = "sum", root: int = 0) -> Started:
        return self._start(c.start_reduce, op, root, *_in_place(array, self.rank == root))

    def start_allreduce(self, array: BufferLike, op: Op = "sum") -> Started:
        return self._start(c.start_allreduce, op, 0, None, array)

    def start_scan(self, array: BufferLike, op: Op = "sum") -> Started:
        return self._start(c.start_scan, op, 0, None, array)

    def start_exscan(self, array: BufferLike, op: Op = "sum") -> Started:
        return self._start(c.start_exscan, op, 0, None, array)

    def start_gather(self, send: BufferLike, recv: BufferLike, root: int = 0) -> Started:
        return self._start(c.start_gather, "sum", root, send, self._at(root, recv))

    def start_gatherv(self, send: BufferLike, recv: BufferLike, counts: Counts | None, root: int = 0) -> Started:
        return self._start(c.start_gatherv, "sum", root, send, self._at(root, recv), None, self._at(root, counts))

    def start_scatter(self, send: BufferLike, recv: BufferLike, root: int = 0) -> Started:
        return self._start(c.start_scatter, "sum", root, self._at(root, send), recv)

    def start_scatterv(self, send: BufferLike, counts: Counts | None, recv: BufferLike, root: int = 0) -> Started:
        return self._start(c.start_scatterv, "sum", root, self._at(root, send), recv, self._at(root, counts))

    def start_allgather(self, send: BufferLike, recv: BufferLike) -> Started:
        return self._start(c.start_allgather, "sum", 0, send, recv)

    def start_allgatherv(self, send: BufferLike, recv: BufferLike, counts: Counts) -> Started:
        return self._start(c.start_allgatherv, "sum", 0, send, recv, None, counts)

    def start_alltoall(self, send: BufferLike, recv: BufferLike) -> Started:
        return self._start(c.start_alltoall, "sum", 0, send, recv)

    def start_alltoallv(self, send: BufferLike, send_counts: Counts, recv: BufferLike, recv_counts: Counts) -> Started:
        return self._start(c.start_alltoallv, "sum", 0, send, recv, send_counts, recv_counts)

    def start_reduce_scatter(
        self, send: BufferLike, recv: BufferLike, op: Op = "sum", *, counts: Counts | None = None
    ) -> Started:
        command = c.start_reduce_scatter if counts is None else c.start_reduce_scatterv
        return self._start(command, op, 0, send, recv, counts)

    def revoke(self) -> None:
        """Makes every member's calls raise RevokedError, apart from agree, shrink and leave."""
        c.group_revoke(self._handle)

    def _fail(self, error: BaseException) -> None:
        """Revokes the group over a collective's error, unless the library has seen to that."""
        if not isinstance(error, Error | ForkError):
            self.revoke()

    def _at(self, root: int, argument: Any) -> Any:
        return argument if self.rank == root else None

    def _run(
        self,
        command: Callable[..., Any],
        timeout: float | None,
        op: str,
        root: int,
        send: BufferLike,
        recv: BufferLike,
        sent: Counts | None = None,
        received: Counts | None = None,
    ) -> None:
        try:
            if sent is not None or received is not None:
                sent, received = _pack_both(sent, received)
            command(self._handle, timeout, _REDUCTIONS[op], root, send, recv, sent, received)
        except BaseException as error:
            self._fail(error)
            raise

    def _start(
        self, command: Callable[..., Any], op: str, root: int, send: BufferLike, recv: BufferLike, *counts: Any
    ) -> Started:
        try:
            return Request(
                command(self._handle, _REDUCTIONS[op], root, send, recv, *_pack_both(*counts)), self._dropped
            )
        except BaseException as error:
            self._fail(error)
            raise


def _pack_both(sent: Counts | None = None, received: Counts | None = None) -> tuple[Any, Any]:
    return None if sent is None else pack(sent), None if received is None else pack(received)


def _in_place(array: BufferLike, written: bool) -> tuple[BufferLike, BufferLike]:
    """Gives send and recv."""
    return (None, array) if written else (array, None)
