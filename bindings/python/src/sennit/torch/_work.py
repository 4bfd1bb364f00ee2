"""An operation that a thread runs, and its place among CUDA's streams.

An operation is over only when the GPU has done its part, and holds its tensors until then. So any stream may use
the result. The caching allocator needs to be told only of a sparse result, which is in new memory.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ._outcome import Outcome

# The last to be given back is the first to be taken, since the allocator keeps freed memory for each stream.
_idle_streams: dict[torch.device, list[torch.cuda.Stream]] = collections.defaultdict(list)


class Work(Outcome):
    """Is made on the caller's thread. body gives the rank that it has received from, if any."""

    def __init__(self, body: Callable[[], int | None], tensor: Tensor | None, outputs: Sequence[Tensor]) -> None:
        super().__init__(outputs)
        self._body: Callable[[], int | None] | None = body
        self.taken = False
        self._callbacks: list[Callable[[], None]] = []
        # Plain locks, since a KeyboardInterrupt can leave that of an Event or a Future held.
        self._lock, self._running = threading.Lock(), threading.Lock()
        self._running.acquire()
        self._gpu = tensor.device if tensor is not None and tensor.is_cuda else None
        if self._gpu:
            self._callers_stream = torch.cuda.current_stream(self._gpu)
            self._called = self._callers_stream.record_event()

    def run(self, on_callers_thread: bool) -> list[Callable[[], None]]:
        """Does the operation, and gives the callbacks that are then due."""
        body, self._body = self._body, None
        assert body is not None
        inference = any(map(Tensor.is_inference, self._outputs))
        try:
            if self._gpu or inference or torch.is_inference_mode_enabled():
                with self._stream(on_callers_thread), torch.inference_mode(inference), torch.no_grad():
                    self._sender = body()
            else:  # the same, in half of the time
                with torch.set_grad_enabled(False):
                    self._sender = body()
        except BaseException as error:  # which wait raises
            self._fail(error)
        with self._lock:
            self.over, callbacks, self._callbacks = True, self._callbacks, []
        self._running.release()
        return callbacks

    @contextlib.contextmanager
    def _stream(self, on_callers_thread: bool) -> Iterator[None]:
        """Makes the current stream one that has only the work from before the call, and in the end waits for it."""
        if self._gpu is None:
            yield
            return
        with contextlib.ExitStack() as ending:
            if on_callers_thread:
                stream = self._callers_stream
            else:
                torch.cuda.set_device(self._gpu)  # for good, as going back would make a context on GPU 0
                try:
                    stream = _idle_streams[self._gpu].pop()
                except IndexError:
                    stream = torch.cuda.Stream(self._gpu, priority=-1)
                ending.callback(_idle_streams[self._gpu].append, stream)
                torch.cuda.set_stream(stream)
                stream.wait_event(self._called)
            ending.callback(stream.synchronize)
            yield
        for output in self._outputs:
            if output.is_sparse:
                output._indices().record_stream(self._callers_stream)
                output._values().record_stream(self._callers_stream)

    def pause(self, seconds: float | None) -> None:
        if self._running.acquire(timeout=-1 if seconds is None else seconds):
            self._running.release()

    def get_future(self) -> torch.futures.Future[list[Tensor]]:
        # C++ does not see what set_exception sets, but does see that a callback has raised.
        over: torch.futures.Future[Any] = torch.futures.Future(devices=[self._gpu] if self._gpu else None)
        future = over.then(lambda _: self.result())
        with self._lock:
            if not self.over:
                self._callbacks.append(lambda: over.set_result(None))
                return future
        over.set_result(None)
        return future
