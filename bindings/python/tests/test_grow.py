import contextlib
import gc
import linecache
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kit import LOOPBACK, PATIENCE, launch, outcome, python, run, running

import sennit
from sennit._native import Handle

NEWCOMER = """
    import sys, numpy as np, sennit
    with sennit.join(door=sys.argv[1], listen="127.0.0.1:0") as group:
        group.allreduce(total := np.ones(1, int))
        print(group.rank, group.size, total[0], flush=True)
        sys.stdin.readline()
    """


@pytest.fixture
def group():
    with sennit.join(listen=LOOPBACK) as group:
        yield group


def brief(event):
    return event.kind, event.rank, event.newcomers


@pytest.mark.parametrize(("end", "error"), [("left", sennit.PeerClosedError), ("lost", sennit.PeerLostError)])
def test_a_newcomer_comes_and_goes(transport, group, end, error):
    events = group.watch()
    assert (group.newcomers, events.poll()) == (0, None)
    with running(python(NEWCOMER, group.door)) as newcomer:
        assert events.get(timeout=PATIENCE) == ("waiting", None, None, 1)
        assert group.newcomers == 1
        grown = group.grow(2, timeout=PATIENCE)
        assert (grown.rank, grown.size, grown.world_ranks, grown.newcomers) == (0, 2, (0, 1), 0)
        grown.allreduce(np.ones(1, int))
        assert newcomer.stdout.readline() == "1 2 2\n"
        assert {brief(next(events))[:2] for _ in range(2)} == {("joined", 1), ("waiting", None)}
        newcomer.kill() if end == "lost" else newcomer.stdin.close()
        gone = events.get(timeout=PATIENCE)
    assert (brief(gone), type(gone.error), gone.error.rank) == ((end, 1, 0), error, 1)
    assert brief(next(event for event in grown.watch() if event.error)) == (end, 1, 0)

    with pytest.raises(error) as first:
        grown.recv(sennit.ANY_OR_GONE, 1, bytearray(1), timeout=PATIENCE)
    assert first.value.rank == 1 and not isinstance(first.value, sennit.AloneError)
    for source in sennit.ANY_OR_GONE, sennit.ANY_SOURCE:
        with pytest.raises(sennit.AloneError, match="no other rank is left") as alone:
            grown.recv(source, 1, bytearray(1), timeout=PATIENCE)
        assert isinstance(alone.value, error) and alone.value.rank is None

    shrunk = grown.shrink()
    assert list(events) == []
    with pytest.raises(sennit.AloneError, match="shrunk to one"):
        shrunk.recv(sennit.ANY_SOURCE, 1, bytearray(1), timeout=PATIENCE)
    group.leave()
    with pytest.raises(sennit.ClosedError):
        shrunk.barrier()


def test_a_manager_that_is_left_alone_ends_with_an_error():
    source = """
        import os, sennit
        with sennit.join() as group:
            if group.rank == 0:
                while True:
                    print(group.recv(sennit.ANY_SOURCE, 2, bytearray(8)).rank)
            elif group.rank == 1:
                group.send(0, 2, b"result")
            else:
                os.kill(os.getpid(), 9)
        """
    _, out, err = outcome(launch("-n", 3, "--keep-going", *python(source)))
    assert out == "1\n" and "no other rank is left in the group; the first to be lost was rank 2" in err


def test_only_the_rank_whose_time_ran_out_gets_a_timeout_error():
    source = """
        import sennit
        with sennit.join() as group:
            try:
                group.grow(3, timeout=None if group.rank else 0.01)
            except sennit.NotGrownError as error:
                print(group.rank, isinstance(error, TimeoutError))
            group.barrier()
        """
    assert sorted(run(launch("-n", 2, *python(source))).splitlines()) == ["0 True", "1 False"]


def test_growing_to_the_same_size_changes_nothing(group):
    assert group.grow(1) is group


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: g.grow(0), ValueError, "1 cannot grow to 0"),
        (lambda g: g.grow(1 << 40), ValueError, "the limit is"),
        (lambda g: g.grow(2.0), TypeError, "integer"),
        (lambda g: g.grow(2, timeout=-1), ValueError, "timeout is -1"),
        (lambda g: g.split(0).grow(2), ValueError, "only the job's own group"),
        (lambda g: (g.revoke(), g.grow(2)), sennit.RevokedError, "revoked"),
        (lambda g: (g.leave(), g.grow(2)), sennit.ClosedError, "has left"),
        (lambda g: g.watch().get(timeout=-1), ValueError, "timeout is -1"),
        (lambda g: g.watch().get(timeout=0.01), TimeoutError, "deadline"),
        (lambda g: sennit.join(door=1), TypeError, "door must be of type str"),
        (lambda g: sennit.join(door=g.door, rank=0, size=1), TypeError, "door does not go with"),
        (lambda g: sennit.join(door="127.0.0.1", listen=LOOPBACK), sennit.Error, "not the address of a job"),
        (lambda g: sennit.join(door=g.door, listen=LOOPBACK, secret=os.urandom(16).hex()), sennit.Error, "secret"),
        (lambda g: sennit.join(door=g.door, listen=LOOPBACK, timeout=0.1), TimeoutError, "admitted"),
    ],
)
def test_bad_calls(group, call, error, words):
    with pytest.raises(error, match=words):
        call(group)


@contextlib.contextmanager
def ctrl_c():
    """Interrupts the main thread once it has got as far as a wait."""

    def interrupt(_, frame):
        if "_handle" in linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0):  # the call of the library
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_ctrl_c_revokes_a_grow_and_spares_a_watcher(group):
    events = group.watch()
    with ctrl_c():
        next(events)
    with ctrl_c():
        group.grow(2)
    with pytest.raises(sennit.RevokedError):
        group.barrier()
    with running(python(NEWCOMER, group.door)):
        assert brief(events.get(timeout=PATIENCE)) == ("waiting", None, 1)


@pytest.mark.parametrize("end", ["close", "leave", "shrink"])
def test_a_watcher_ends_in_every_thread(group, end):
    events, ready = group.watch(), threading.Barrier(3)
    with ThreadPoolExecutor() as threads, events:
        watching = [threads.submit(lambda: (ready.wait(), list(events))[1]) for _ in range(2)]
        ready.wait()
        getattr(events if end == "close" else group, end)()
        assert [each.result(PATIENCE) for each in watching] == [[], []]
        with pytest.raises(sennit.ClosedError, match="the watcher is closed"):
            events.poll()


def test_healing_leaves_no_handle_behind(group):
    def handles():
        gc.collect()
        return sys.getrefcount(Handle)  # to which each instance refers

    counts, newest = [], group
    with ThreadPoolExecutor(1) as thread:
        for _ in range(10):
            newcomer = thread.submit(lambda door: sennit.join(door=door, listen=LOOPBACK).leave(), newest.door)
            newest = newest.grow(2, timeout=PATIENCE)
            assert any(event.error for event in newest.watch())
            newcomer.result(PATIENCE)
            newest = newest.shrink(timeout=PATIENCE)
            counts.append(handles())
    assert newest.size == 1 and counts[-1] <= counts[0]
