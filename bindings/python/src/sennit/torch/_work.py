"""One operation: its place among CUDA's streams, and its outcome as PyTorch's Work.

An operation is over only when the GPU has done its part, and holds its tensors until then. So any stream may use
the result. The caching allocator needs to be told only of a sparse result, which is in new memory.
"""

import collections
import concurrent.futures
import contextlib
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

# The last to be given back is the first to be taken, since the allocator keeps freed memory for each stream.
_idle_streams: dict[torch.device, list[torch.cuda.Stream]] = collections.defaultdict(list)


class Work(dist.Work):
    """Is made on the caller's thread. body gives the rank that it has received from, if any."""

    def __init__(self, body: Callable[[], int | None], tensor: Tensor | None, outputs: Sequence[Tensor]) -> None:
        super().__init__()
        self._body: Callable[[], int | None] | None = body
        self._outputs = list(outputs)
        self._outcome: concurrent.futures.Future[int | None] = concurrent.futures.Future()
        self._gpu = tensor.device if tensor is not None and tensor.is_cuda else None
        if self._gpu:
            self._callers_stream = torch.cuda.current_stream(self._gpu)
            self._called = self._callers_stream.record_event()

    def run(self, on_callers_thread: bool) -> Callable[[], None]:
        """Does the operation. It gives the function that makes the outcome known, which runs callbacks."""
        body, self._body = self._body, None
        assert body is not None
        inference = any(output.is_inference() for output in self._outputs)
        try:
            with self._stream(on_callers_thread), torch.inference_mode(inference), torch.no_grad():
                sender = body()
        except BaseException as error:  # which wait raises
            failure = error
            return lambda: self._outcome.set_exception(failure)
        return lambda: self._outcome.set_result(sender)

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

    def wait(self, timeout: timedelta | None = None) -> bool:
        """If the timeout ends first, the operation goes on. To PyTorch, one of zero means none."""
        try:
            self._outcome.exception(timeout.total_seconds() if timeout else None)
        except TimeoutError:
            raise dist.DistBackendError(f"sennit: the wait for an operation timed out after {timeout}") from None
        self._outcome.result()
        return True

    def synchronize(self) -> None:
        self.wait()

    block_current_stream = synchronize

    def is_completed(self) -> bool:
        return self._outcome.done()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self._outcome.exception() if self._outcome.done() else None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def source_rank(self) -> int:
        sender = self._outcome.result()
        if sender is None:
            raise ValueError("only a receive has a source rank")
        return sender

    _source_rank = source_rank

    def get_future(self) -> torch.futures.Future[list[Tensor]]:
        # C++ does not see what set_exception sets, but does see that a callback has raised.
        over: torch.futures.Future[Any] = torch.futures.Future(devices=[self._gpu] if self._gpu else None)
        future = over.then(lambda _: self.result())
        self._outcome.add_done_callback(lambda _: over.set_result(None))
        return future
