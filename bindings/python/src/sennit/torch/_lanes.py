"""The threads on which operations wait."""

import collections
import contextlib
import queue
import threading
import traceback
from collections.abc import Callable, Hashable

from ._work import Work


class Lanes:
    """Runs the operations of each lane in order, and those of different lanes side by side.

    Its threads are daemons, unlike those of an executor, for which an exit would wait before anything could end
    their operations.

    A KeyboardInterrupt may come at any point of `start`. So `_advance` can be repeated, a lane may be in the queue
    once too often, and the lock is taken directly, not through the Python code of its Condition.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._emptied = threading.Condition(self._lock)
        self._lanes: dict[Hashable, collections.deque[Work]] = {}
        self._ready: queue.SimpleQueue[Hashable | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []  # one for each lane that needs one, and each that is calling back
        self._calling_back = 0

    def start(self, lane: Hashable, work: Work, *, may_block: bool) -> None:
        here = False
        try:
            with self._lock:
                work.taken = here = may_block and lane not in self._lanes
                if not here:
                    self._add_threads(len(self._lanes) + (lane not in self._lanes))
                self._lanes.setdefault(lane, collections.deque()).append(work)
            if here:
                work.run(on_callers_thread=True)  # which nobody has yet been able to give a callback
            self._advance(lane)
        except BaseException:
            if here:
                work.over = True
            self._advance(lane)
            raise

    def is_idle(self, lane: Hashable) -> bool:
        return lane not in self._lanes

    def drain(self, matters: Callable[[Hashable], bool], timeout: float | None) -> bool:
        """Waits for some lanes to be empty, and tells whether they are."""
        with self._lock:
            return self._emptied.wait_for(lambda: not any(map(matters, self._lanes)), timeout)

    def close(self) -> None:
        """Waits for every operation and callback, and ends the threads."""
        self.drain(lambda _: True, None)
        self._ready.put(None)
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def _add_threads(self, lanes: int) -> None:
        while len(self._threads) < lanes + self._calling_back:
            thread = threading.Thread(target=self._serve, name="sennit.torch", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _advance(self, lane: Hashable) -> None:
        with self._lock:
            waiting = self._lanes.get(lane)
            while waiting and waiting[0].over:
                waiting.popleft()
            if not waiting:
                self._lanes.pop(lane, None)
                self._emptied.notify_all()
            elif not waiting[0].taken:
                self._ready.put(lane)

    def _serve(self) -> None:
        while (lane := self._ready.get()) is not None:
            self._run_first(lane)
        self._ready.put(None)

    def _run_first(self, lane: Hashable) -> None:
        with self._lock:
            waiting = self._lanes.get(lane)
            if not waiting or (work := waiting[0]).taken:
                return
            work.taken = True
        callbacks = work.run(on_callers_thread=False)
        self._advance(lane)  # first, as a callback may wait for the lane's next operation
        if not callbacks:
            return
        with self._lock, contextlib.suppress(RuntimeError):  # some releases of Python start no thread at exit
            self._calling_back += 1
            self._add_threads(len(self._lanes))
        for callback in callbacks:
            try:
                callback()
            except Exception:
                traceback.print_exc()
        with self._lock:
            self._calling_back -= 1
