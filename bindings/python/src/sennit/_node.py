"""Nodes, and the events of their peers."""

from __future__ import annotations

import contextlib
import threading
from typing import NamedTuple, Self, Unpack

from ._buffers import Buffer
from ._calls import Handle, Reply, ask
from ._errors import ClosedError, Error, ForkError
from ._library import library
from ._loop import call, take
from ._peer import Health, Info, Peer, Receiver
from ._ports import block
from ._settings import NODE_TYPES, STREAM_TYPES, Settings, StreamSettings, encode, share_environment
from ._stream import CLOSE_SECONDS, Listener


class Node:
    """One end of any number of connections. Any event loop, in any thread, may use it.

    listen is the "host:port" to accept connections at: an empty host is every interface, and port 0 any
    free one. With none, the node only dials. ``async with`` closes it.
    """

    def __init__(self, listen: str = "", **settings: Unpack[Settings]) -> None:
        options = encode(NODE_TYPES | {"listen": str}, {**settings, "listen": listen})
        share_environment()
        reply = block(b"node", None, (), options)
        facts = reply.facts()
        self.id: str = facts["id"]
        """The node's identity, in hex."""
        self.address: str = facts["address"]
        """For `dial`: the identity, and every place where the node may be reached."""
        self.host_port: str = facts["host_port"]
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
        return self._peer(await call(b"node.dial", self._handle, (bool(wait),), (memoryview(address.encode()),)))

    async def accept(self) -> Peer:
        """Gives each peer that has dialled this node, once. Messages arrive whether or not it is called."""
        library()  # before the lock, which a forked child may find held for ever
        with self._lock:
            if self._arrivals is None:
                self._arrivals = ask(b"node.accepter", self._handle).handles[0]
        return self._peer(await take(self._arrivals))

    async def recv(self, tag: int, buffer: Buffer, *, ignore: int = 0) -> Info:
        """`Peer.recv` from any peer."""
        return await self._receiver.receive(self, None, tag, ignore, buffer)

    def peers(self) -> list[Peer]:
        """Lists the peers that are neither lost nor closed, oldest first."""
        reply = ask(b"node.peers", self._handle)
        return [Peer(self, handle, reply.words[3 * i : 3 * i + 3]) for i, handle in enumerate(reply.handles)]

    def watch(self) -> Watcher:
        """Gives an arrival for each present peer, then every event from this call on."""
        return Watcher(self, ask(b"node.watcher", self._handle).handles[0])

    def listen_streams(self, name: str, **settings: Unpack[StreamSettings]) -> Listener:
        """Takes the streams that peers open to this name. The node itself need not listen."""
        options = encode(STREAM_TYPES | {"name": str}, {**settings, "name": name})
        return Listener(ask(b"node.listen", self._handle, (), options).handles[0], self._peer)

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
                await self.close(_HURRIED_SECONDS)

    def _peer(self, reply: Reply) -> Peer:
        return Peer(self, reply.handles[-1], reply.words)


_HURRIED_SECONDS = 1.0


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
        health, arrived, missed = reply.words[3:]
        return Event(self._node._peer(reply), Health(health), bool(arrived), missed)
