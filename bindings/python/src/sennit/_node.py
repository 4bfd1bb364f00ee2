"""Nodes, peers, streams and listeners. They share a module because each leads to the others."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from typing import NamedTuple, Self, Unpack

from ._buffers import Buffer, sendable
from ._calls import Handle, Reply, ask
from ._errors import ClosedError, EndOfStreamError, Error, ForkError
from ._health import Health, Stats
from ._library import library
from ._loop import call, read, start, take
from ._ports import block
from ._receives import PEER_KEY, SIZE, TAG, Receiver
from ._settings import CLOSE_SECONDS, HURRIED_SECONDS, Settings, StreamSettings, encode, share_environment, word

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
        reply = block(b"node", None, (), options)
        made = reply.json()
        self.id: str = made["id"]
        """The node's identity, in hex."""
        self.address: str = made["address"]
        """For `dial`: the identity, and every place where the node may be reached."""
        self.host_port: str = made["host_port"]
        """The listener's plain "host:port", or "" for a node that only dials."""
        self._handle = reply.handles[0]
        self._receiver = Receiver()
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
        return self._peer(await call(b"node.dial", self._handle, (bool(wait),), (address.encode(),)))

    async def accept(self) -> Peer:
        """Gives each peer that has dialled this node, once. Messages arrive whether or not it is called."""
        library()  # before the lock, which a forked child may find held for ever
        with self._lock:
            if self._arrivals is None:
                self._arrivals = ask(b"node.accepter", self._handle).handles[0]
        return self._peer(await take(self._arrivals))

    async def recv(self, tag: int, buffer: Buffer, *, ignore: int = 0) -> Info:
        """`Peer.recv` from any peer."""
        reply = await self._receiver.receive(self._handle, None, tag, ignore, buffer)
        return Info(self._peer(reply), reply.words[TAG], reply.words[SIZE])

    def peers(self) -> list[Peer]:
        """Lists the peers that are neither lost nor closed, oldest first."""
        reply = ask(b"node.peers", self._handle)
        return [Peer(self, handle, reply.words[3 * i : 3 * i + 3]) for i, handle in enumerate(reply.handles)]

    def watch(self) -> Watcher:
        """Gives an arrival for each present peer, then every event from this call on."""
        return Watcher(self, ask(b"node.watcher", self._handle).handles[0])

    def listen_streams(self, name: str, **settings: Unpack[StreamSettings]) -> Listener:
        """Takes the streams that peers open to this name. The node itself need not listen."""
        options = encode(StreamSettings, {**settings, "name": name}, name=str)
        return Listener(self, ask(b"node.listen", self._handle, (), options).handles[0])

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Closes every stream and peer. Returning means that the other processes hold all that was sent.

        Otherwise it raises UndeliveredError, and has freed everything too. Cancelling it ends only the wait.
        """
        await call(b"node.close", self._handle, timeout=timeout)

    def close_when_unused(self) -> None:
        """Makes the node close itself once all its streams and listeners are closed, as dropping it does."""
        ask(b"node.retire", self._handle)

    @property
    def closed(self) -> bool:
        """Whether a close has finished, and the port is free."""
        return bool(ask(b"node.closed", self._handle).words[0])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.close()
        else:
            with contextlib.suppress(Error, ForkError):  # the exception on its way is the one to tell
                await self.close(HURRIED_SECONDS)

    def _peer(self, reply: Reply) -> Peer:
        return Peer(self, reply.handles[-1], reply.words)


class Peer:
    """A node's connection to another node, from `Node.dial` or `Node.accept`. It outlives any one socket.

    Two objects for one connection are equal.
    """

    def __init__(self, node: Node, handle: Handle, words: Sequence[int]) -> None:
        self.node = node
        self.id = f"{words[0]:016x}{words[1]:016x}"
        """The other node's `Node.id`."""
        self._handle, self._key = handle, words[PEER_KEY]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Peer) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<sennit.Peer {self.id[:8]}>"

    @property
    def health(self) -> Health:
        return Health[str(ask(b"peer.health", self._handle).data, "ascii").upper()]

    def stats(self) -> Stats:
        return Stats(**ask(b"peer.stats", self._handle).json())

    async def send(self, tag: int, buffer: Buffer) -> None:
        """Sends a buffer, which is the caller's again when this returns or raises.

        A message of over 64 KiB waits for its receive. A cancelled one arrives whole or not at all.
        """
        await call(b"peer.send", self._handle, (word("tag", tag),), (sendable(buffer),))

    async def recv(self, tag: int, buffer: Buffer, *, ignore: int = 0) -> Info:
        """Receives the earliest message whose tag equals this one, apart from the bits in ignore.

        If the buffer is too small, or the call is cancelled, the message stays receivable.
        """
        reply = await self.node._receiver.receive(self._handle, self._key, tag, ignore, buffer)
        return Info(self, reply.words[TAG], reply.words[SIZE])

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
        options = encode(StreamSettings, {**settings, "name": name}, name=str)
        return Stream(self, (await call(b"peer.open", self._handle, (), options)).handles[0])

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Closes the connection and its streams. Returning means that the other process holds all that was sent.

        Cancelling the call ends only the wait.
        """
        await call(b"peer.close", self._handle, timeout=timeout)

    def abort(self) -> None:
        """Ends the connection at once. Messages may be lost, and the other side sees PeerLostError."""
        ask(b"peer.abort", self._handle)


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

    async def write(self, *parts: Buffer) -> None:
        """Sends the parts as one message. They are the caller's again when this returns or raises.

        It waits while the other side's window is full. A cancelled message arrives whole or not at all.
        """
        await call(b"stream.write", self._handle, (), [sendable(part) for part in parts])

    def write_nowait(self, *parts: Buffer) -> None:
        """Queues a message, with no limit. The parts must not change while `writing` is true.

        If it fails later, so do the writes after it, and `close`. It needs a running event loop.
        """
        operation = start(b"stream.post", self._handle, (), [sendable(part) for part in parts])
        if operation.reply is not None:
            operation.reply.checked()

    @property
    def writing(self) -> bool:
        """Whether any write has yet to finish."""
        return bool(ask(b"stream.writing", self._handle).words[0])

    async def read(self) -> list[Buffer]:
        """Gives the next message. Its parts are writable memoryviews, and each of 4 KiB or more is freed by itself.

        With the setting ``device``, a part that was written from GPU memory is a DeviceBuffer.
        After the last it raises EndOfStreamError, or the peer's error. Cancelling it loses nothing.
        """
        return await read(self._handle)

    async def close_write(self) -> None:
        """Ends this side's writing, after the writes that have started."""
        await call(b"stream.finish", self._handle)

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Drops what is unread here, finishes the writes, and waits until the other process holds them.

        If the time ends with writes still queued, it aborts the stream. Cancelling the call ends only the wait.
        """
        await call(b"stream.close", self._handle, timeout=timeout)

    def close_nowait(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Starts a `close`, whose outcome nobody hears. It needs no event loop."""
        ask(b"stream.close", self._handle, timeout=timeout)

    def abort(self) -> None:
        """Ends the stream at once. Both sides may lose what they have not read."""
        ask(b"stream.abort", self._handle)

    @property
    def closed(self) -> bool:
        """Whether the stream has ended, with nothing left to read. It needs no read in progress."""
        return bool(ask(b"stream.closed", self._handle).words[0])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Buffer]:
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


class Listener:
    """Takes the streams that peers open to one name. ``async for`` accepts until it is closed."""

    def __init__(self, node: Node, handle: Handle) -> None:
        self._node, self._handle = node, handle

    async def accept(self) -> Stream:
        reply = await take(self._handle)
        return Stream(self._node._peer(reply), reply.handles[0])

    def close(self) -> None:
        """Frees the name, and aborts the streams that nobody has accepted. The others stay open."""
        ask(b"listener.close", self._handle)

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
        event = reply.json()
        return Event(self._node._peer(reply), Health[event["health"].upper()], event["arrived"], event["missed"])
