"""Brings replies to asyncio's event loops, through one completion queue each."""

import asyncio
import weakref
from typing import Any, TypeAlias

from . import _commands
from ._native import Handle, Operation, Port, is_usable

Reply: TypeAlias = tuple[Any, ...]


class _Wait(asyncio.Future[None]):
    """A task's wait for a reply. It tells of the task's cancellation at once, although the task runs only later."""

    cancelled_waits: set["_Wait"]

    def cancel(self, msg: object = None) -> bool:
        self.cancelled_waits.add(self)
        return super().cancel(msg)


class _Reader:
    """One loop's port. Only the loop refers to it, so it goes when the loop closes."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        _reap_orphans()
        handle, self.descriptor = _commands.new_port()
        self.loop, self.port = loop, Port(handle)
        self.futures: dict[int, _Wait] = {}
        self.cancelled_waits: set[_Wait] = set()

    def __del__(self) -> None:
        """Closes the port, now or after its queued writes."""
        if hasattr(self, "port") and is_usable():
            for token in list(self.port.pending):
                cancel(self.port, token)
            _orphans.append(self.port)
            _reap_orphans()

    def collect(self, poll: bool = True) -> None:
        for token in self.port.collect(poll):
            future = self.futures.pop(token, None)
            if future is not None and not future.done():
                future.set_result(None)


_readers: dict[int, weakref.ref[_Reader]] = {}  # by the id of the loop
_orphans: list[Port] = []  # whose loops have closed


def _reader() -> _Reader:
    loop = asyncio.get_running_loop()
    reference = _readers.get(id(loop))
    reader = reference() if reference else None
    if reader is None:
        key, reader = id(loop), _Reader(loop)
        loop.add_reader(reader.descriptor, reader.collect)
        _readers[key] = weakref.ref(reader, lambda _, forget=_readers.pop: forget(key, None))  # type: ignore[misc]
    return reader


def _reap_orphans() -> None:
    busy = []
    try:
        while True:  # pop hands each port to one thread alone
            orphan = _orphans.pop()
            orphan.collect(False)
            if orphan.pending:
                busy.append(orphan)
    except IndexError:
        _orphans.extend(busy)


def port() -> Port:
    """Gives the running loop's."""
    return _reader().port


async def port_in_order() -> Port:
    """Is `port` for a receive. It first lets the tasks that have been cancelled put back the messages that they got."""
    reader = _reader()
    while reader.cancelled_waits:
        await asyncio.sleep(0)
    return reader.port


def cancel(at: Port, token: int) -> None:
    """Ends an operation, unless it is a close or a posted write, which go on. Any thread may call it.

    After a wait, which is brief whatever the peer does, the reply is in the port.
    """
    if is_usable():
        _commands.cancel(at.handle, token)


async def finish(operation: Operation) -> Reply:
    """Waits for the reply. If the task is cancelled, the library is done with the buffers before that is raised."""
    if not operation.done:
        reader = _reader()
        future = reader.futures[operation.token] = _Wait(loop=reader.loop)
        future.cancelled_waits = reader.cancelled_waits
        try:
            await future
        except asyncio.CancelledError:
            if not operation.done:
                cancel(reader.port, operation.token)
                reader.collect(poll=False)
            raise
        finally:
            reader.cancelled_waits.discard(future)
    return operation.result()


async def see_through(operation: Operation) -> None:
    """Waits for an operation that cannot be cancelled, and only then raises the task's cancellation."""
    cancellation = None
    while not operation.done:
        try:
            await finish(operation)
        except asyncio.CancelledError as error:
            cancellation = error
    operation.result()
    if cancellation:
        raise cancellation


async def take(inbox: Handle) -> Reply:
    """Gives an inbox's next item. Cancellation loses none, as a wait ends with an empty reply, and no item."""
    while not (reply := await finish(_commands.take(port(), inbox))):
        pass
    return reply
