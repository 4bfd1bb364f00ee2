"""Tagged receives, which lose no message when their tasks are cancelled."""

import asyncio
import bisect
import ctypes
import threading
from typing import NamedTuple

from ._buffers import Buffer, address, room_for, unpack, view
from ._calls import Handle, Reply
from ._errors import InterruptError, TruncatedError
from ._library import library
from ._loop import finish, start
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


class Receiver:
    """One node's tagged receives.

    A task can be cancelled after its receive has completed, and before it has run again. The library
    cannot take that message back, so a copy waits here, as a leftover, for the next receive that matches.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # These are sorted by the tokens of their receives, which is the order in which they matched.
        self._leftovers: list[tuple[int, Reply]] = []
        self._posted: dict[Operation, _Match] = {}

    async def receive(self, target: Handle, peer_key: int | None, tag: int, ignore: int, buffer: Buffer) -> Reply:
        """Receives from a peer. With no peer_key, target is the node, and the reply has the sender's handle."""
        library()  # before the lock, which a forked child may find held for ever
        elements = view(buffer, writable=True)
        memory = room_for(elements)
        match = _Match(peer_key, word("tag", tag), word("ignore", ignore))
        while True:
            with self._lock:
                if self._leftovers and (reply := self._take_leftover(match, memory)):
                    break
                operation = start(b"node.recv" if peer_key is None else b"peer.recv", target, match[1:], (memory,))
                self._posted[operation] = match
            try:
                reply = await finish(operation)
                break
            except InterruptError:  # a leftover that matches has appeared
                continue
            except asyncio.CancelledError:
                if (done := operation.reply) is not None and not done.failed:
                    data = memoryview(memory.tobytes()[: done.words[SIZE]])
                    self._keep(operation.token, Reply(done.handles or (target,), done.words, data, False))
                raise
            finally:
                del self._posted[operation]
        unpack(memory, elements, reply.words[SIZE])
        return reply

    def _take_leftover(self, match: _Match, memory: memoryview) -> Reply | None:
        for i, (_, leftover) in enumerate(self._leftovers):
            if not match.takes(leftover):
                continue
            size = len(leftover.data)
            if size > memory.nbytes:
                error = TruncatedError(f"a message of {size} bytes does not fit a buffer of {memory.nbytes}")
                error.message_bytes, error.buffer_bytes = size, memory.nbytes
                raise error
            ctypes.memmove(address(memory), address(leftover.data), size)
            del self._leftovers[i]
            return leftover
        return None

    def _keep(self, token: int, leftover: Reply) -> None:
        with self._lock:
            bisect.insort(self._leftovers, (token, leftover))
            for operation, match in list(self._posted.items()):
                if match.takes(leftover):
                    operation.cancel(wait=True)  # so that it looks here
