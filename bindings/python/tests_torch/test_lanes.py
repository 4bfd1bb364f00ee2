"""Lanes alone, under interrupts and at the interpreter's exit."""

import itertools
import sys
import threading

import pytest

from sennit.torch._lanes import Lanes
from sennit.torch._work import Work


def interrupt_at(step):
    """Gives a profiler that raises where a signal's handler can: as a function starts, or one in C returns."""
    steps = itertools.count()

    def profile(frame, event, _):
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    return profile


@pytest.mark.parametrize("may_block", [True, False])
def test_an_interrupt_at_any_point_leaves_the_lane_usable(may_block):
    for step in itertools.count():
        lanes, first, interrupted = Lanes(), Work(lambda: 1, None, []), False
        lanes.start("other", Work(lambda: None, None, []), may_block=False)
        assert lanes.drain(lambda _: True, 30)
        try:
            sys.setprofile(interrupt_at(step))
            lanes.start("lane", first, may_block=may_block)
            first.wait()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            sys.setprofile(None)
        lanes.start("lane", second := Work(lambda: 2, None, []), may_block=may_block)
        assert lanes.drain(lambda _: True, 30) and second.source_rank() == 2, step
        lanes.close()
        if not interrupted:
            break
    assert step > 5


def test_queued_operations_finish_in_order_when_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    lanes, gate = Lanes(), threading.Event()
    works = [Work(lambda: int(gate.wait()), None, [])]
    works += [Work(lambda i=i: int(works[i].is_completed()), None, []) for i in range(2)]
    futures = [work.get_future() for work in works]
    for work in works:
        lanes.start("lane", work, may_block=False)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    gate.set()
    assert lanes.drain(lambda _: True, 30)
    lanes.close()
    assert [work.source_rank() for work in works] == [1, 1, 1] and all(future.done() for future in futures)
