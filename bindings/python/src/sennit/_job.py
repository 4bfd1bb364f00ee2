"""The ranks of a job. These calls block, release the GIL while they wait, and can be ended by Ctrl-C."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Literal, NamedTuple, Self, TypeAlias, Unpack, get_args

from ._buffers import Buffer, View, address, is_bfloat16, packed, room_for, unpack, view
from ._calls import Reply, ask
from ._errors import Error, ForkError
from ._events import GroupWatcher
from ._ports import block
from ._settings import CLOSE_SECONDS, HURRIED_SECONDS, Settings, encode, share_environment, word

ANY_SOURCE = -1
"""As the rank to receive from, matches every member. The receive raises AloneError once no other is left."""

ANY_OR_GONE = -(2**31)
"""Is ANY_SOURCE, but the receive also raises PeerLostError or PeerClosedError once for each member that goes."""

Op: TypeAlias = Literal["sum", "prod", "min", "max", "avg", "and", "or", "xor"]

_OPS: tuple[str, ...] = get_args(Op)

# The library's name for each type of number, by a buffer's format and item size.
_NUMBERS = {
    (order + code, size): f"{family}{8 * size}"
    for family, codes in {"uint": "BHILQN", "int": "bhilqn", "float": "efd"}.items()
    for code in codes
    for size in (1, 2, 4, 8)
    for order in ("", "@", "=", "<" if sys.byteorder == "little" else ">")
} | {("bfloat16", 2): "bfloat16"}

_HALVES = "float16", "bfloat16"


def join(
    *,
    listen: str = "",
    rank: int | None = None,
    size: int | None = None,
    root: str = "",
    job: str = "",
    door: str = "",
    timeout: float | None = None,
    **settings: Unpack[Settings],
) -> Group:
    """Waits for the other ranks that the launcher has started. With no launcher, it gives a job of one rank.

    rank, size, root (rank 0's "host:port") and job (a name) take the place of a launcher's. The default
    timeout is SENNIT_JOIN_TIMEOUT, or two minutes.

    door, an address from `Group.door`, makes this process a newcomer to a running job, as SENNIT_DOOR does.
    A newcomer waits until the members admit it, and gets the group that their `Group.grow` gives.
    """
    if (rank is None) != (size is None):
        raise TypeError("rank and size go together")
    if door and (rank is not None or root):
        raise TypeError("door does not go with rank, size or root: a newcomer gets its rank from the job")
    own = {"listen": listen, "rank": rank, "size": size, "root": root, "job": job, "door": door, "timeout": timeout}
    given = {name: value for name, value in {**settings, **own}.items() if value is not None}
    options = encode(Settings, given, listen=str, rank=int, size=int, root=str, job=str, door=str, timeout=float)
    share_environment()
    reply = block(b"join", None, (), options)
    for name, value in reply.json()["environment"].items():  # so that no child takes itself for this rank
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
    return Group(reply)


class Received(NamedTuple):
    """Describes a message from a rank."""

    rank: int
    tag: int
    size: int
    """In bytes."""


class Group:
    """Some of a job's processes, numbered from 0. ``with`` leaves it.

    Every member must call the same collectives in the same order. One that fails, for whatever reason,
    revokes the group. A call that outlasts its timeout, in seconds, raises TimeoutError.
    """

    def __init__(self, reply: Reply) -> None:
        made = reply.json()
        self.rank: int = made["rank"]
        self.size = len(made["world"])
        self.world_ranks: tuple[int, ...] = tuple(made["world"])
        """The rank that each member had at `join`. A newcomer's is one that no process of the job has had."""
        self._handle = reply.handles[0]

    def __repr__(self) -> str:
        return f"<sennit.Group rank {self.rank} of {self.size}>"

    @property
    def newcomers(self) -> int:
        """How many processes wait to be admitted. Members can differ, so settle on one answer before `grow`."""
        return ask(b"group.newcomers", self._handle).words[0]

    @property
    def door(self) -> str:
        """An address at which a process with the job's secret can ask to `join`."""
        return str(ask(b"group.door", self._handle).json())

    def watch(self) -> GroupWatcher:
        """Gives the group's events, starting with the departures so far. It connects this rank to every member."""
        return GroupWatcher(ask(b"group.watch", self._handle).handles[0])

    def send(self, to: int, tag: int, buffer: Buffer, *, timeout: float | None = None) -> None:
        """Sends to a rank. A message of over 64 KiB waits for its receive."""
        args = self._member("to", to), word("tag", tag)
        block(b"group.send", self._handle, args, (packed(view(buffer)),), timeout)

    def recv(self, source: int, tag: int, buffer: Buffer, *, timeout: float | None = None) -> Received:
        """Receives from a rank, from ANY_SOURCE or from ANY_OR_GONE."""
        from_any = source in (ANY_SOURCE, ANY_OR_GONE)
        rank = word("source", source, signed=True) if from_any else self._member("source", source)
        elements = view(buffer, writable=True)
        room = room_for(elements)
        received = Received(*block(b"group.recv", self._handle, (rank, word("tag", tag)), (room,), timeout).words)
        unpack(room, elements, received.size)
        return received

    def barrier(self, *, timeout: float | None = None) -> None:
        """Returns once every member has called it."""
        block(b"group.barrier", self._handle, timeout=timeout)

    def broadcast(self, array: Buffer, root: int = 0, *, timeout: float | None = None) -> None:
        """Copies root's array to every member's."""
        self._collect("broadcast", timeout, [(array, self.rank != root)], root=root)

    def reduce(self, array: Buffer, op: Op = "sum", root: int = 0, *, timeout: float | None = None) -> None:
        """Combines every member's array, and leaves the result in root's."""
        self._collect("reduce", timeout, [(array, self.rank == root)], op, root)

    def allreduce(self, array: Buffer, op: Op = "sum", *, timeout: float | None = None) -> None:
        """Combines every member's array, and leaves the same bits in each."""
        self._collect("allreduce", timeout, [(array, True)], op)

    def scan(self, array: Buffer, op: Op = "sum", *, timeout: float | None = None) -> None:
        """Replaces each member's array with the combination of those up to and including its own."""
        self._collect("scan", timeout, [(array, True)], op)

    def gather(self, send: Buffer, recv: Buffer | None, root: int = 0, *, timeout: float | None = None) -> None:
        """Collects every member's send in root's recv, in the order of the ranks. Others may pass None."""
        self._collect("gather", timeout, [(send, False), (recv, True) if self.rank == root else None], root=root)

    def scatter(self, send: Buffer | None, recv: Buffer, root: int = 0, *, timeout: float | None = None) -> None:
        """Gives each member its block of root's send. Others may pass None for that."""
        self._collect("scatter", timeout, [(send, False) if self.rank == root else None, (recv, True)], root=root)

    def allgather(self, send: Buffer, recv: Buffer, *, timeout: float | None = None) -> None:
        """Collects every member's send in every member's recv, in the order of the ranks."""
        self._collect("allgather", timeout, [(send, False), (recv, True)])

    def alltoall(self, send: Buffer, recv: Buffer, *, timeout: float | None = None) -> None:
        """Sends block i of send to rank i, and puts rank i's in block i of recv. They must not overlap."""
        self._collect("alltoall", timeout, [(send, False), (recv, True)])

    def reduce_scatter(self, send: Buffer, recv: Buffer, op: Op = "sum", *, timeout: float | None = None) -> None:
        """Combines every member's send, and gives rank i block i of the result. They must not overlap."""
        self._collect("reduce_scatter", timeout, [(send, False), (recv, True)], op)

    def split(self, color: int, key: int = 0, *, timeout: float | None = None) -> Group | None:
        """Gives a group of the members that pass the same color, ordered by key; None for a negative color."""
        args = word("color", color, signed=True), word("key", key, signed=True)
        reply = block(b"group.split", self._handle, args, timeout=timeout)
        return Group(reply) if reply.handles else None

    def agree(self, ok: bool, *, timeout: float | None = None) -> bool:
        """Gives every survivor the same answer: whether all that took part passed True."""
        return bool(block(b"group.agree", self._handle, (bool(ok),), timeout=timeout).words[0])

    def shrink(self, *, timeout: float | None = None) -> Group:
        """Gives every survivor the same new group, which takes this one's place."""
        return Group(block(b"group.shrink", self._handle, timeout=timeout))

    def grow(self, size: int, *, timeout: float | None = None) -> Group:
        """Waits until newcomers bring the job's group to size ranks. The new group takes this one's place.

        Members keep their ranks, and a dead one counts, so `shrink` first. If a member's timeout ends while
        there are too few newcomers, all get NotGrownError, which alone leaves the group as it was.
        """
        try:
            reply = block(b"group.grow", self._handle, (word("size", size, signed=True),), timeout=timeout)
            return Group(reply) if reply.handles else self
        except (TypeError, ValueError, KeyboardInterrupt):
            self.revoke()  # or the others would wait for this rank, here or in the grown group
            raise

    def revoke(self) -> None:
        """Makes every member's calls raise RevokedError, apart from agree, shrink and leave."""
        ask(b"group.revoke", self._handle)

    def leave(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Leaves the group, or the last to take its place. Returning means that all that was sent has arrived.

        It raises MismatchError if ranks turn out to have disagreed on a collective.
        """
        block(b"group.leave", self._handle, timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            self.leave()
        elif isinstance(error, SystemExit) and error.code in (None, 0):  # a success, which must not hide a failure
            with contextlib.suppress(ForkError):
                self.leave()
        else:
            with contextlib.suppress(Error, ForkError, TimeoutError):  # the exception on its way is the one to tell
                self.leave(HURRIED_SECONDS)

    def _member(self, name: str, rank: int) -> int:
        if word(name, rank, signed=True) >= self.size:
            raise ValueError(f"{name} is {rank}, and the ranks are 0 to {self.size - 1}")
        return word(name, rank)

    def _collect(
        self,
        kind: str,
        timeout: float | None,
        arrays: list[tuple[Buffer, bool] | None],
        op: Op | None = None,
        root: int = 0,
    ) -> None:
        """Each array comes with whether it is written, or is None if this member does not use it."""
        try:
            buffers: list[View] = []
            used, formats, written = [], [], None
            in_place = kind in ("reduce", "allreduce", "scan")
            for each in arrays:
                if each is None:
                    buffers.append(memoryview(b""))
                    continue
                array, is_written = each
                used.append(elements := view(array, writable=is_written))
                formats.append(_format(array, elements))
                buffers.append(room_for(elements, filled=in_place) if is_written else packed(elements))
                if is_written:
                    written = buffers[-1], elements, elements.nbytes
            if kind in ("alltoall", "reduce_scatter") and _overlap(*buffers):
                raise ValueError("send and recv overlap")
            element_type, args = _element_type(used, formats, op), (self._member("root", root),)
            if len(used) == 2:
                _check_lengths(kind, self.size, *used)
            names = kind.encode(), (op or "sum").encode(), element_type.encode()
            block(b"group.collect", self._handle, args, (*names, *buffers), timeout)
        except (TypeError, ValueError, MemoryError, KeyboardInterrupt):
            self.revoke()  # or the others would wait for this rank
            raise
        if written:
            unpack(*written)


def _overlap(a: View, b: View) -> bool:
    return address(a) < address(b) + b.nbytes and address(b) < address(a) + a.nbytes


def _check_lengths(kind: str, ranks: int, send: View, recv: View) -> None:
    sent, received = send.nbytes // send.itemsize, recv.nbytes // recv.itemsize
    if kind in ("gather", "allgather"):
        fits = sent * ranks == received
    else:
        fits = sent == received * (1 if kind == "alltoall" else ranks)
    if not fits:
        raise ValueError(f"send has {sent} elements and recv {received}, which are not equal blocks for {ranks} ranks")


def _format(array: Buffer, elements: View) -> str:
    """Gives a buffer's format. The buffer protocol has none for bfloat16, so that goes by its name."""
    if elements.itemsize == 2 and is_bfloat16(array):
        return "bfloat16" if array.dtype.isnative else f"{array.dtype.byteorder}bfloat16"
    return elements.format


def _element_type(arrays: list[View], formats: list[str], op: str | None) -> str:
    """Names the arrays' type. What is not a number can still be moved, as bytes, and so are the half types."""
    first, last, size = formats[0], formats[-1], arrays[0].itemsize
    number = _NUMBERS.get((first, size))
    if (number or first) != _NUMBERS.get((last, arrays[-1].itemsize), last):
        raise TypeError(f"send and recv differ in type: {first!r} and {last!r}")
    if op is None and number in _HALVES:
        number = None
    if number and any(array.c_contiguous and address(array) % size for array in arrays):
        raise ValueError(f"an array is not aligned to its elements of {size} bytes")
    if op is not None and op not in _OPS:
        raise ValueError(f"op is {op!r}, and must be one of {', '.join(_OPS)}")
    if op is not None and not number:
        raise TypeError(
            f"{op} needs integers, float16, bfloat16, float32 or float64 in native byte order, not format {first!r}"
        )
    if op == "avg" and "int" in str(number):
        raise TypeError(f"avg needs floating-point numbers, not {number}")
    return number or "uint8"
