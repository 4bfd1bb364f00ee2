"""The threads on which operations wait."""

import collections
import queue
import threading
from collections.abc import Callable, Hashable

from ._work import Work


class Lanes:
    """Runs the operations of each lane in order, and those of different lanes side by side.

    Its threads are daemons, unlike those of an executor, for which an exit would wait before anything could end
    their operations.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, collections.deque[Work]] = {}  # each one's first is running
        self._ready: queue.SimpleQueue[Hashable | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle = 0

    def start(self, lane: Hashable, work: Work, *, may_block: bool) -> None:
        with self._changed:
            waiting = self._lanes.setdefault(lane, collections.deque())
            waiting.append(work)
            if len(waiting) > 1:
                return
            if not may_block:
                self._hand_over(lane)
                return
        self._run(lane, on_callers_thread=True)

    def drain(self, matters: Callable[[Hashable], bool], timeout: float | None) -> bool:
        """Waits for some lanes to be empty, and tells whether they are."""
        with self._changed:
            return self._changed.wait_for(lambda: not any(map(matters, self._lanes)), timeout)

    def close(self) -> None:
        """Waits for every operation and callback, and ends the threads."""
        self.drain(lambda _: True, None)
        for _ in self._threads:
            self._ready.put(None)
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def _hand_over(self, lane: Hashable) -> None:
        if self._idle:
            self._idle -= 1
        else:
            self._threads.append(threading.Thread(target=self._serve, name="sennit.torch", daemon=True))
            self._threads[-1].start()
        self._ready.put(lane)

    def _serve(self) -> None:
        while (lane := self._ready.get()) is not None:
            self._run(lane, on_callers_thread=False)
            with self._changed:
                self._idle += 1

    def _run(self, lane: Hashable, *, on_callers_thread: bool) -> None:
        waiting = self._lanes[lane]
        announce = waiting[0].run(on_callers_thread)
        with self._changed:
            waiting.popleft()
            if waiting:
                self._hand_over(lane)
            else:
                del self._lanes[lane]
                self._changed.notify_all()
        announce()  # only now, as a callback may wait for the lane's next operation
