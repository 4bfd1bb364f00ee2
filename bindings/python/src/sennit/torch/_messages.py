"""Sends and receives that Sennit runs by itself, with no thread of ours: those of contiguous CPU tensors."""

import math
import time
from collections.abc import Callable
from datetime import timedelta

import torch
from torch import Tensor

import sennit

from ._lanes import Lanes
from ._outcome import Losses, Outcome
from ._work import Work

Explain = Callable[[str, timedelta, BaseException], BaseException]


class Messages:
    """Holds those of one group until they are over, as the program may drop them."""

    def __init__(self, lanes: Lanes, explain: Explain) -> None:
        self.lanes, self.explain, self.losses = lanes, explain, Losses()
        self.open: set[Message] = set()
        self._sweep_at = 1

    def add(self, name: str, request: sennit.Request[object], tensor: Tensor, timeout: timedelta) -> "Message":
        if len(self.open) >= self._sweep_at:
            self.sweep()
        self.open.add(message := Message(self, name, request, tensor, timeout))
        return message

    def sweep(self) -> None:
        self._sweep_at = 1 + 2 * sum(not message.is_completed() for message in list(self.open))

    def finish_sends(self, patience: float | None) -> bool:
        """Tells whether they were all over in time."""
        end = time.monotonic() + (math.inf if patience is None else patience)
        sends = [message for message in list(self.open) if message.name == "send"]
        for message in sends:
            message.pause(end - time.monotonic())
        return all(message.over for message in sends)


class Message(Outcome):
    """Learns its outcome when asked. Any number of threads may ask, and an interrupt loses nothing."""

    def __init__(
        self, owner: Messages, name: str, request: sennit.Request[object], tensor: Tensor, timeout: timedelta
    ) -> None:
        super().__init__([tensor])
        self.name, self._owner, self._request, self._timeout = name, owner, request, timeout
        self._deadline = time.monotonic() + timeout.total_seconds()
        if name == "send":
            self.losses = owner.losses

    def pause(self, seconds: float | None) -> None:
        left = self._deadline - time.monotonic()
        limit = left if seconds is None else min(seconds, left)
        try:
            try:
                result = self._request.wait(timeout=max(limit, 0))
            except TimeoutError:
                if limit < left and not self._request.test():
                    return
                result = self._request.abandon()
            self._sender = result.rank if isinstance(result, sennit.Received) else None
        except sennit.AbandonedError:
            self._fail(self._owner.explain(self.name, self._timeout, TimeoutError("its time ran out")))
        except (sennit.Error, TimeoutError) as error:
            self._fail(self._owner.explain(self.name, self._timeout, error))
        self.over = True
        self._owner.open.discard(self)

    def is_completed(self) -> bool:
        if not self.over:
            self.pause(0)
        return self.over

    def get_future(self) -> torch.futures.Future[list[Tensor]]:
        def follow() -> None:
            self.wait()

        work = Work(follow, None, self._outputs)
        self._owner.lanes.start((self.name, self), work, may_block=self.over)
        return work.get_future()
