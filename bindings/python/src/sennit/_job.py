"""The ranks of a job. These calls block, release the GIL while they wait, and can be ended by Ctrl-C."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _commands as c
from ._buffers import BufferLike
from ._collectives import Collectives, pack
from ._errors import Error, ForkError, exception
from ._events import GroupWatcher
from ._library import share_environment
from ._native import Buffer, Handle, is_usable
from ._regions import Window, exposable
from ._requests import Dropped, Received, Request, reap
from ._settings import CLOSE_SECONDS, HURRIED_SECONDS, Settings, encode

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

ANY_SOURCE = -1
"""As the rank to receive from, matches every member. The receive raises AloneError once no other is left."""

ANY_OR_GONE = -(2**31)
"""Is ANY_SOURCE, but the receive also raises PeerLostError or PeerClosedError once for each member that goes."""

_new = tuple.__new__  # which takes half of the time of a NamedTuple's own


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
    reply = c.join(options)
    for name, value in json.loads(reply[0])["environment"].items():  # so that no child takes itself for this rank
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
    return Group(*reply)


class Group(Collectives):
    """Some of a job's processes, numbered from 0. ``with`` leaves it.

    Every member must call the same collectives in the same order. One that fails, for whatever reason,
    revokes the group. A call that outlasts its timeout, in seconds, raises TimeoutError.
    """

    def __init__(self, description: str, handle: Handle, dropped: Dropped | None = None) -> None:
        made = json.loads(description)
        self.rank: int = made["rank"]
        self.size = len(made["world"])
        self.world_ranks: tuple[int, ...] = tuple(made["world"])
        """The rank that each member had at `join`. A newcomer's is one that no process of the job has had."""
        self._handle, self._dropped = handle, dropped or Dropped()

    def __repr__(self) -> str:
        return f"<sennit.Group rank {self.rank} of {self.size}>"

    @property
    def newcomers(self) -> int:
        """How many processes wait to be admitted. Members can differ, so settle on one answer before `grow`."""
        return int(c.group_newcomers(self._handle)[0])

    @property
    def door(self) -> str:
        """An address at which a process with the job's secret can ask to `join`."""
        return str(c.group_door(self._handle)[0])

    @property
    def error(self) -> Exception | None:
        """Why the group can no longer be used, such as a RevokedError, or None. It does not wait."""
        reply = c.group_error(self._handle)
        return exception(json.loads(reply[0])) if reply else None

    def watch(self) -> GroupWatcher:
        """Gives the group's events, starting with the departures so far. It connects this rank to every member."""
        return GroupWatcher(*c.group_watch(self._handle))

    def send(self, to: int, tag: int, buffer: BufferLike, *, timeout: float | None = None) -> None:
        """Sends to a rank. A message of over 64 KiB waits for its receive."""
        c.group_send(self._handle, timeout, to, tag, buffer)

    def recv(self, source: int, tag: int, buffer: BufferLike, *, timeout: float | None = None) -> Received:
        """Receives from a rank, from ANY_SOURCE or from ANY_OR_GONE."""
        return _new(Received, c.group_recv(self._handle, timeout, source, tag, buffer))

    def start_send(self, to: int, tag: int, buffer: BufferLike) -> Request[None]:
        """Starts a `send`. It never waits, even for the two ranks to connect."""
        return Request(c.group_start_send(self._handle, to, tag, buffer), self._dropped)

    def start_recv(self, source: int, tag: int, buffer: BufferLike) -> Request[Received]:
        """Starts a `recv`, from a rank or from ANY_SOURCE."""
        return Request(c.group_start_recv(self._handle, source, tag, buffer), self._dropped)

    def take(self, source: int, tag: int, *, timeout: float | None = None) -> tuple[Buffer, Received]:
        """Is `recv` for a message of any size. If a rank of this host has given it, nothing is copied."""
        reply = c.group_take(self._handle, timeout, source, tag)
        return reply[3], _new(Received, reply[:3])

    def alloc(self, nbytes: int, *, zeroed: bool = True) -> Buffer:
        """Gives memory that the ranks of this host can map. Unless zeroed, it may hold an earlier buffer's bytes."""
        buffer: Buffer = c.group_alloc(self._handle, nbytes, zeroed)[0]
        return buffer

    def give(self, to: int, tag: int, buffer: Buffer, *, timeout: float | None = None) -> None:
        """Is `send` that spends the buffer, and on one host copies nothing. Nothing may be viewing the buffer."""
        c.group_give(self._handle, timeout, to, buffer, tag)

    def broadcast_buffer(self, buffer: Buffer | None, root: int = 0, *, timeout: float | None = None) -> Buffer:
        """Gives every member root's buffer, read-only, with one copy for each host. Others pass None."""
        try:
            result: Buffer = (*c.group_broadcast_buffer(self._handle, timeout, root, self._at(root, buffer)), buffer)[0]
            return result
        except BaseException as error:
            self._fail(error)
            raise

    def expose(self, memory: BufferLike, *, writable: bool = False, timeout: float | None = None) -> Window:
        """Is a collective that lets every member reach the others' memory. The sizes may differ."""
        try:
            return Window(c.group_new_window(self._handle, *exposable(memory, writable)), timeout)
        except BaseException as error:
            self._fail(error)
            raise

    def split(self, color: int, key: int = 0, *, timeout: float | None = None) -> Group | None:
        """Gives a group of the members that pass the same color, ordered by key; None for a negative color."""
        try:
            reply = c.group_split(self._handle, timeout, color, key)
        except BaseException as error:
            self._fail(error)
            raise
        return Group(*reply) if reply else None

    def dup(self, *, timeout: float | None = None) -> Group:
        """Gives a group of the same members, whose messages and collectives never meet this one's."""
        twin = self.split(0, timeout=timeout)
        assert twin is not None
        return twin

    def subgroup(self, name: str, ranks: Iterable[int]) -> Group:
        """Gives a group of these members, in this order. Only they call it, and it does not wait.

        A name serves once for the same ranks.
        """
        return Group(*c.group_subgroup(self._handle, name, pack(ranks)))

    def agree(self, ok: bool, *, timeout: float | None = None) -> bool:
        """Gives every survivor the same answer: whether all that took part passed True."""
        return bool(c.group_agree(self._handle, timeout, ok)[0])

    def shrink(self, *, timeout: float | None = None) -> Group:
        """Gives every survivor the same new group, which takes this one's place."""
        description, handle = c.group_shrink(self._handle, timeout)
        shrunk = Group(description, handle, self._dropped)
        reap()
        self._dropped.failure = None  # the program has dealt with what went wrong
        return shrunk

    def grow(self, size: int, *, timeout: float | None = None) -> Group:
        """Waits until newcomers bring the job's group to size ranks. The new group takes this one's place.

        Members keep their ranks, and a dead one counts, so `shrink` first. If a member's timeout ends while
        there are too few newcomers, all get NotGrownError, which alone leaves the group as it was.
        """
        try:
            reply = c.group_grow(self._handle, timeout, size)
            return Group(reply[0], reply[1], self._dropped) if reply else self
        except BaseException as error:
            self._fail(error)
            raise

    def leave(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Leaves the group, or the last to take its place. Returning means that all that was sent has arrived.

        It raises MismatchError if ranks turn out to have disagreed on a collective.
        """
        if is_usable():
            reap()
        failure = self._dropped.failure
        try:
            c.group_leave(self._handle, timeout)
        finally:
            if is_usable():
                reap()
            self._dropped.failure = None  # leaving has either told of these, or caused them
        if failure:
            raise failure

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
