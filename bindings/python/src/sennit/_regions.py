"""Memory that peers read and write with no call by its owner."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from . import _commands as c
from ._buffers import BufferLike, view
from ._errors import Error, ForkError
from ._loop import finish, port
from ._native import Handle, Operation, is_usable
from ._settings import CLOSE_SECONDS, HURRIED_SECONDS

if TYPE_CHECKING:
    from typing_extensions import Self


def exposable(memory: BufferLike, writable: bool) -> tuple[BufferLike, BufferLike]:
    """Gives the memory as a buffer to write or as one to read, and None for the other."""
    checked = view(memory)
    if not checked.c_contiguous:
        raise ValueError("only an array that is contiguous in C order can be exposed")
    if writable and checked.readonly:
        raise ValueError(f"cannot expose a read-only buffer (a {type(memory).__name__}) as writable")
    return (memory, None) if writable else (None, memory)


class Region:
    """Memory from `Node.expose`. It can be neither freed nor resized until `close` or ``async with`` ends."""

    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self._handle, key = operation.result()
        self.key = bytes.fromhex(key)
        """For `Peer.open_region`. Any peer that has it can reach the memory."""

    async def close(self, timeout: float | None = CLOSE_SECONDS) -> None:
        """Refuses new accesses, and waits for those under way. After that, no peer touches the memory."""
        await finish(c.region_close(port(), self._handle, timeout))
        self._operation.release()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.close()
        else:
            with contextlib.suppress(Error, ForkError, TimeoutError):  # the exception on its way is the one to tell
                await self.close(HURRIED_SECONDS)


class Remote:
    """A peer's region, from `Peer.open_region`. Offsets are in bytes, and atomics are on aligned int64s."""

    def __init__(self, handle: Handle, nbytes: int, direct: int) -> None:
        self._handle, self.nbytes = handle, nbytes
        self.direct = bool(direct)
        """Whether this process has the memory mapped, and so needs nothing of its owner."""

    async def get(self, offset: int, buffer: BufferLike) -> None:
        await finish(c.remote_get(port(), self._handle, offset, buffer))

    async def put(self, offset: int, buffer: BufferLike) -> None:
        """Writes a buffer, which is in the owner's memory after a `flush`."""
        await finish(c.remote_put(port(), self._handle, offset, buffer))

    async def add(self, offset: int, delta: int) -> int:
        """Gives the integer as it was."""
        return int((await finish(c.remote_atomic(port(), self._handle, offset, False, delta, 0)))[0])

    async def compare_and_swap(self, offset: int, old: int, new: int) -> bool:
        """Tells whether the integer was old, and so is now new."""
        return bool((await finish(c.remote_atomic(port(), self._handle, offset, True, new, old)))[0] == old)

    async def flush(self) -> None:
        await finish(c.remote_flush(port(), self._handle))


class Window:
    """A region of each member of a group, from `Group.expose`. Its methods are those of a `Remote`, and block.

    This rank's memory can be neither freed nor resized until `close`, as ``with`` sees to.
    """

    def __init__(self, operation: Operation, timeout: float | None) -> None:
        self._operation = operation
        (self._handle,) = operation.result()
        try:
            self.sizes: tuple[int, ...] = c.window_open(self._handle, timeout)
            """The bytes in each rank's region."""
        except BaseException:
            with contextlib.suppress(Error, ForkError, TimeoutError):
                self.close(0)
            raise

    def get(self, rank: int, offset: int, buffer: BufferLike, *, timeout: float | None = None) -> None:
        c.window_get(self._handle, timeout, rank, offset, buffer)

    def put(self, rank: int, offset: int, buffer: BufferLike, *, timeout: float | None = None) -> None:
        c.window_put(self._handle, timeout, rank, offset, buffer)

    def add(self, rank: int, offset: int, delta: int, *, timeout: float | None = None) -> int:
        return int(c.window_atomic(self._handle, timeout, rank, offset, False, delta, 0)[0])

    def compare_and_swap(self, rank: int, offset: int, old: int, new: int, *, timeout: float | None = None) -> bool:
        return bool(c.window_atomic(self._handle, timeout, rank, offset, True, new, old)[0] == old)

    def flush(self, rank: int, *, timeout: float | None = None) -> None:
        c.window_flush(self._handle, timeout, rank)

    def close(self, timeout: float | None = None) -> None:
        """Is a collective. After it, every member's puts have landed, and none touches this memory again.

        It closes this rank's region even if it raises, so call it in a group that is revoked too.
        """
        try:
            c.window_close(self._handle, timeout)
        finally:
            if is_usable() and c.window_closed(self._handle)[0]:
                self._operation.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            with contextlib.suppress(Error, ForkError, TimeoutError):  # the exception on its way is the one to tell
                self.close(HURRIED_SECONDS)
