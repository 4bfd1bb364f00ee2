"""A stream's reads, writes and closing."""

import contextlib
from typing import Self

from ._buffers import Buffer, sendable
from ._calls import Handle, ask
from ._errors import EndOfStreamError, ForkError
from ._loop import call, read, start
from ._settings import CLOSE_SECONDS

MAX_PARTS = 8192
"""The most parts that a stream's message may have."""


class BaseStream:
    """All of a `Stream` but its peer."""

    def __init__(self, handle: Handle) -> None:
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

    async def read(self) -> list[memoryview]:
        """Gives the next message. Its parts are writable, and each of 4 KiB or more is freed by itself.

        After the last it raises EndOfStreamError, or the peer's error. Cancelling it loses nothing.
        """
        return await read(self._handle)

    async def close_write(self) -> None:
        """Ends this side's writing, after the writes that have started."""
        await call(b"stream.finish", self._handle)

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Drops what is unread here, finishes the writes, and waits until the other process holds them.

        Cancelling the call ends only the wait.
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

    async def __anext__(self) -> list[memoryview]:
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
