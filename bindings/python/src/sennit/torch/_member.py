"""A process's membership of one group: starting operations, telling their failures, and leaving."""

import atexit
import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor

import sennit

from ._job import Job
from ._lanes import Lanes
from ._messages import Messages
from ._operations import Operations
from ._outcome import Outcome
from ._tensors import is_flat, raw, room
from ._work import Work

Body = Callable[[Operations], int | None]

_COLLECTIVES = ("collective",)
_UNSET = timedelta()  # or less
_EXIT_SECONDS = 30.0
_HURRIED_SECONDS = 1.0


class Member:
    def __init__(self, job: Job, ranks: Sequence[int], global_ranks: Sequence[int], timeout: timedelta) -> None:
        """ranks are the members' numbers in the job. global_ranks are PyTorch's, and none for the default group."""
        self.job, self.ranks, self.timeout, self.excepthook = job, ranks, timeout, sys.excepthook
        self._group, self._global_ranks, self._lanes = job.part(ranks), global_ranks, Lanes()
        self.rank, self.size, self.collectives = self._group.rank, self._group.size, 0
        self._messages = Messages(self._lanes, self._explain)
        self._pid, self._left, self._waits_to_leave = os.getpid(), False, False
        atexit.register(self._exit)

    def collective(self, name: str, body: Body, opts: Any, tensor: Tensor | None, outputs: Sequence[Tensor]) -> Work:
        """Starts a collective on the device of tensor. opts are PyTorch's, or Options."""
        timeout = own if (own := opts.timeout) and own > _UNSET else self.timeout
        work = self._work(name, body, timeout, tensor, outputs, revokes=True)
        self.collectives += 1
        self._lanes.start(_COLLECTIVES, work, may_block=not getattr(opts, "asyncOp", True))
        return work

    def message(self, name: str, body: Body, peer: int, tag: int, tensor: Tensor) -> Outcome:
        """Starts a "send" or a "recv", after those with the same peer and tag."""
        lane = name, peer, tag
        if tensor.is_cpu and is_flat([tensor]) and self._lanes.is_idle(lane):
            self._check_usable(name)
            start = self._group.start_send if name == "send" else self._group.start_recv
            with contextlib.suppress(sennit.Error):  # which the lane will meet too, and keep for the wait
                return self._messages.add(name, start(peer, tag, raw(room([tensor]))), tensor, self.timeout)
        work = self._work(name, body, self.timeout, tensor, [tensor], revokes=False)
        if name == "send":
            work.losses = self._messages.losses
        self._lanes.start(lane, work, may_block=False)
        return work

    def leave(self, patience: float | None = None) -> None:
        """Finishes the collectives and sends that have started, ends the receives, and leaves."""
        if self._left or self._pid != os.getpid():
            return
        self._waits_to_leave = self._left = True
        if not (self._lanes.drain(_must_finish, patience) and self._messages.finish_sends(patience)):
            self._group.revoke()
        try:
            self.job.leave(self._group, _EXIT_SECONDS if patience is None else max(patience, _HURRIED_SECONDS))
        except (sennit.Error, TimeoutError) as error:  # to raise would leave PyTorch with half of its groups
            warnings.warn(self._describe("leaving the group", error), RuntimeWarning, stacklevel=2)
        self._waits_to_leave = False
        self._messages.sweep()
        self._lanes.close()
        atexit.unregister(self._exit)
        if lost := self._messages.losses.first():
            warnings.warn(f"{lost} (no wait has raised this)", RuntimeWarning, stacklevel=2)

    def abort(self) -> None:
        """Leaves without waiting, or ends the wait of a `leave` that has begun."""
        if self._waits_to_leave and self._pid == os.getpid():
            self._group.revoke()
        self.leave(patience=0)

    def _exit(self) -> None:
        self.leave(_HURRIED_SECONDS if hasattr(sys, "last_value") else _EXIT_SECONDS)  # an exception ends the program

    def _work(
        self, name: str, body: Body, timeout: timedelta, tensor: Tensor | None, outputs: Sequence[Tensor], revokes: bool
    ) -> Work:
        self._check_usable(name)

        def run() -> int | None:
            try:
                return body(Operations(self._group, timeout.total_seconds()))
            except BaseException as error:
                if revokes:
                    self._group.revoke()  # or the others would wait for this rank
                if isinstance(error, sennit.Error | TimeoutError):
                    raise self._explain(name, timeout, error) from error
                raise

        return Work(run, tensor, outputs)

    def _check_usable(self, name: str) -> None:
        if self._pid != os.getpid():
            raise sennit.ForkError("a forked child cannot use its parent's process group")
        if self._left:
            raise dist.DistBackendError(f"sennit: {name} was called on a process group that has been destroyed")

    def _explain(self, name: str, timeout: timedelta, error: BaseException) -> BaseException:
        what = f"{name}, with a timeout of {timeout}," if isinstance(error, TimeoutError) else name
        failure = dist.DistBackendError(self._describe(what, error))
        failure.__cause__ = error
        return failure

    def _describe(self, what: str, error: BaseException) -> str:
        text = f"sennit: {what} failed: {error}"
        for cause in error, error.__cause__:
            gone = cause.rank if isinstance(cause, sennit.PeerLostError | sennit.PeerClosedError) else None
            if gone is not None and self._global_ranks:
                return f"{text} (this group's rank {gone} is global rank {self._global_ranks[gone]})"
        return text


def _must_finish(lane: Hashable) -> bool:
    return isinstance(lane, tuple) and lane[0] != "recv"
