"""Brings replies to asyncio's event loops, through one descriptor each."""

import asyncio
import weakref
from collections.abc import Sequence

from ._buffers import Buffer, Memory, disown
from ._calls import Handle, Reply, ask
from ._ports import Operation, Port, Read


class _Reader:
    """One loop's port. Only the loop refers to it, so it goes when the loop closes."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop, self.port = loop, Port()
        self.futures: dict[int, asyncio.Future[None]] = {}

    def __del__(self) -> None:
        if hasattr(self, "port") and self.port.library.is_usable():
            self.port.abandon()

    def collect(self) -> None:
        for operation in self.port.collect():
            future = self.futures.pop(operation.token, None)
            if future is not None and not future.done():
                future.set_result(None)


_readers: dict[int, weakref.ref[_Reader]] = {}  # by the id of the loop


def _reader() -> _Reader:
    loop = asyncio.get_running_loop()
    reference = _readers.get(id(loop))
    reader = reference() if reference else None
    if reader is None:
        key, reader = id(loop), _Reader(loop)
        loop.add_reader(reader.port.descriptor, reader.collect)
        _readers[key] = weakref.ref(reader, lambda _, forget=_readers.pop: forget(key, None))  # type: ignore[misc]
    return reader


def start(
    name: bytes,
    target: Handle | None,
    args: Sequence[int] = (),
    buffers: Sequence[Memory] = (),
    timeout: float | None = None,
) -> Operation:
    operation = Operation(_reader().port, buffers)
    operation.start(name, target, args, timeout)
    return operation


async def finish(operation: Operation) -> Reply:
    """Waits for the reply. If the task is cancelled, the library is done with the buffers before that is raised."""
    if operation.reply is None:
        reader = _reader()
        future = reader.futures[operation.token] = reader.loop.create_future()
        try:
            await future
        except asyncio.CancelledError:
            if operation.reply is None:
                operation.cancel(wait=True)
                reader.collect()
            raise
    assert operation.reply is not None
    return operation.reply.checked()


async def see_through(operation: Operation) -> None:
    """Waits for an operation that cannot be cancelled, and only then raises the task's cancellation."""
    cancellation = None
    while operation.reply is None:
        try:
            await finish(operation)
        except asyncio.CancelledError as error:
            cancellation = error
    operation.reply.checked()
    if cancellation:
        raise cancellation


async def call(
    name: bytes,
    target: Handle,
    args: Sequence[int] = (),
    buffers: Sequence[Memory] = (),
    timeout: float | None = None,
) -> Reply:
    return await finish(start(name, target, args, buffers, timeout))


async def take(inbox: Handle) -> Reply:
    """Gives an inbox's next item. Cancellation loses none, as a wait ends with an empty reply, and no item."""
    while not (reply := await call(b"take", inbox)).words:
        pass
    return reply


async def read(stream: Handle) -> list[Buffer]:
    """Gives a stream's next message. If the task is cancelled as that comes, it is put back."""
    while True:
        operation = Read(_reader().port, ())
        operation.start(b"take", stream)
        try:
            if (await finish(operation)).words:
                return operation.parts
        except asyncio.CancelledError:
            if operation.reply and operation.reply.words:
                ask(b"stream.unread", stream, (operation.token,), disown(operation.parts))
            raise
