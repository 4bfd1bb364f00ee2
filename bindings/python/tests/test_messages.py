import array
import asyncio
import errno
import gc
import os
import pickle
import secrets
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kit import LOOPBACK, cancel, complete_unseen, pair, started, until

import sennit

LARGE = 1 << 22


async def test_every_kind_of_contiguous_buffer(transport):
    numbers = np.arange(LARGE // 8.0)
    dates = np.arange(5).astype("datetime64[s]")
    records = np.ones(3, [("One", "i2"), ("b", "f8")])
    fortran = np.asfortranarray(numbers[:12].reshape(3, 4))
    async with pair() as (near, far):
        assert near.stats().transport == transport
        for sent in [numbers, dates, records, fortran, np.array(1.5), np.zeros((0, 3))]:
            got = np.empty_like(sent)
            _, info = await asyncio.gather(near.send(7, sent), far.recv(7, got))
            assert info == (far, 7, sent.nbytes)
            assert np.array_equal(got, sent)
        for sent in [b"", b"bytes", bytearray(b"more"), memoryview(b"a slice")[2:], array.array("i", [1, 2])]:
            got = bytearray(16)
            await near.send(sennit.ANY_TAG, sent)
            assert got[: (await far.recv(sennit.ANY_TAG, got)).size] == bytes(sent)


@pytest.mark.parametrize("encrypt", ["auto", "always", "never"])
async def test_encryption_on_loopback(encrypt):
    settings = {"transports": "tcp", "encrypt": encrypt}
    async with sennit.Node(LOOPBACK, **settings) as server, sennit.Node(**settings) as client:
        stats = (await client.dial(server.address)).stats()
        assert (stats.encrypted, stats.tls) == (encrypt == "always", False)
    with pytest.raises(ValueError, match="auto, always or never"):
        sennit.Node(encrypt="sometimes")


async def test_order_and_wildcards():
    async with pair() as (near, far):
        await asyncio.gather(*(near.send(0x100 + i, bytes([i])) for i in range(100)))
        got = bytearray(1)
        assert await far.node.recv(0x150, got) == (far, 0x150, 1)
        tags = [(await far.recv(0x100, got, ignore=0xFF)).tag for _ in range(99)]
        assert tags == [0x100 + i for i in range(100) if i != 0x50]


class OnGPU:
    __cuda_array_interface__ = property(lambda self: {"data": (1, False)})


class OnAnotherGPU:
    def __dlpack_device__(self):
        return 10, 0


@pytest.mark.parametrize(
    ("tag", "buffer", "error", "words"),
    [
        (1, OnGPU(), TypeError, "has no 'version'"),
        (1, OnAnotherGPU(), TypeError, "only host and CUDA memory"),
        (1, "text", TypeError, "expected a buffer.* str"),
        (1, np.array([None]), TypeError, "Python objects"),
        (-1, bytearray(1), ValueError, "tag is -1"),
        (1 << 64, bytearray(1), ValueError, "tag is"),
        (1.5, bytearray(1), TypeError, "integer"),
    ],
)
async def test_bad_arguments(tag, buffer, error, words):
    async with pair() as (near, _):
        for call in near.send, near.recv:
            with pytest.raises(error, match=words):
                await call(tag, buffer)


async def test_a_bad_receive_buffer_loses_nothing():
    async with pair() as (near, far):
        await near.send(1, b"abc")
        with pytest.raises(ValueError, match="read-only"):
            await far.recv(1, b"xyz")
        with pytest.raises(sennit.TruncatedError) as caught:
            await far.recv(1, bytearray(2))
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (copy.message_bytes, copy.buffer_bytes) == (3, 2)
        assert (await far.recv(1, bytearray(3))).size == 3


async def test_bad_settings_and_addresses(monkeypatch):
    with pytest.raises(TypeError, match="no setting 'transport'"):
        sennit.Node(transport="tcp")
    with pytest.raises(TypeError, match="lost_after must be of type float"):
        sennit.Node(lost_after="3s")
    with pytest.raises(ValueError, match="carrier pigeon"):
        sennit.Node(transports="carrier pigeon")
    with monkeypatch.context() as patch:
        patch.setenv("SENNIT_PROGRESS", "fast")
        with pytest.raises(ValueError, match="SENNIT_PROGRESS"):
            sennit.Node()
    async with sennit.Node(LOOPBACK) as node, sennit.Node(secret=secrets.token_hex(24)) as stranger:
        with pytest.raises(OSError, match="in use") as caught:
            sennit.Node(node.host_port)
        assert caught.value.errno == errno.EADDRINUSE
        with pytest.raises(sennit.RejectedError, match="secret"):
            await stranger.dial(node.address)
        with pytest.raises(sennit.Error, match="not host:port"):
            await node.dial("nonsense")
        await node.close()
        with pytest.raises(ConnectionRefusedError):
            await stranger.dial(node.host_port, wait=False)
        await cancel(await started(stranger.dial(node.host_port)))


async def test_a_buffer_is_held_and_not_copied(transport):
    async with pair() as (near, far):
        sent = np.zeros(LARGE, "u1")
        held = weakref.ref(sent)
        sending = await started(near.send(1, sent))
        del sent
        gc.collect()
        held()[-1] = 9  # a copy made at the start would lack it
        got = bytearray(LARGE)
        await far.recv(1, got)
        await sending
        assert got[-1] == 9
        assert held() is None


async def test_cancellation_gives_the_buffer_back(transport):
    async with pair() as (near, far):
        first, second = bytearray(LARGE), bytearray(LARGE)
        receiving = await started(far.recv(1, first))
        with pytest.raises(BufferError):
            first.clear()
        await cancel(receiving)
        await cancel(await started(near.send(2, second)))
        await asyncio.gather(near.send(1, b"x" * LARGE), far.recv(1, second))
        assert first == bytes(LARGE) and second == b"x" * LARGE


async def test_cancellation_in_mid_transfer(transport):
    async with pair() as (near, far):
        sent = np.ones(16 * LARGE, "u1")
        first, second = np.zeros_like(sent), np.zeros_like(sent)
        sending, receiving = await started(near.send(1, sent)), await started(far.recv(1, first))
        while not first[0]:
            pass
        await cancel(receiving)
        first[:] = 2
        await asyncio.gather(sending, far.recv(1, second))
        assert (first == 2).all() and (second == 1).all()


@pytest.mark.parametrize("waiting", [False, True])
async def test_a_receive_cancelled_after_it_completed_loses_nothing(waiting):
    async with pair() as (near, far):
        got = bytearray(3)
        doomed = await started(far.recv(1, bytearray(3)))
        following = await started(far.node.recv(1, got)) if waiting else None
        await near.send(1, b"one")
        complete_unseen(all_but=waiting)
        await cancel(doomed)
        await near.send(1, b"two")
        if not waiting:
            with pytest.raises(sennit.TruncatedError):
                await far.recv(1, bytearray(2))
        assert await (following or far.recv(1, got)) == (far, 1, 3)
        assert got == b"one"
        await far.recv(1, got)
        assert got == b"two"


@pytest.mark.parametrize("order", [list, reversed])
async def test_receives_that_are_cancelled_together_keep_the_order(order):
    async with pair() as (near, far):
        receives = [await started(far.recv(1, bytearray(3))) for _ in range(3)]
        with ThreadPoolExecutor(1) as elsewhere:
            for size in 1, 2, 3:
                elsewhere.submit(asyncio.run, near.send(1, bytes(size))).result()
        complete_unseen()
        for receive in order(receives):
            receive.cancel()
        await asyncio.wait(receives)
        assert [(await far.recv(1, bytearray(3))).size for _ in receives] == [1, 2, 3]


async def test_many_waits_take_no_threads_or_descriptors():
    async with pair() as (near, far):
        before = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")]
        receives = [await started(far.recv(i, bytearray(1))) for i in range(2000)]
        assert len(os.listdir("/proc/self/task")) < before[0] + 50 + os.cpu_count()
        assert len(os.listdir("/proc/self/fd")) <= before[1] + 2
        for i in range(2000):
            await near.send(i, b"x")
        assert [info.tag for info in await asyncio.gather(*receives)] == list(range(2000))


async def test_health_and_close(transport):
    async with pair() as (near, far):
        events = far.node.watch()
        assert (near.health, near.id, far.node.peers()) == (sennit.Health.ALIVE, far.node.id, [far])
        assert await near.ping() > 0
        await near.send(1, b"last")
        await near.flush()
        await near.node.close()
        assert (await far.recv(1, bytearray(4))).size == 4
        with pytest.raises(sennit.PeerClosedError):
            await far.recv(1, bytearray(4))
        with pytest.raises(sennit.ClosedError):
            await near.send(1, b"")
        await far.node.close()
        seen = [(event.peer, event.health, event.arrived) async for event in events]
        assert (seen[0], seen[-1]) == ((far, sennit.Health.ALIVE, True), (far, sennit.Health.CLOSED, False))


async def test_abort_and_undelivered():
    async with pair() as (near, far):
        near.abort()
        with pytest.raises(sennit.PeerLostError) as lost:
            await far.recv(1, bytearray(1))
        assert isinstance(lost.value, ConnectionError) and not lost.value.proven
    async with pair() as (near, far):
        sending = await started(near.send(1, bytes(LARGE)))
        with pytest.raises(sennit.UndeliveredError) as undelivered:
            await near.close(timeout=0.05)
        assert undelivered.value.messages == 1
        assert isinstance(undelivered.value.__cause__, TimeoutError)
        with pytest.raises(sennit.Error):
            await sending


async def test_a_node_that_is_dropped_closes():
    async with sennit.Node() as node:
        other = sennit.Node(LOOPBACK)
        peer = await node.dial(other.address)
        del other
        await until(lambda: peer.health is sennit.Health.CLOSED)


async def test_a_closed_node_keeps_no_descriptor() -> None:
    async def use_a_pair() -> None:
        async with pair() as (near, far):
            await asyncio.gather(far.recv(1, bytearray(1)), near.send(1, b"x"))

    await use_a_pair()  # which opens what the process keeps
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(10):
        await use_a_pair()
    await until(lambda: len(os.listdir("/proc/self/fd")) <= before)


def test_loops_come_and_go():
    node = sennit.Node(LOOPBACK)
    peer = asyncio.run(node.dial(node.address))
    gc.collect()
    descriptors = len(os.listdir("/proc/self/fd"))

    async def exchange(tag):
        got = bytearray(LARGE)
        await asyncio.gather(peer.recv(tag, got), peer.send(tag, bytes([tag]) * LARGE))
        results.append(got[-1])

    results = []
    threads = [threading.Thread(target=asyncio.run, args=(exchange(tag),)) for tag in range(8)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    assert sorted(results) == list(range(8))

    loop, forsaken = asyncio.new_event_loop(), bytearray(1)
    loop.set_exception_handler(lambda *_: None)
    loop.run_until_complete(started(peer.recv(3, forsaken)))
    loop.close()
    gc.collect()
    asyncio.run(exchange(3))
    forsaken.clear()  # raises while anything holds it
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= descriptors
    asyncio.run(node.close())
