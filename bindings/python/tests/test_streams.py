import asyncio
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from kit import cancel, complete_unseen, pair, started, streams, until

import sennit
from sennit import _loop

LARGE = 1 << 22


async def test_messages_keep_their_shape(transport):
    shapes = [[], [0], [1, 0, 3], [4095, 4096], [65535, 65536], [LARGE, 7, 70_000], [5] * sennit.MAX_PARTS]
    async with streams() as (near, far):
        for shape in shapes:
            sent = [random.randbytes(size) for size in shape]
            got, _ = await asyncio.gather(far.read(), near.write(*sent))
            assert got == sent
            for part in filter(len, got):
                assert not part.readonly and np.frombuffer(part, "u1").ctypes.data % 16 == 0
            assert len({id(part.obj) for part in got if len(part) >= 4096}) == sum(size >= 4096 for size in shape)


async def test_posts_and_writes_keep_the_order_of_their_calls():
    async with streams() as (near, far):
        sent, writes = [bytes([i]) * (LARGE if i % 4 == 0 else i) for i in range(20)], []
        for i, message in enumerate(sent):
            if i % 3 == 2:
                writes.append(await started(near.write(message)))
            else:
                near.write_nowait(message)
        assert [(await far.read())[0] for _ in sent] == sent
        await asyncio.gather(*writes)


async def test_queued_writes_keep_their_order_and_outlast_a_close(transport):
    async with streams() as (near, far):
        sent = [bytes([i]) * (LARGE if i % 3 == 0 else i) for i in range(20)]
        for message in sent:
            near.write_nowait(message)
        assert near.writing
        closing = await started(near.close())
        assert [bytes(part) async for (part,) in far] == sent
        await closing
        with pytest.raises(sennit.ClosedError):
            await near.write(b"")
        with pytest.raises(sennit.StreamClosedError):
            await far.write(b"")


@pytest.mark.parametrize("closer", [lambda stream: stream.peer, lambda stream: stream.peer.node])
async def test_closing_what_carries_a_stream_finishes_its_writes(closer):
    async with streams() as (near, far):
        for _ in range(5):
            near.write_nowait(bytes(LARGE))
        closing = await started(closer(near).close())
        assert [len(part) async for (part,) in far] == [LARGE] * 5
        await closing


async def test_two_sides_that_close_with_writes_queued_do_not_wait_for_each_other():
    async with streams() as ends:
        for end in ends * 4:
            end.write_nowait(bytes(LARGE))
        for outcome in await asyncio.gather(*(end.close(None) for end in ends), return_exceptions=True):
            assert outcome is None or isinstance(outcome, sennit.StreamClosedError)


async def test_half_close_and_closed():
    async with streams() as (near, far):
        await near.close_write()
        with pytest.raises(EOFError):
            await far.read()
        assert not far.closed
        await far.write(b"answer")
        await far.close()
        assert not near.closed
        assert await near.read() == [b"answer"]
        await until(lambda: near.closed)


async def test_abort_and_close_wake_a_read():
    async with streams() as (near, far):
        ours, theirs = await started(near.read()), await started(far.read())
        near.abort()
        with pytest.raises(sennit.ClosedError):
            await ours
        with pytest.raises(sennit.StreamClosedError, match="aborted"):
            await theirs


@pytest.mark.parametrize("size", [3, 100_000])
async def test_a_read_cancelled_as_its_message_comes_loses_nothing(size):
    async with streams() as (near, far):
        reading = await started(far.read())
        near.write_nowait(b"x" * size, b"")
        near.write_nowait(b"next")
        complete_unseen()
        await cancel(reading)
        assert [await far.read(), await far.read()] == [[b"x" * size, b""], [b"next"]]


@pytest.mark.parametrize("woken", [False, True])
async def test_a_read_or_receive_right_after_a_cancel_keeps_the_order(woken):
    async def receive():
        await far.peer.recv(1, got := bytearray(1))
        return [got]

    async with streams() as (near, far):
        for read, write in (far.read, near.write), (receive, lambda data: near.peer.send(1, data)):
            doomed = await started(read())
            with ThreadPoolExecutor(1) as elsewhere:
                for data in b"1", b"2":
                    elsewhere.submit(asyncio.run, write(data)).result()
                elsewhere.submit(asyncio.run, near.peer.flush()).result()
            (future,) = _loop._reader().futures.values()
            complete_unseen()
            _loop._reader().futures.clear()
            if woken:
                future.set_result(None)
            doomed.cancel()
            assert [await read(), await read()] == [[b"1"], [b"2"]] and doomed.cancelled()


@pytest.mark.parametrize("order", [list, reversed])
async def test_reads_that_are_cancelled_together_keep_the_order(order):
    async with streams() as (near, far):
        readings = [await started(far.read()) for _ in range(3)]
        near.write_nowait(b"1")
        near.write_nowait(b"2")
        near.write_nowait(b"3")
        complete_unseen()
        for reading in order(readings):
            reading.cancel()
        await asyncio.wait(readings)
        assert [await far.read() for _ in readings] == [[b"1"], [b"2"], [b"3"]]


async def test_a_cancelled_write_leaves_the_stream_usable():
    async with streams() as (near, far):
        await near.write(bytes(LARGE))  # it is read ahead, and the next is not
        first, second, third = [await started(near.write(part)) for part in (b"a" * LARGE, b"b", b"c")]
        await cancel(second)
        await cancel(first)
        await third
        assert [await far.read(), await far.read()] == [[bytes(LARGE)], [b"c"]]


async def test_a_write_that_has_returned_leaves_the_stream_idle() -> None:
    async with streams() as (near, far):
        for _ in range(50):
            reading = await started(far.read())
            await near.write(bytes(LARGE))
            assert not near.writing
            await reading


async def test_a_close_that_runs_out_of_time_gives_up_the_queued_writes() -> None:
    async with streams() as (near, far):
        for _ in range(4):
            near.write_nowait(bytes(LARGE))
        writing = await started(near.write(b"last"))
        with pytest.raises(TimeoutError, match="queued writes were given up"):
            await near.close(timeout=0.05)
        with pytest.raises(sennit.Error):
            await writing
        with pytest.raises(sennit.StreamClosedError, match="aborted"):
            async for _ in far:
                pass


@pytest.mark.parametrize("whole_node", [False, True])
async def test_writes_that_a_peer_s_close_gives_up_are_no_clean_end(transport, whole_node):
    async with sennit.Node("127.0.0.1:0") as reader:
        listener, peer = reader.listen_streams("test"), await sennit.Node().dial(reader.address)
        near, far = await peer.open_stream("test"), await listener.accept()
        for _ in range(4):
            near.write_nowait(bytes(LARGE))
        with pytest.raises((TimeoutError, sennit.UndeliveredError)):
            await (peer.node if whole_node else peer).close(timeout=0.05)
        with pytest.raises((sennit.PeerClosedError, sennit.PeerLostError, sennit.StreamClosedError)):
            async for _ in far:
                pass


async def test_limits():
    async with streams(max_message_bytes=LARGE) as (near, far):
        with pytest.raises(ValueError, match="MaxMessageBytes"):
            await near.write(bytes(LARGE + 1))
        with pytest.raises(ValueError, match="8193 parts"):
            near.write_nowait(*[b""] * (sennit.MAX_PARTS + 1))
        with pytest.raises(sennit.RefusedError, match="nothing listens"):
            await near.peer.open_stream("other")
        with pytest.raises(ValueError, match="in use"):
            far.peer.node.listen_streams("test")
        with pytest.raises(ValueError, match="WindowBytes"):
            await near.peer.open_stream("test", window_bytes=1)
        for size in LARGE, LARGE, LARGE + 1, 1:
            near.write_nowait(bytes(size))
        with pytest.raises(sennit.StreamClosedError, match="aborted"):
            async for (part,) in far:
                assert len(part) == LARGE
        with pytest.raises(ValueError, match="queued write failed"):
            await near.close()


async def test_a_closed_listener_leaves_its_streams_open():
    async with pair() as (near, far):
        listener = far.node.listen_streams("test")
        await cancel(await started(listener.accept()))
        opened, accepted = await near.open_stream("test"), await listener.accept()
        listener.close()
        assert [stream async for stream in listener] == []
        await opened.write(b"still")
        del opened
        assert [message async for message in accepted] == [[b"still"]]


async def test_a_posted_buffer_is_let_go_with_no_further_call():
    async with streams() as (near, _):
        sent = np.ones(LARGE, "u1")
        held = weakref.ref(sent)
        near.write_nowait(sent)
        del sent
        await until(lambda: held() is None)


async def test_memory_is_given_back():
    sent, process = np.ones(8 * LARGE, "u1"), psutil.Process()
    before = process.memory_info().rss
    for read in [True, False] * 8:
        async with streams() as (near, far):
            await near.write(sent)
            if read:
                assert np.array_equal((await far.read())[0], sent)
    await until(lambda: process.memory_info().rss < before + 3 * sent.nbytes)
