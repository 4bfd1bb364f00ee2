"""Nodes, peers, streams and listeners. They share a module because each leads to the others."""

from __future__ import annotations

import asyncio
import contextlib
import json
import threading
from typing import TYPE_CHECKING, NamedTuple

from . import _commands as c
from ._arrays import Array, DeviceBuffer
from ._buffers import BufferLike
from ._errors import ClosedError, EndOfStreamError, Error, ForkError
from ._health import Health, Stats
from ._library import share_environment
from ._loop import Reply, finish, port, port_in_order, take
from ._native import Buffer, Handle, check
from ._receives import KEY, SENDER, SIZE, TAG, Receiver
from ._regions import Region, Remote, exposable
from ._settings import CLOSE_SECONDS, HURRIED_SECONDS, Settings, StreamSettings, encode

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

ANY_TAG = (1 << 64) - 1
"""As a receive's ``ignore``, matches every tag."""

MAX_PARTS = 8192
"""The most parts that a stream's message may have."""


class Node:
    """One end of any number of connections. Any event loop, in any thread, may use it.

    listen is the "host:port" to accept connections at: an empty host is every interface, and port 0 any
    free one. With none, the node only dials. ``async with`` closes it.
    """

    def __init__(self, listen: str = "", **settings: Unpack[Settings]) -> None:
        options = encode(Settings, {**settings, "listen": listen}, listen=str)
        share_environment()
        description, self._handle = c.new_node(options)
        made = json.loads(description)
        self.id: str = made["id"]
        """The node's identity, in hex."""
        self.address: str = made["address"]
        """For `dial`: the identity, and every place where the node may be reached."""
        self.host_port: str = made["host_port"]
        """The listener's plain "host:port", or "" for a node that only dials."""
        self._receiver = Receiver(self._handle)
        self._arrivals: Handle | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<sennit.Node {self.address}>"

    async def dial(self, address: str, *, wait: bool = True) -> Peer:
        """Connects to the node with this `address` or `host_port`, or gives the connection that exists.

        If nobody listens there, it tries until it is cancelled, or with wait=False raises RefusedError.
        """
        if not isinstance(address, str):
            raise TypeError(f"an address is a str, not a {type(address).__name__}")
        return Peer(self, await finish(c.node_dial(port(), self._handle, address, wait)))

    async def accept(self) -> Peer:
        """Gives each peer that has dialled this node, once. Messages arrive whether or not it is called."""
        check()  # before the lock, which a forked child may find held for ever
        with self._lock:
            if self._arrivals is None:
                self._arrivals = c.node_accepter(self._handle)[0]
        return Peer(self, await take(self._arrivals))

    async def recv(self, tag: int, buffer: BufferLike, *, ignore: int = 0) -> Info:
        """`Peer.recv` from any peer."""
        reply = await self._receiver.receive(c.node_recv, (), tag, ignore, buffer)
        return Info(Peer(self, reply[SENDER]), reply[TAG], reply[SIZE])

    def alloc(self, nbytes: int, *, zeroed: bool = True) -> Buffer:
        """Gives memory that peers on this host can map. Unless zeroed, it may hold an earlier buffer's bytes."""
        buffer: Buffer = c.node_alloc(self._handle, nbytes, zeroed)[0]
        return buffer

    def expose(self, memory: BufferLike, *, writable: bool = False) -> Region:
        """Lets the peers that are sent the region's key reach this memory, until the region is closed."""
        return Region(c.node_expose(self._handle, *exposable(memory, writable)))

    def peers(self) -> list[Peer]:
        """Lists the peers that are neither lost nor closed, oldest first."""
        reply = c.node_peers(self._handle)
        return [Peer(self, reply[i : i + 4]) for i in range(0, len(reply), 4)]

    def watch(self) -> Watcher:
        """Gives an arrival for each present peer, then every event from this call on."""
        return Watcher(self, *c.node_watcher(self._handle))

    def listen_streams(self, name: str, **settings: Unpack[StreamSettings]) -> Listener:
        """Takes the streams that peers open to this name. The node itself need not listen."""
        options = encode(StreamSettings, {**settings, "name": name}, name=str)
        return Listener(self, *c.node_listen(self._handle, options))

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Closes every stream and peer. Returning means that the other processes hold all that was sent.

        Otherwise it raises UndeliveredError, and has freed everything too. Cancelling it ends only the wait.
        """
        await finish(c.node_close(port(), self._handle, timeout))

    def close_when_unused(self) -> None:
        """Makes the node close itself once all its streams and listeners are closed, as dropping it does."""
        c.node_retire(self._handle)

    @property
    def closed(self) -> bool:
        """Whether a close has finished, and the port is free."""
        return bool(c.node_closed(self._handle)[0])

    def _label(self, role: str, name: str, peer: Peer | None = None) -> None:
        """Says what ``sennit status`` is to call this node, or one of its peers."""
        c.label((peer or self)._handle, role, name)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.close()
        else:
            with contextlib.suppress(Error, ForkError):  # the exception on its way is the one to tell
                await self.close(HURRIED_SECONDS)


class Peer:
    """A node's connection to another node, from `Node.dial` or `Node.accept`. It outlives any one socket.

    Two objects for one connection are equal.
    """

    def __init__(self, node: Node, description: Reply) -> None:
        self.node = node
        self.id = f"{description[1]:016x}{description[2]:016x}"
        """The other node's `Node.id`."""
        self._description, self._handle, self._key = description, description[0], description[KEY]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Peer) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<sennit.Peer {self.id[:8]}>"

    @property
    def health(self) -> Health:
        return Health(*c.peer_health(self._handle))

    def stats(self) -> Stats:
        return Stats(**json.loads(*c.peer_stats(self._handle)))

    async def send(self, tag: int, buffer: BufferLike) -> None:
        """Sends a buffer, which is the caller's again when this returns or raises.

        A message of over 64 KiB waits for its receive. A cancelled one arrives whole or not at all.
        """
        await finish(c.peer_send(port(), self._handle, tag, buffer))

    async def recv(self, tag: int, buffer: BufferLike, *, ignore: int = 0) -> Info:
        """Receives the earliest message whose tag equals this one, apart from the bits in ignore.

        If the buffer is too small, or the call is cancelled, the message stays receivable.
        """
        reply = await self.node._receiver.receive(c.peer_recv, self._description, tag, ignore, buffer)
        return Info(self, reply[TAG], reply[SIZE])

    async def take(self, tag: int, *, ignore: int = 0) -> tuple[Buffer, Info]:
        """Is `recv` for a message of any size. If a peer on this host has given or lent it, nothing is copied."""
        reply = await self.node._receiver.receive(c.peer_take, self._description, tag, ignore)
        return reply[-1], Info(self, reply[TAG], reply[SIZE])

    async def give(self, tag: int, buffer: Buffer) -> None:
        """Is `send` that spends the buffer, and on one host copies nothing. Nothing may be viewing the buffer."""
        await finish(c.peer_give(port(), self._handle, tag, buffer))

    async def lend(self, tag: int, buffer: Buffer) -> None:
        """Is `give` that leaves the buffer with both sides, read-only."""
        await finish(c.peer_lend(port(), self._handle, tag, buffer))

    async def open_region(self, key: bytes) -> Remote:
        """Gives the peer's region with this `Region.key`, or raises NoRegionError."""
        return Remote(*await finish(c.peer_open_region(port(), self._handle, key)))

    async def flush(self) -> None:
        """Waits until every message sent before has reached the other process."""
        await finish(c.peer_flush(port(), self._handle))

    async def ping(self) -> float:
        """Gives the seconds that one round trip takes."""
        return float((await finish(c.peer_ping(port(), self._handle)))[0]) / 1e9

    async def open_stream(self, name: str, **settings: Unpack[StreamSettings]) -> Stream:
        """Opens a stream to the peer's listener with this name.

        With no such listener it raises RefusedError, but waits if that node has never used streams.
        """
        options = encode(StreamSettings, {**settings, "name": name}, name=str)
        return Stream(self, (await finish(c.peer_open_stream(port(), self._handle, options)))[0])

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Closes the connection and its streams. Returning means that the other process holds all that was sent.

        Cancelling the call ends only the wait.
        """
        await finish(c.peer_close(port(), self._handle, timeout))

    def abort(self) -> None:
        """Ends the connection at once. Messages may be lost, and the other side sees PeerLostError."""
        c.peer_abort(self._handle)


class Info(NamedTuple):
    """Describes a message that was received."""

    peer: Peer
    tag: int
    size: int
    """In bytes."""


class Stream:
    """An ordered, two-way channel of messages, each a list of parts. ``async for`` reads to its end."""

    def __init__(self, peer: Peer, handle: Handle) -> None:
        self.peer = peer
        self._handle = handle

    async def write(self, *parts: BufferLike) -> None:
        """Sends the parts as one message. They are the caller's again when this returns or raises.

        It waits while the other side's window is full. A cancelled message arrives whole or not at all.
        """
        await finish(c.stream_write(port(), self._handle, *parts))

    def write_nowait(self, *parts: BufferLike) -> None:
        """Queues a message, with no limit.

        One in host memory is copied, if it and those still queued come to at most 8 MiB. Otherwise
        the parts must not change while `writing` is true.
        If it fails later, so do the writes after it, and `close`. It needs a running event loop.
        """
        operation = c.stream_post(port(), self._handle, *parts)
        if operation.done:
            operation.result()

    @property
    def writing(self) -> bool:
        """Whether any write has yet to finish."""
        return bool(c.stream_writing(self._handle)[0])

    async def read(self) -> list[BufferLike]:
        """Gives the next message. Its parts are writable memoryviews, and each is freed by itself.

        With the setting ``device``, a part that was written from GPU memory is a DeviceBuffer.
        After the last it raises EndOfStreamError, or the peer's error. Cancelling it loses nothing.
        """
        while True:
            operation = c.take(await port_in_order(), self._handle)
            try:
                if reply := await finish(operation):  # an empty one says to try again
                    return [DeviceBuffer(_on_gpu(*part)) if type(part) is tuple else part for part in reply[1:]]
            except asyncio.CancelledError:
                if operation.done and not operation.failed and (reply := operation.result()):
                    parts = (_on_gpu(*part) if type(part) is tuple else part for part in reply[1:])
                    c.stream_unread(self._handle, operation.token, *parts)
                raise

    async def close_write(self) -> None:
        """Ends this side's writing, after the writes that have started."""
        await finish(c.stream_finish(port(), self._handle))

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Drops what is unread here, finishes the writes, and waits until the other process holds them.

        If the time ends with writes still queued, it aborts the stream. Cancelling the call ends only the wait.
        """
        await finish(c.stream_close(port(), self._handle, timeout))

    def close_nowait(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Starts a `close`, whose outcome nobody hears. It needs no event loop."""
        c.stream_close(None, self._handle, timeout)

    def abort(self) -> None:
        """Ends the stream at once. Both sides may lose what they have not read."""
        c.stream_abort(self._handle)

    @property
    def closed(self) -> bool:
        """Whether the stream has ended, with nothing left to read. It needs no read in progress."""
        return bool(c.stream_closed(self._handle)[0])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[BufferLike]:
        try:
            return await self.read()
        except EndOfStreamError:
            raise StopAsyncIteration from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.close()
        else:
            with contextlib.suppress(ForkError):  # the exception on its way is the one to tell
                self.close_nowait()


def _on_gpu(keeper: Handle, address: int, nbytes: int) -> Array:
    return Array(address, nbytes, None, keeper)


class Listener:
    """Takes the streams that peers open to one name. ``async for`` accepts until it is closed."""

    def __init__(self, node: Node, handle: Handle) -> None:
        self._node, self._handle = node, handle

    async def accept(self) -> Stream:
        reply = await take(self._handle)
        return Stream(Peer(self._node, reply[1:]), reply[0])

    def close(self) -> None:
        """Frees the name, and aborts the streams that nobody has accepted. The others stay open."""
        c.listener_close(self._handle)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Stream:
        try:
            return await self.accept()
        except ClosedError:
            raise StopAsyncIteration from None


class Event(NamedTuple):
    """A peer's arrival, or a change in its health."""

    peer: Peer
    health: Health
    arrived: bool
    missed: int
    """Counts the events dropped before this one, from a watcher that fell 65,536 behind."""


class Watcher:
    """The events of a node's peers, for ``async for``. It ends when the node has closed."""

    def __init__(self, node: Node, handle: Handle) -> None:
        self._node, self._handle = node, handle

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        try:
            reply = await take(self._handle)
        except ClosedError:
            raise StopAsyncIteration from None
        health, arrived, missed = reply[:3]
        return Event(Peer(self._node, reply[3:]), Health(health), bool(arrived), missed)
