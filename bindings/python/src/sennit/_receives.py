"""Tagged receives, which lose no message when their tasks are cancelled."""

import asyncio
import bisect
import ctypes
import threading
from typing import NamedTuple

from ._arrays import Array
from ._buffers import Buffer, View, address, room_for, unpack, view
from ._calls import Handle, Reply
from ._errors import DeviceError, InterruptError, TruncatedError
from ._library import library
from ._loop import finish, see_through, start
from ._ports import Operation
from ._settings import word

# A reply that describes a peer starts with two words for its identity, and then has its key. A
# receive's reply goes on with the message's tag and size.
PEER_KEY, TAG, SIZE = 2, 3, 4


class _Match(NamedTuple):
    peer_key: int | None
    tag: int
    ignore: int

    def takes(self, message: Reply) -> bool:
        words = message.words
        return self.peer_key in (None, words[PEER_KEY]) and (self.tag ^ words[TAG]) & ~self.ignore == 0


class _Leftover(NamedTuple):
    token: int
    """That of the receive which it was left by, and so its place in the order of matching."""
    message: Reply
    filled: memoryview | None
    """If the library's queue of copies fills it, a byte that is 1 once it has. It must be read through that queue."""


class Receiver:
    """One node's tagged receives.

    A task can be cancelled after its receive has completed, and before it has run again. The library
    cannot take that message back, so a copy waits here, as a leftover, for the next receive that matches.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leftovers: list[_Leftover] = []  # sorted
        self._posted: dict[Operation, _Match] = {}

    async def receive(self, target: Handle, peer_key: int | None, tag: int, ignore: int, buffer: Buffer) -> Reply:
        """Receives from a peer. With no peer_key, target is the node, and the reply has the sender's handle."""
        library()  # before the lock, which a forked child may find held for ever
        elements = view(buffer, writable=True)
        memory = room_for(elements)
        match = _Match(peer_key, word("tag", tag), word("ignore", ignore))
        while True:
            with self._lock:
                leftover = self._take_leftover(match, memory.nbytes) if self._leftovers else None
                if leftover is None:
                    operation = start(b"node.recv" if peer_key is None else b"peer.recv", target, match[1:], (memory,))
                    self._posted[operation] = match
            if leftover is not None:
                reply = await self._restore(leftover, memory)
                break
            try:
                try:
                    reply = await finish(operation)
                    break
                finally:
                    del self._posted[operation]
            except InterruptError:  # a leftover that matches has appeared
                continue
            except asyncio.CancelledError:
                if (done := operation.reply) is not None and not done.failed:
                    await self._save(operation.token, done, target, memory)
                raise
        unpack(memory, elements, reply.words[SIZE])
        return reply

    def _take_leftover(self, match: _Match, room: int) -> _Leftover | None:
        for i, leftover in enumerate(self._leftovers):
            if not match.takes(leftover.message):
                continue
            size = len(leftover.message.data)
            if size > room:
                error = TruncatedError(f"a message of {size} bytes does not fit a buffer of {room}")
                error.message_bytes, error.buffer_bytes = size, room
                raise error
            return self._leftovers.pop(i)
        return None

    async def _save(self, token: int, done: Reply, target: Handle, memory: View) -> None:
        """Makes a leftover. It has its place at once, and only a copy from a GPU waits."""
        data, filled = memoryview(bytearray(done.words[SIZE])), memoryview(bytearray(1))
        copying = _copy(data, memory, len(data), filled, queued=False)
        message = Reply(done.handles or (target,), done.words, data, False)
        self._keep(_Leftover(token, message, filled if copying else None))
        if copying:
            await see_through(copying)

    async def _restore(self, leftover: _Leftover, memory: View) -> Reply:
        data = leftover.message.data
        try:
            if copying := _copy(memory, data, len(data), queued=leftover.filled is not None):
                await see_through(copying)
        except BaseException:
            self._keep(leftover)
            raise
        if leftover.filled is not None and not leftover.filled[0]:
            raise DeviceError("the message is lost: the GPU failed to give it back after a receive was cancelled")
        return leftover.message

    def _keep(self, leftover: _Leftover) -> None:
        with self._lock:
            bisect.insort(self._leftovers, leftover)
            for operation, match in list(self._posted.items()):
                if match.takes(leftover.message):
                    operation.cancel(wait=True)  # so that it looks here


def _copy(to: View, source: View, size: int, *filled: View, queued: bool) -> Operation | None:
    """Copies now, or else starts an operation, if the copy must be queued or may wait for a GPU."""
    if queued or any(isinstance(each, Array) and each.stream is not None for each in (to, source)):
        return start(b"copy", None, (size,), (to, source, *filled))
    ctypes.memmove(address(to), address(source), size)
    return None
