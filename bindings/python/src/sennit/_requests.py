"""A group's sends, receives and collectives that have been started."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar, cast

from . import _commands
from ._errors import Error, RevokedError
from ._native import Handle, Operation, is_usable

T = TypeVar("T", covariant=True)


class Received(NamedTuple):
    """Describes a message from a rank."""

    rank: int
    tag: int
    size: int
    """In bytes."""


class Dropped:
    """What has become of the dropped requests of a group, and of those that take its place."""

    failure: Exception | None = None
    """The first that is not the group's revocation, for leave to raise."""


# The requests that the program no longer refers to go on, and keep their buffers until they end.
_dropped: list[tuple[Operation, Dropped]] = []
_reap_at = 1


def reap() -> None:
    """Frees the dropped requests that have ended."""
    global _reap_at
    pending = []
    try:
        while True:  # pop hands each to one thread alone
            if not _ends(*(each := _dropped.pop())):
                pending.append(each)
    except IndexError:
        _dropped.extend(pending)
        _reap_at = 1 + 2 * len(pending)


def _ends(operation: Operation, outcome: Dropped) -> bool:
    (handle,) = operation.result()
    if not _commands.request_test(handle)[0]:
        return False
    operation.release()
    try:
        _commands.request_wait(handle, None)
    except (Error, TimeoutError) as error:
        if not isinstance(error, RevokedError):
            outcome.failure = outcome.failure or error
    return True


class Request(Generic[T]):
    """An operation that runs while the program does other things. Its result is a receive's Received, or else None.

    Its buffers are Sennit's until a method has given its result, which each then gives again, to any thread.
    """

    def __init__(self, operation: Operation, dropped: Dropped) -> None:
        self._operation, self._dropped, self._ended = operation, dropped, False
        self._handle: Handle = operation.result()[0]
        if len(_dropped) >= _reap_at:
            reap()

    def wait(self, *, timeout: float | None = None) -> T:
        """Gives the result. After a TimeoutError or Ctrl-C the operation goes on: wait again, or abandon it."""
        try:
            return self._end(_commands.request_wait(self._handle, timeout))
        except BaseException:
            if is_usable() and _commands.request_ended(self._handle)[0]:
                self._end(())
            raise

    def test(self) -> bool:
        """Tells whether the operation has ended, and raises its error if it has one. It never waits."""
        if not _commands.request_test(self._handle)[0]:
            return False
        self.wait()
        return True

    def abandon(self) -> T:
        """Takes the buffers back now, and gives the result if the operation had ended.

        Otherwise a send or a receive raises AbandonedError, and a collective revokes the group and raises RevokedError.
        """
        _commands.request_abandon(self._handle)
        return self.wait()

    def _end(self, reply: tuple[int, ...]) -> T:
        self._operation.release()
        self._ended = True
        return cast(T, Received(*reply) if reply else None)

    def __del__(self, keep: Callable[[tuple[Operation, Dropped]], None] = _dropped.append) -> None:
        if not self._ended:
            keep((self._operation, self._dropped))
