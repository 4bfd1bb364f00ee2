"""A stream's large parts: those that are handed over, and those that change after their write."""

import asyncio
import itertools
import os
import random
import signal

import numpy as np
import pytest
from kit import LOOPBACK, PATIENCE, python, run, running, streams, until

import sennit

MIB = 1 << 20


def segments():
    """Gives the start, the size and the inode of each mapping of a buffer."""
    with open("/proc/self/maps") as maps:
        for span, _, _, _, inode, *_ in (line.split() for line in maps if "sennit-buffer" in line):
            start, end = (int(each, 16) for each in span.split("-"))
            yield start, end - start, inode


def is_handed_over(part):
    return np.frombuffer(part, "u1").ctypes.data in {start for start, _, _ in segments()}


@pytest.fixture
def shared_bytes():
    """Counts the memory of the buffers that have been made since the test began."""
    before = {inode for _, _, inode in segments()}
    return lambda: sum({inode: size for _, size, inode in segments() if inode not in before}.values())


async def warm_up(near, far, *sizes):
    """Sends such a message until all its large parts are handed over."""
    async with asyncio.timeout(PATIENCE):
        while True:
            sent = [random.randbytes(size % 251) + bytes(size - size % 251) for size in sizes]
            got, _ = await asyncio.gather(far.read(), near.write(*sent))
            assert got == sent
            if all(is_handed_over(part) for part in got if len(part) > 1 << 16):
                return got
            del got


@pytest.mark.parametrize("sizes", [[65_537], [MIB], [3, 70_000, 0, 2 * MIB + 1, 60_000, 60_000], [20 * MIB]])
async def test_a_size_that_keeps_coming_is_handed_over(sizes):
    async with streams() as (near, far):
        kept = await warm_up(near, far, *sizes)
        before = [bytes(part) for part in kept]
        await warm_up(near, far, *sizes)
        assert kept == before and not any(part.readonly for part in kept)
    assert kept == before


async def test_a_reader_that_keeps_everything_ties_up_a_bounded_amount(shared_bytes):
    async with streams() as (near, far):
        kept = []
        for _ in range(12):
            for _ in range(4):  # which makes a buffer, if there may be another
                await asyncio.gather(far.read(), near.write(bytes(32 * MIB)))
            kept.append((await asyncio.gather(far.read(), near.write(bytes(32 * MIB))))[0])
        assert 0 < shared_bytes() <= 256 * MIB


@pytest.mark.parametrize("end", ["close", "abort"])
async def test_buffers_that_nobody_reads_come_back(end, shared_bytes):
    async with streams() as (near, far):
        await warm_up(near, far, MIB)
        near.write_nowait(bytes(MIB))
        far.abort() if end == "abort" else far.close_nowait()
        with pytest.raises(sennit.StreamClosedError):
            while True:
                await near.write(bytes(MIB))
        await until(lambda: not shared_bytes())


@pytest.mark.parametrize("size", [100_000, MIB, 4 * MIB])
async def test_a_part_may_change_once_it_is_queued(transport, size):
    async with streams(window_bytes=4 * MIB) as (near, far):
        array = np.zeros(size, "u1")
        for turn in range(0, 40, 2):
            await until(lambda: not near.writing)
            for _ in range(2):
                near.write_nowait(array)
                array += 1
            assert [set(np.unique(*await far.read())) for _ in range(2)] == [{turn}, {turn + 1}]


async def test_a_part_may_change_while_its_reader_is_stopped(transport):
    source = """
        import asyncio, sys, sennit
        async def main():
            stream = await (await sennit.Node().dial(sys.argv[1])).open_stream("test", window_bytes=8 << 20)
            async for parts in stream:
                print([set(part) for part in parts], flush=True)
        asyncio.run(main())
        """
    async with sennit.Node(LOOPBACK) as node:
        listener = node.listen_streams("test")
        with running(python(source, node.address)) as process:
            stream, arrays = await listener.accept(), [np.full(3 * MIB, i, "u1") for i in (1, 2)]
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            stream.write_nowait(*arrays, small := bytearray(b"\3" * 5000))
            arrays[0][:] = arrays[1][:] = small[0] = 0
            process.send_signal(signal.SIGCONT)
            await stream.close()
            assert process.communicate(timeout=PATIENCE) == ("[{1}, {2}, {3}]\n", "")


async def test_mixed_traffic_keeps_its_order_and_bytes(transport):
    seeded = random.Random(1)
    shapes = [
        [seeded.choice([0, 9, 5000, 70_000, 300_000, MIB]) for _ in range(seeded.randrange(4))] for _ in range(600)
    ]

    def message(number):
        return [bytes([(number + i) % 256]) * size for i, size in enumerate(shapes[number])]

    async def write(stream):
        for number, posts in zip(range(len(shapes)), itertools.cycle([True, True, False]), strict=False):
            stream.write_nowait(*message(number)) if posts else await stream.write(*message(number))

    async def read(stream):
        for number in range(len(shapes)):
            assert await stream.read() == message(number)

    async with streams() as ends:
        await asyncio.gather(*map(write, ends), *map(read, ends))


async def test_kept_parts_leave_a_reader_half_of_its_descriptors():
    source = """
        import asyncio, os, resource, sys, sennit
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        async def keep(address):
            stream, kept = await (await sennit.Node().dial(address)).open_stream("test"), []
            async for parts in stream:
                kept += parts if parts[0][0] else []
                del parts
                await stream.write()
            return kept
        async def main():
            kept = await asyncio.gather(*map(keep, sys.argv[1:]))
            print(sum("sennit-buffer" in line for line in open("/proc/self/maps")))
        asyncio.run(main())
        """

    async def feed(listener):
        async with await listener.accept() as stream:
            for turn in range(1200):
                await stream.write(bytes([turn % 5 == 4]) * 70_000)
                await stream.read()

    async with sennit.Node(LOOPBACK) as a, sennit.Node(LOOPBACK) as b:
        feeding = asyncio.gather(*(feed(node.listen_streams("test")) for node in (a, b)))
        with running(python(source, a.address, b.address)) as process:
            await feeding
            assert 50 < int(process.communicate(timeout=PATIENCE)[0]) <= 101


def test_a_forked_child_has_a_copy_of_a_part():
    source = """
        import asyncio, os, warnings, test_handover as here
        warnings.simplefilter("ignore", DeprecationWarning)
        async def main():
            async with here.streams() as ends:
                return await here.warm_up(*ends, here.MIB)
        (part,) = asyncio.run(main())
        part[0] = part[-1] = 1
        changed, tell = os.pipe()
        if os.fork() == 0:
            os.read(changed, 1)
            part[0] = 3
            os._exit(part[-1] - 1)
        part[-1] = 2
        os.write(tell, b"x")
        assert os.wait()[1] == 0 and part[0] == 1
        """
    run(python(source), cwd=os.path.dirname(__file__))
