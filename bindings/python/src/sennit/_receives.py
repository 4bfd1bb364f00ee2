"""Tagged receives, which lose no message when their tasks are cancelled."""

import asyncio
import bisect
import threading
from collections.abc import Callable
from typing import NamedTuple

from . import _commands
from ._buffers import BufferLike, view
from ._errors import AbandonedError, DeviceError, TruncatedError
from ._loop import Reply, cancel, finish, port, port_in_order, see_through
from ._native import Buffer, Handle, Operation, Port, check

# A receive's reply has the message's tag and size, and then the sender if it was from any. A take's has the buffer
# there. A peer is described by its handle, the halves of its identity, and its key.
TAG, SIZE, SENDER, KEY = 0, 1, slice(2, 6), -1


class _Match(NamedTuple):
    peer_key: int | None
    tag: int
    ignore: int

    def takes(self, message: Reply) -> bool:
        return self.peer_key in (None, message[KEY]) and (self.tag ^ message[TAG]) & ~self.ignore == 0


class _Leftover(NamedTuple):
    token: int
    """That of the receive which it was left by, and so its place in the order of matching."""
    message: Reply
    """As for a receive from any peer."""
    data: bytearray | Buffer
    filled: bytearray | None
    """If the library's queue of copies fills it, a byte that is 1 once it has. It must be read through that queue."""


class Receiver:
    """One node's tagged receives.

    A task can be cancelled after its receive has completed, and before it has run again. The library
    cannot take that message back, so a copy waits here, as a leftover, for the next receive that matches.
    """

    def __init__(self, node: Handle) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._leftovers: list[_Leftover] = []  # sorted
        self._posted: dict[Operation, tuple[Port, _Match]] = {}

    async def receive(
        self, command: Callable[..., Operation], peer: Reply, tag: int, ignore: int, *buffer: BufferLike
    ) -> Reply:
        """Receives from a peer, or from any if that is (). With no buffer, it is a take."""
        check()  # before the lock, which a forked child may find held for ever
        at = await port_in_order()
        target, key = (peer[0], peer[KEY]) if peer else (self._node, None)
        while True:
            with self._lock:
                leftover = self._take_leftover(_Match(key, tag, ignore), *buffer) if self._leftovers else None
                if leftover is None:
                    operation = command(at, target, tag, ignore, *buffer)
                    if operation.done:
                        return operation.result()
                    self._posted[operation] = at, _Match(key, int(tag), int(ignore))
            if leftover is not None:
                return await self._restore(leftover, *buffer)
            try:
                try:
                    return await finish(operation)
                finally:
                    del self._posted[operation]
            except AbandonedError:  # a leftover that matches has appeared
                continue
            except asyncio.CancelledError:
                if operation.done and not operation.failed:
                    await self._save(operation, peer, *buffer)
                raise

    def _take_leftover(self, match: _Match, *buffer: BufferLike) -> _Leftover | None:
        for i, leftover in enumerate(self._leftovers):
            if not match.takes(leftover.message):
                continue
            size = leftover.message[SIZE]
            if buffer and size > (room := view(buffer[0], writable=True).nbytes):
                error = TruncatedError(f"a message of {size} bytes does not fit a buffer of {room}")
                error.message_bytes, error.buffer_bytes = size, room
                raise error
            return self._leftovers.pop(i)
        return None

    async def _save(self, done: Operation, peer: Reply, *buffer: BufferLike) -> None:
        """Makes a leftover. It has its place at once, and only a copy from a GPU waits."""
        reply = done.result()
        message = reply[TAG], reply[SIZE], *(peer or reply[SENDER])
        if not buffer:
            return self._keep(_Leftover(done.token, message, reply[-1], None))
        data, filled = bytearray(reply[SIZE]), bytearray(1)
        copying = _commands.copy(port(), len(data), False, data, buffer[0], filled)
        self._keep(_Leftover(done.token, message, data, None if copying.done and not copying.failed else filled))
        await see_through(copying)

    async def _restore(self, leftover: _Leftover, *buffer: BufferLike) -> Reply:
        _, message, data, filled = leftover
        if not buffer and isinstance(data, Buffer):
            return message[TAG], message[SIZE], data
        try:
            (room,) = buffer or _commands.node_alloc(self._node, len(data), False)
            await see_through(_commands.copy(port(), len(data), filled is not None, room, data, None))
        except BaseException:
            self._keep(leftover)
            raise
        if filled is not None and not filled[0]:
            raise DeviceError("the message is lost: the GPU failed to give it back after a receive was cancelled")
        return message if buffer else (message[TAG], message[SIZE], room)

    def _keep(self, leftover: _Leftover) -> None:
        with self._lock:
            bisect.insort(self._leftovers, leftover, key=lambda each: each.token)
            for operation, (at, match) in list(self._posted.items()):
                if match.takes(leftover.message):
                    cancel(at, operation.token)  # so that it looks here
