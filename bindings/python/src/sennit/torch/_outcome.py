"""What PyTorch's Work tells of an operation, however that is run."""

import threading
import weakref
from collections.abc import Sequence
from datetime import timedelta

import torch.distributed as dist
from torch import Tensor


class Losses:
    """The failures of a group's sends that no wait has raised. It holds only their texts, and so no tensor."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._texts: dict[weakref.ref[Outcome], str] = {}

    def add(self, send: "Outcome", error: BaseException) -> None:
        with self._lock:
            oldest = next(iter(self._texts), None)
            settled = oldest is not None and oldest() is None  # nobody can wait for that one, so it stays the first
            if not settled and not send.raised:
                self._texts.setdefault(weakref.ref(send), str(error))

    def discard(self, send: "Outcome") -> None:
        with self._lock:
            self._texts.pop(weakref.ref(send), None)

    def first(self) -> str | None:
        with self._lock:
            return next(iter(self._texts.values()), None)


class Outcome(dist.Work):
    losses: Losses | None = None  # which only a send has
    raised = False

    def __init__(self, outputs: Sequence[Tensor]) -> None:
        super().__init__()
        self._outputs = list(outputs)
        self.over = False
        self._sender: int | None = None
        self._error: BaseException | None = None

    def _fail(self, error: BaseException) -> None:
        self._error = error
        if self.losses:
            self.losses.add(self, error)

    def pause(self, seconds: float | None) -> None:
        """Returns when the operation is over, or the time is."""
        raise NotImplementedError

    def wait(self, timeout: timedelta | None = None) -> bool:
        """If the timeout ends first, the operation goes on. To PyTorch, one of zero means none."""
        if not self.over:
            self.pause(max(timeout.total_seconds(), 0) if timeout else None)
            if not self.over:
                raise dist.DistBackendError(f"sennit: the wait for an operation timed out after {timeout}")
        if self._error is not None:
            self.raised = True
            if self.losses:
                self.losses.discard(self)
            raise self._error
        return True

    def synchronize(self) -> None:
        self.wait()

    block_current_stream = synchronize

    def is_completed(self) -> bool:
        return self.over

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self._error if self.is_completed() else None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def source_rank(self) -> int:
        self.wait()
        if self._sender is None:
            raise ValueError("only a receive has a source rank")
        return self._sender

    _source_rank = source_rank
