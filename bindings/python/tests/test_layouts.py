import ctypes
import itertools
import pickle

import numpy as np
import pytest
from kit import cancel, complete_unseen, pair, started
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import as_strided
from programs.arrays import layouts

VALUES = np.arange(1, 25).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", ["u1", "f8", "c16", ">i4", "M8[s]", bfloat16, "S3", [("a", "i2"), ("b", "f8")]])
async def test_an_array_travels_in_its_logical_order(dtype):
    values = VALUES.astype(dtype)
    async with pair() as (near, far):
        for sent, got in itertools.product(layouts(values), layouts(np.zeros_like(values))):
            got[...] = np.zeros_like(values)
            await near.send(1, sent)
            assert (await far.recv(1, got)).size == values.nbytes
            assert np.array_equal(got, values)


async def test_streams_and_views():
    row = np.arange(4)
    parts = [*layouts(VALUES), np.broadcast_to(row, (3, 4)), memoryview(VALUES.T), memoryview(b"abcdef")[::-2]]
    expected = [VALUES.tobytes()] * 5 + [row.tobytes() * 3, VALUES.T.copy().tobytes(), b"fdb"]
    async with pair() as (near, far):
        listener = far.node.listen_streams("test")
        async with await near.open_stream("test") as stream:
            await stream.write(*parts)
            stream.write_nowait(*parts)
        assert [list(map(bytes, message)) async for message in await listener.accept()] == [expected] * 2


@pytest.mark.parametrize("size", [0, 3, 8, 45, 191])
async def test_a_short_message_leaves_the_rest_alone(size):
    async with pair() as (near, far):
        for got in layouts(-VALUES):
            await near.send(1, VALUES.tobytes()[:size])
            await far.node.recv(1, got)
            assert got.tobytes() == VALUES.tobytes()[:size] + (-VALUES).tobytes()[size:]


async def test_the_gaps_of_a_view_are_not_written():
    memory = bytearray(b"......")
    async with pair() as (near, far):
        await near.send(1, b"abc")
        await far.recv(1, memoryview(memory)[::-2])
    assert memory == b".c.b.a"


async def test_a_cancelled_receive_keeps_the_order():
    async with pair() as (near, far):
        for first, second in itertools.product(layouts(0 * VALUES), repeat=2):
            task = await started(far.recv(1, first))
            await near.send(1, VALUES)
            complete_unseen()
            await cancel(task)
            second[...] = 0
            await far.recv(1, second)
            assert np.array_equal(second, VALUES)


async def test_elements_that_share_memory_take_no_message():
    async with pair() as (near, far):
        await near.send(1, np.arange(4))
        for strides in (0, 8), (8, 8):
            with pytest.raises(ValueError, match="share memory"):
                await far.recv(1, as_strided(np.zeros(4, int), (2, 2), strides))
        await far.recv(1, got := (ctypes.c_int64 * 2 * 2)())
        assert list(got[1]) == [2, 3]


async def test_a_pickle_s_buffers_travel_as_they_lie():
    sent, buffers = np.asfortranarray(VALUES), []
    header = pickle.dumps(sent, protocol=5, buffer_callback=buffers.append)
    async with pair() as (near, far):
        await near.send(1, *buffers)
        await far.recv(1, got := bytearray(sent.nbytes))
    assert np.array_equal(pickle.loads(header, buffers=[got]), sent)
