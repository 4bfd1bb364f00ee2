"""Buffers and regions between nodes."""

import asyncio

import numpy as np
import pytest
from kit import cancel, complete_unseen, pair, python, run, started

import sennit

LARGE = 1 << 22


def filled(node, byte):
    buffer = node.alloc(LARGE, zeroed=False)
    np.frombuffer(buffer, "u1")[:] = byte
    return buffer


async def test_a_given_buffer_is_spent_and_a_lent_one_read_only(transport):
    async with pair() as (near, far):
        buffer = filled(near.node, 1)
        (taken, info), _ = await asyncio.gather(far.take(0x10, ignore=1), near.give(0x11, buffer))
        assert info == (far, 0x11, LARGE) and bytes(taken) == b"\1" * LARGE
        for use in memoryview, lambda spent: near.node.expose(spent):
            with pytest.raises(ValueError, match="given away"):
                use(buffer)
        with pytest.raises(ValueError, match="given away"):
            await near.give(1, buffer)
        (borrowed, _), _ = await asyncio.gather(near.take(2), far.lend(2, taken))
        assert taken.readonly and borrowed.readonly == (transport == "shm") and bytes(borrowed) == bytes(taken)
        assert not np.frombuffer(taken, "u1").flags.writeable
    assert bytes(borrowed) == b"\1" * LARGE  # after both nodes have closed


async def test_a_buffer_that_is_viewed_stays():
    async with pair() as (near, far):
        buffer = near.node.alloc(8)
        array = np.frombuffer(buffer)
        for call in near.give, near.lend:
            with pytest.raises(BufferError, match="delete those first"):
                await call(1, buffer)
        with pytest.raises(BufferError):
            buffer.release()
        with pytest.raises(ValueError, match="not from the alloc or take of this node"):
            await near.give(1, far.node.alloc(8))
        del buffer
        array[0] = 1
        assert not np.frombuffer(near.node.alloc(8))[0] and array[0] == 1


async def test_a_give_that_is_cancelled_leaves_the_buffer(monkeypatch):
    monkeypatch.setenv("SENNIT_TRANSPORTS", "tcp")
    async with pair() as (near, _):
        buffer = filled(near.node, 1)
        giving = await started(near.give(1, buffer))
        with pytest.raises(ValueError, match="being given away"):
            memoryview(buffer)
        await cancel(giving)
        assert bytes(buffer) == b"\1" * LARGE


@pytest.mark.parametrize("first", ["take", "recv"])
@pytest.mark.parametrize("second", ["take", "recv"])
async def test_a_take_cancelled_after_it_completed_loses_nothing(first, second):
    async with pair() as (near, far):
        doomed = await started(far.take(1) if first == "take" else far.recv(1, bytearray(3)))
        await near.send(1, b"one")
        complete_unseen()
        await cancel(doomed)
        await near.send(1, b"two")
        for expected in b"one", b"two":
            if second == "take":
                got, info = await far.take(1)
            else:
                info = await far.recv(1, got := bytearray(3))
            assert (bytes(got), info) == (expected, (far, 1, 3))


@pytest.mark.parametrize("shared", [False, True])
async def test_a_region(transport, shared):
    async with pair() as (near, far):
        memory = far.node.alloc(LARGE) if shared else bytearray(LARGE)
        free = memory.release if shared else memory.clear
        async with far.node.expose(memory, writable=True) as region:
            with pytest.raises(BufferError):
                free()
            remote = await near.open_region(region.key)
            assert (remote.nbytes, remote.direct) == (LARGE, shared and transport == "shm")
            await remote.put(8, b"x" * (LARGE - 8))
            assert [await remote.add(0, -2), await remote.add(0, 1)] == [0, -2]
            assert [await remote.compare_and_swap(0, old, 9) for old in (0, -1)] == [False, True]
            await remote.flush()
            await remote.get(0, got := bytearray(LARGE))
            assert got == bytes(memory) == np.int64(9).tobytes() + b"x" * (LARGE - 8)
            with pytest.raises(ValueError, match="range"):
                await remote.get(1, got)
        free()
        for late in remote.get(0, got), near.open_region(region.key), near.open_region(b"nonsense"):
            with pytest.raises(sennit.NoRegionError):
                await late


async def test_a_region_that_is_dropped_keeps_its_memory():
    async with pair() as (near, far):
        remote = await near.open_region(far.node.expose(np.full(LARGE, 7, "u1")).key)
        await remote.get(0, got := bytearray(LARGE))
        assert got == b"\7" * LARGE
        with pytest.raises(ValueError, match="read-only"):
            await remote.put(0, b"x")


def test_a_forked_child_shares_a_buffer():
    run(
        python("""
        import os, warnings, sennit
        warnings.simplefilter("ignore", DeprecationWarning)
        view = memoryview(sennit.Node().alloc(1 << 20))
        for turn in 1, 2:
            if os.fork() == 0:
                view[-1] += 1
                del view
                raise SystemExit
            assert os.wait()[1] == 0 and view[-1] == turn
        """)
    )
