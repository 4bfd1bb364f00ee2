"""Peers and tagged messages."""

from __future__ import annotations

import asyncio
import bisect
import ctypes
import enum
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from ._buffers import Buffer, address, room_for, sendable, unpack, view
from ._calls import Handle, Reply, ask
from ._errors import InterruptError, TruncatedError
from ._library import library
from ._loop import call, finish, start
from ._ports import Operation
from ._settings import STREAM_TYPES, StreamSettings, encode, word
from ._stream import CLOSE_SECONDS, Stream

if TYPE_CHECKING:
    from ._node import Node

ANY_TAG = (1 << 64) - 1
"""As a receive's ``ignore``, matches every tag."""


class Health(enum.Enum):
    """What the evidence says of a peer."""

    ALIVE = 0
    STALLED = 1
    """Its kernel answers, and its process does not. Operations wait."""
    UNREACHABLE = 2
    """Nothing answers. Operations wait while it is redialled."""
    LOST = 3
    CLOSED = 4


class Info(NamedTuple):
    """Describes a message that was received."""

    peer: Peer
    tag: int
    size: int
    """In bytes."""


class Stats(NamedTuple):
    """Describes a peer's connection, and counts its traffic."""

    transport: str
    """"shm", "tcp" or "self"."""
    fallback: str
    """Why a TCP peer does not use shared memory."""
    tls: bool
    """The nodes have checked each other's certificates."""
    links: int
    messages_sent: int
    messages_received: int
    bytes_sent: int
    bytes_received: int
    resumes: int
    """How often a new link took over from one that broke."""
    encrypted: bool


class Peer:
    """A node's connection to another node, from `Node.dial` or `Node.accept`. It outlives any one socket.

    Two objects for one connection are equal.
    """

    def __init__(self, node: Node, handle: Handle, words: Sequence[int]) -> None:
        self.node = node
        self.id = f"{words[0]:016x}{words[1]:016x}"
        """The other node's `Node.id`."""
        self._handle, self._key = handle, words[2]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Peer) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<sennit.Peer {self.id[:8]}>"

    @property
    def health(self) -> Health:
        return Health(ask(b"peer.health", self._handle).words[0])

    def stats(self) -> Stats:
        return Stats(**ask(b"peer.stats", self._handle).facts())

    async def send(self, tag: int, buffer: Buffer) -> None:
        """Sends a buffer, which is the caller's again when this returns or raises.

        A message of over 64 KiB waits for its receive. A cancelled one arrives whole or not at all.
        """
        await call(b"peer.send", self._handle, (word("tag", tag),), (sendable(buffer),))

    async def recv(self, tag: int, buffer: Buffer, *, ignore: int = 0) -> Info:
        """Receives the earliest message whose tag equals this one, apart from the bits in ignore.

        If the buffer is too small, or the call is cancelled, the message stays receivable.
        """
        return await self.node._receiver.receive(self.node, self, tag, ignore, buffer)

    async def flush(self) -> None:
        """Waits until every message sent before has reached the other process."""
        await call(b"peer.flush", self._handle)

    async def ping(self) -> float:
        """Gives the seconds that one round trip takes."""
        return (await call(b"peer.ping", self._handle)).words[0] / 1e9

    async def open_stream(self, name: str, **settings: Unpack[StreamSettings]) -> Stream:
        """Opens a stream to the peer's listener with this name.

        With no such listener it raises RefusedError, but waits if that node has never used streams.
        """
        reply = await call(
            b"peer.open", self._handle, (), encode(STREAM_TYPES | {"name": str}, {**settings, "name": name})
        )
        return Stream(self, reply.handles[0])

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Closes the connection and its streams. Returning means that the other process holds all that was sent.

        Cancelling the call ends only the wait.
        """
        await call(b"peer.close", self._handle, timeout=timeout)

    def abort(self) -> None:
        """Ends the connection at once. Messages may be lost, and the other side sees PeerLostError."""
        ask(b"peer.abort", self._handle)


class _Match(NamedTuple):
    peer: int | None
    tag: int
    ignore: int

    def takes(self, leftover: _Leftover) -> bool:
        return self.peer in (None, leftover.words[2]) and (self.tag ^ leftover.tag) & ~self.ignore == 0


class _Leftover(NamedTuple):
    """A message, with its peer in a form that does not refer to the node."""

    handle: Handle
    words: Sequence[int]
    tag: int
    data: bytes
    token: int  # of its receive; they matched in this order, whatever the order of their cancellations


class Receiver:
    """One node's tagged receives.

    A task can be cancelled after its receive has completed, and before it has run again. The library
    cannot take that message back, so a copy waits here for the next receive that matches.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leftovers: list[_Leftover] = []
        self._posted: dict[Operation, _Match] = {}

    async def receive(self, node: Node, peer: Peer | None, tag: int, ignore: int, buffer: Buffer) -> Info:
        library()  # before the lock, which a forked child may find held for ever
        elements = view(buffer, writable=True)
        memory = room_for(elements)
        match = _Match(peer._key if peer else None, word("tag", tag), word("ignore", ignore))
        name, target = (b"peer.recv", peer._handle) if peer else (b"node.recv", node._handle)
        while True:
            with self._lock:
                if self._leftovers and (info := self._take_leftover(node, match, memory)):
                    unpack(memory, elements, info.size)
                    return info
                operation = start(name, target, match[1:], (memory,))
                self._posted[operation] = match
            try:
                reply = await finish(operation)
            except InterruptError:
                continue
            except asyncio.CancelledError:
                if operation.reply is not None and not operation.reply.failed:
                    self._keep(peer, operation.token, operation.reply, memory)
                raise
            finally:
                del self._posted[operation]
            unpack(memory, elements, reply.words[4])
            return Info(peer or Peer(node, reply.handles[0], reply.words), reply.words[3], reply.words[4])

    def _take_leftover(self, node: Node, match: _Match, memory: memoryview) -> Info | None:
        for i, leftover in enumerate(self._leftovers):
            if not match.takes(leftover):
                continue
            size = len(leftover.data)
            if size > memory.nbytes:
                error = TruncatedError(f"a message of {size} bytes does not fit a buffer of {memory.nbytes}")
                error.message_bytes, error.buffer_bytes = size, memory.nbytes
                raise error
            ctypes.memmove(address(memory), leftover.data, size)
            del self._leftovers[i]
            return Info(Peer(node, leftover.handle, leftover.words), leftover.tag, size)
        return None

    def _keep(self, peer: Peer | None, token: int, reply: Reply, memory: memoryview) -> None:
        data = memory.tobytes()[: reply.words[4]]
        leftover = _Leftover(peer._handle if peer else reply.handles[0], reply.words, reply.words[3], data, token)
        with self._lock:
            bisect.insort(self._leftovers, leftover, key=lambda each: each.token)
            for operation, match in list(self._posted.items()):
                if match.takes(leftover):
                    operation.cancel(wait=True)  # so that it looks here
