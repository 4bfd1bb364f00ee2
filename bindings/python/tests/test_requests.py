"""A group's started sends, receives and collectives."""

import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kit import LOOPBACK, PATIENCE, PROGRAMS, ROOT, launch, outcome, python, run

import sennit

LARGE = 1 << 22


@pytest.fixture
def group():
    with sennit.join(listen=LOOPBACK) as joined:
        yield joined


@pytest.mark.parametrize("program", ["uneven.py", "sharing.py"])
def test_ranks_that_check_themselves(transport, program):
    assert run(launch("-n", 3, sys.executable, PROGRAMS / program)).split() == ["done"] * 3


def test_the_sample_sort():
    assert run(launch("-n", 4, sys.executable, ROOT / "examples/python/sort.py")) == "1000000 numbers, sorted\n"


def test_a_request_holds_its_buffer_until_its_result(group):
    got = bytearray(LARGE)
    receiving = group.start_recv(0, 1, got)
    assert not receiving.test()
    with pytest.raises(TimeoutError):
        receiving.wait(timeout=0.01)
    with pytest.raises(BufferError):
        got.clear()
    assert group.start_send(0, 1, b"x" * LARGE).wait() is None
    assert receiving.wait() == receiving.abandon() == (0, 1, LARGE) and receiving.test()
    assert got == b"x" * LARGE
    got.clear()


def test_testing_alone_completes_a_request(group):
    got = np.zeros((LARGE // 8, 2))[:, 1]
    requests = group.start_recv(sennit.ANY_SOURCE, 1, got), group.start_send(0, 1, np.ones(LARGE // 8))
    while not all([request.test() for request in requests]):  # noqa: C419 - each is to be tested
        pass
    assert got.all()


def test_an_abandoned_receive_loses_nothing(group):
    first = bytearray(1)
    receiving = group.start_recv(0, 1, first)
    with ThreadPoolExecutor(2) as threads:
        waits = [threads.submit(receiving.wait) for _ in range(2)]
        with pytest.raises(sennit.AbandonedError):
            receiving.abandon()
        assert [type(each.exception(PATIENCE)) for each in waits] == [sennit.AbandonedError] * 2
    first.clear()
    group.send(0, 1, b"x")
    assert bytes(group.take(0, 1)[0]) == b"x"


def test_a_failed_request_gives_its_buffer_back(group):
    got = bytearray(1)
    receiving = group.start_recv(0, 1, got)
    group.revoke()
    with pytest.raises(sennit.RevokedError):
        receiving.test()
    got.clear()


def test_a_dropped_request_goes_on_and_is_then_freed(group):
    sent = np.ones(LARGE, "u1")
    held = weakref.ref(sent)
    group.start_send(0, 1, sent)
    del sent
    assert held() is not None
    assert np.frombuffer(group.take(0, 1)[0], "u1").all()
    group.leave()
    assert held() is None


def test_a_dropped_request_outlasts_its_group_s_object(group):
    twin, data = group.dup(), bytearray(8)
    twin.start_allreduce(data)
    twin.barrier()
    del twin
    group.leave()
    data.clear()


def test_leave_tells_of_a_dropped_receive_that_failed(group):
    group.start_recv(0, 1, bytearray(1))
    group.send(0, 1, b"too long")
    group.take(0, 1)
    with pytest.raises(sennit.TruncatedError):
        group.leave()


def test_leave_tells_of_a_dropped_send_that_failed():
    source = """
        import os, sennit
        group = sennit.join(listen="127.0.0.1:0")
        group.barrier()
        if group.rank == 1:
            os.kill(os.getpid(), 9)
        next(group.watch())
        group.start_send(1, 1, bytes(1 << 20))
        for _ in range(5):
            group.start_send(0, 1, b"").wait()
        try:
            group.leave()
        except sennit.Error as error:
            print("lost" in str(error))
        """
    assert outcome(launch("-n", 2, "--keep-going", *python(source)))[1] == "True\n"


def test_abandoning_a_collective_wakes_the_others():
    source = """
        import sennit
        group, data = sennit.join(listen="127.0.0.1:0"), bytearray(8)
        try:
            if group.rank == 0:
                request = group.start_allreduce(data)
                try:
                    request.wait(timeout=0.01)
                except TimeoutError:
                    request.abandon()
            else:
                group.recv(0, 1, data)
        except sennit.RevokedError:
            data.clear()
            print("revoked")
        group.agree(True)
        """
    assert run(launch("-n", 2, *python(source))).split() == ["revoked"] * 2


ONE = np.zeros(1)


@pytest.mark.parametrize(
    ("call", "error", "words", "revokes"),
    [
        (lambda g: g.allgatherv(ONE, np.zeros(2), [1, 1]), ValueError, "recv has 2 counts, and there are 1", True),
        (lambda g: g.allgatherv(ONE, np.zeros(2), [2]), ValueError, "send has 1 elements.* count is 2", True),
        (lambda g: g.scatterv(ONE, [-1], ONE), ValueError, "a count of send is -1", True),
        (lambda g: g.gatherv(ONE, np.zeros(1), None), ValueError, "recv has 0 counts", True),
        (lambda g: g.start_alltoallv(ONE, [2], np.zeros(2), [2]), ValueError, "more than its 1 elements", True),
        (lambda g: g.alltoallv(ONE, [1.0], np.zeros(1), [1]), TypeError, "integer", True),
        (lambda g: g.alltoallv(ONE, [1 << 70], np.zeros(1), [1]), ValueError, "64 bits", True),
        (lambda g: g.start_allreduce(None), TypeError, "expected a buffer", True),
        (lambda g: g.gather(ONE, None), TypeError, "expected a buffer", True),
        (lambda g: g.allreduce(np.zeros(1, bool), "avg"), TypeError, "floating-point numbers, not bool", True),
        (lambda g: g.allreduce(np.zeros(1, "S3")), TypeError, 'not format "3s"', True),
        (lambda g: g.expose(b"x", writable=True), ValueError, "read-only", True),
        (lambda g: g.expose(np.zeros(4)[::2]), ValueError, "contiguous", True),
        (lambda g: g.broadcast_buffer(None), ValueError, "the buffer is None", True),
        (lambda g: g.dup(timeout=-1), ValueError, "timeout is -1", True),
        (lambda g: g.allgatherv(ONE, ONE, (1 // n for n in [0])), ZeroDivisionError, "zero", True),
        (lambda g: sennit.join(transports="pigeon"), ValueError, "pigeon", False),
        (lambda g: g.split("red"), TypeError, "integer", True),
        (lambda g: g.start_recv(sennit.ANY_OR_GONE, 1, ONE), ValueError, "cannot be from ANY_OR_GONE", False),
        (lambda g: g.start_send(1, 1, ONE), ValueError, "to is 1", False),
        (lambda g: g.take(3, 1), ValueError, "source is 3", False),
        (lambda g: g.give(0, 1, bytearray(1)), TypeError, "expected a sennit.Buffer", False),
        (lambda g: g.alloc(-1), ValueError, "-1 bytes", False),
        (lambda g: g.alloc(1 << 60), MemoryError, "SENNIT_POOL", False),
        (lambda g: g.subgroup("twice", [0, 0]), ValueError, "listed twice", False),
        (lambda g: g.expose(bytearray(8)).put(0, 0, b"x"), ValueError, "read-only", False),
        (lambda g: g.expose(bytearray(8)).get(0, 1, ONE), ValueError, "range", False),
        (lambda g: g.expose(bytearray(8)).flush(1), ValueError, "rank is 1", False),
    ],
)
def test_bad_calls(group, call, error, words, revokes):
    with pytest.raises(error, match=words):
        call(group)
    assert isinstance(group.error, sennit.RevokedError) if revokes else group.error is None
