"""The changes in a group."""

from __future__ import annotations

import json
import time
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _commands
from ._errors import ClosedError, exception
from ._native import Handle

if TYPE_CHECKING:
    from typing_extensions import Self


class GroupEvent(NamedTuple):
    """A member's departure or arrival, or a change in the number of newcomers that are waiting."""

    kind: Literal["lost", "left", "waiting", "joined"]
    rank: int | None
    """The member that was lost, left or joined."""
    error: Exception | None
    """How it has gone: a PeerLostError or a PeerClosedError."""
    newcomers: int
    """What `Group.newcomers` was at the time."""


class GroupWatcher:
    """The events of a group, for ``for``. It ends when this rank has shrunk or left the group.

    It keeps each event until that is taken, by any one thread. ``with`` closes it, and so does dropping it.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def get(self, *, timeout: float | None = None) -> GroupEvent:
        """Waits for the next event. A TimeoutError loses none. After the last, it raises ClosedError."""
        began, left = time.monotonic(), timeout
        while not (reply := _commands.take_blocking(self._handle, left)):  # an empty one says to try again
            left = None if timeout is None else max(0, began + timeout - time.monotonic())
        event = json.loads(reply[0])
        error = exception(event["error"]) if "error" in event else None
        return GroupEvent(event["kind"], event.get("rank"), error, event["newcomers"])

    def poll(self) -> GroupEvent | None:
        """Is `get` without waiting. It gives None if there is no event yet."""
        try:
            return self.get(timeout=0)
        except TimeoutError:
            return None

    def close(self) -> None:
        """Drops the events that have not been taken, and ends the wait of any other thread."""
        _commands.watcher_close(self._handle)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> GroupEvent:
        try:
            return self.get()
        except ClosedError:
            raise StopIteration from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
