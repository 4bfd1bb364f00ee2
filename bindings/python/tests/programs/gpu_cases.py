"""Runs one case, given its name and a library's, as each of two ranks. Only those named cluster_* run alone."""

import asyncio
import contextlib
import ctypes
import gc
import inspect
import os
import sys

import numpy as np
import pytest
from gpu_libraries import load
from numpy.testing import assert_array_equal

import sennit

CASE, LIBRARY = sys.argv[1:3]
COUNTS = 0, 1, 1000, 16_384, 16_385, 3_000_001  # of float32, around the 64 KiB from which a message waits
SIZES = 1000, 3_000_000


def values(count, seed=0):
    return np.random.default_rng([count, seed]).integers(-999, 999, count).astype(np.float32)


def room(count, on_gpu=True):
    """Gives an array to receive into, and a function that reads it."""
    gpu, zeros = load(LIBRARY), np.zeros(count, np.float32)
    if not on_gpu or gpu.immutable:
        return zeros, lambda: zeros
    array = gpu.put(zeros)
    return array, lambda: gpu.get(array)


def device_buffers():
    gc.collect()
    return sorted(len(each) for each in gc.get_objects() if type(each) is sennit.DeviceBuffer)


def cuda_has_started():
    """Tells whether there is a context. The stand-in can tell only whether the driver has been initialized."""
    driver, flags, active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int()
    if not hasattr(driver, "cuDevicePrimaryCtxGetState"):
        return driver.cuDeviceGetCount(ctypes.byref(flags)) == 0
    return driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active)) == 0 and bool(active)


def share(group, text):
    """Gives rank 0's text."""
    group.broadcast(padded := bytearray(text.encode().ljust(1000)))
    return padded.decode().strip()


@contextlib.asynccontextmanager
async def connected(group):
    async with sennit.Node("127.0.0.1:0") as node:
        listener = node.listen_streams("test", device=0)
        address = share(group, node.address)
        peer = await (node.dial(address) if group.rank else node.accept())
        yield peer, await (peer.open_stream("test", device=0) if group.rank else listener.accept())
        group.barrier()


def routes():
    """Gives the sender, a count, and whether each end is on the GPU."""
    ends = (True, True), (True, False), (False, True)
    return [(sender, count, *on_gpu) for sender in (0, 1) for count in COUNTS for on_gpu in ends]


def blocking(group):
    for tag, (sender, count, from_gpu, to_gpu) in enumerate(routes()):
        sent = values(count, tag)
        if group.rank == sender:
            group.send(1 - sender, tag, load(LIBRARY).put(sent) if from_gpu else sent)
        else:
            array, read = room(count, to_gpu)
            assert group.recv(sender, tag, array).size == sent.nbytes
            assert_array_equal(read(), sent)


async def messages(group):
    async with connected(group) as (peer, _):
        for tag, (sender, count, from_gpu, to_gpu) in enumerate(routes()):
            sent = values(count, tag)
            if group.rank == sender:
                await peer.send(tag, load(LIBRARY).put(sent) if from_gpu else sent)
            else:
                array, read = room(count, to_gpu)
                assert (await peer.recv(tag, array)).size == sent.nbytes
                assert_array_equal(read(), sent)


async def streams(group):
    sent = [values(count) for count in COUNTS]
    async with connected(group) as (_, stream):
        if group.rank == 0:
            await stream.write(b"head", *map(load(LIBRARY).put, sent))
            head, *parts = await stream.read()
            assert head == b"head" and device_buffers() == [each.nbytes for each in sent[1:]]
            await stream.close_write()
            for part in parts:
                group.send(1, 0, part)
        else:
            await stream.write(*await stream.read())
            assert [message async for message in stream] == [] and device_buffers() == []
            for each in sent:
                group.recv(0, 0, got := np.empty_like(each))
                assert_array_equal(got, each)


async def a_send_comes_after_the_stream(group):
    gpu = load(LIBRARY)
    async with connected(group) as (peer, stream):
        if group.rank == 0:
            await peer.send(0, gpu.put(values(1)))  # the first use pins memory, which may wait for the GPU
        else:
            await peer.recv(0, bytearray(4))
        for size in SIZES:
            if group.rank == 0:
                with gpu.late(size, 7) as (array, pending):
                    sending = asyncio.ensure_future(peer.send(1, array))
                    stream.write_nowait(array)
                    await peer.ping()
                    assert pending is None or (pending() and not sending.done()), "the event loop waited for the GPU"
                await sending
            else:
                array, read = room(size // 4)
                await peer.recv(1, array)
                assert_array_equal(read().view(np.uint8), 7)
                await peer.send(2, *await stream.read())
            if group.rank == 0:
                await peer.recv(2, back := np.zeros(size, np.uint8))
                assert_array_equal(back, 7)


async def a_receive_comes_after_the_stream(group):
    gpu = load(LIBRARY)
    async with connected(group) as (peer, _):
        for size in SIZES:
            if group.rank == 0:
                with gpu.late(size, 7) as (array, _):
                    receiving = asyncio.ensure_future(peer.recv(1, array))
                    await peer.send(0, b"")
                    await peer.recv(2, bytearray())
                await receiving
                assert_array_equal(gpu.get(array), 9)
            else:
                array = gpu.put(np.full(size, 9, np.uint8))
                await peer.recv(0, bytearray())
                await asyncio.gather(peer.send(1, array), peer.send(2, b""))


async def cancelling_does_not_wait_for_the_stream(group):
    gpu = load(LIBRARY)
    async with connected(group) as (peer, stream):
        await peer.send(0, gpu.put(values(1)))  # the first use pins memory, which may wait for the GPU
        await peer.recv(0, bytearray(4))
        if group.rank == 0:
            with gpu.late(SIZES[1], 7) as (array, pending):
                tasks = list(
                    map(asyncio.ensure_future, [peer.send(1, array), peer.recv(2, array), stream.write(array)])
                )
                await peer.ping()
                assert all(task.cancel() for task in tasks)
                await asyncio.wait(tasks)
                assert pending() and all(task.cancelled() for task in tasks)
            await stream.write(b"next")
        else:
            assert await stream.read() == [b"next"]


def collectives(group):
    gpu, rank = load(LIBRARY), group.rank
    for count in 2, 1000, 1_000_000:
        both = values(count, 0), values(count, 1)
        mine, total, half = both[rank], both[0] + both[1], slice(rank * count // 2, (rank + 1) * count // 2)
        for collective, expected in [
            (group.allreduce, total),
            (lambda array: group.allreduce(array, "max"), np.maximum(*both)),
            (group.broadcast, both[0]),
            (group.scan, total if rank else mine),
            (group.reduce, mine if rank else total),
        ]:
            collective(array := gpu.put(mine))
            assert_array_equal(gpu.get(array), expected)
        for collective, expected in [
            (group.allgather, np.concatenate(both)),
            (group.alltoall, np.concatenate([each[half] for each in both])),
            (group.reduce_scatter, total[half]),
            (group.scatter, both[0][half]),
            (group.gather, np.zeros(0) if rank else np.concatenate(both)),
        ]:
            for on_gpu in True, False:
                array, read = room(len(expected), on_gpu)
                collective(gpu.put(mine), array)
                assert_array_equal(read(), expected)
        group.allreduce(array := mine.copy() if rank else gpu.put(mine))
        assert_array_equal(array if rank else gpu.get(array), total)

        (got, read), (gathered, read_gathered) = room(count), room(2 * count)
        requests = [group.start_recv(1 - rank, 1, got), group.start_send(1 - rank, 1, gpu.put(mine))]
        requests.append(group.start_allgatherv(gpu.put(mine), gathered, [count, count]))
        assert [request.wait() for request in requests] == [(1 - rank, 1, mine.nbytes), None, None]
        assert_array_equal(read(), both[1 - rank])
        assert_array_equal(read_gathered(), np.concatenate(both))
        with group.expose(gpu.put(total + rank)) as window:
            window.get(1 - rank, 0, got)
        assert_array_equal(read(), total + 1 - rank)

    for counts in (0, 0), (0, 3), (300_001, 0), (3, 300_001):
        own, start = counts[rank], rank * counts[0]
        array, read = room(sum(counts))
        group.allgatherv(gpu.put(values(own, rank)), array, counts)
        assert_array_equal(read(), np.concatenate([values(counts[0], 0), values(counts[1], 1)]))
        both = values(sum(counts), 0), values(sum(counts), 1)
        blocks = [each[start : start + own] for each in both]
        array, read = room(own)
        group.reduce_scatter(gpu.put(both[rank]), array, counts=counts)
        assert_array_equal(read(), blocks[0] + blocks[1])
        array, read = room(2 * own)
        group.alltoallv(gpu.put(both[rank]), counts, array, [own, own])
        assert_array_equal(read(), np.concatenate(blocks))


def a_collective_comes_after_the_stream(group):
    gpu = load(LIBRARY)
    for size in SIZES:
        with gpu.late(size, 3 + group.rank) as (array, _):
            group.allreduce(array)
        assert_array_equal(gpu.get(array), 7)


async def kill(group, victim_sends):
    """Rank 1 dies when the first of several transfers is over. Rank 0 asks for more than it ever starts."""
    gpu, size = load(LIBRARY), 32 << 20
    arrays = [gpu.put(np.full(size, group.rank, np.uint8)) for _ in range(4)]
    node = sennit.Node("127.0.0.1:0")
    address = share(group, node.address)
    peer = await (node.dial(address) if group.rank else node.accept())
    move = peer.send if bool(group.rank) == victim_sends else peer.recv
    tasks = [asyncio.ensure_future(move(tag, array)) for tag, array in enumerate(arrays[: 4 - group.rank])]
    if group.rank:
        await tasks[0]
        os.kill(os.getpid(), 9)
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    errors = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
    assert errors and all(isinstance(error, sennit.PeerLostError) for error in errors), outcomes
    for array, outcome in zip(arrays, outcomes, strict=True):
        if isinstance(outcome, sennit.Info):
            assert_array_equal(gpu.get(array), 1)
    async with sennit.Node() as other:  # the GPU still works
        near = await other.dial(node.address)
        await asyncio.gather(near.send(9, arrays[3]), node.recv(9, arrays[0]))
    assert_array_equal(gpu.get(arrays[0]), gpu.get(arrays[3]))


async def the_sender_is_killed(group):
    await kill(group, victim_sends=True)


async def the_receiver_is_killed(group):
    await kill(group, victim_sends=False)


def tensors(group):
    torch = load(LIBRARY).torch
    for device in "cuda", "cpu":
        for dtype in torch.bfloat16, torch.float16, torch.float64, torch.int64:
            group.allreduce(tensor := torch.full((300, 500), 1 + group.rank, dtype=dtype, device=device))
            assert bool((tensor == 3).all())
        weight = torch.nn.Parameter(torch.full((70_000,), float(group.rank), device=device))
        group.allreduce(weight, "avg")
        assert weight.requires_grad and bool((weight == 0.5).all())
        group.allreduce(scalar := torch.tensor(2.0, device=device))
        assert scalar.item() == 4
        with pytest.raises(ValueError, match="not contiguous"):
            group.send(1 - group.rank, 0, tensor.T)
    group.allreduce(pinned := torch.ones(5).pin_memory())
    assert pinned.tolist() == [2] * 5


def what_cannot_be_used(group):
    gpu = load(LIBRARY)
    array = gpu.put(values(12).reshape(3, 4))
    if gpu.immutable:
        for each in array, array.astype("bfloat16"):
            with pytest.raises(ValueError, match="read-only"):
                group.recv(1 - group.rank, 0, each, timeout=10)
    else:
        with pytest.raises(ValueError, match="not contiguous"):
            group.send(1 - group.rank, 0, array[:, ::2])


async def libraries_view_a_part(group):
    gpu, sent = load(LIBRARY), values(100_000)
    views = {
        "cupy": lambda part: gpu.cupy.asarray(part),
        "torch": lambda part: gpu.torch.as_tensor(part, device="cuda"),
        "numba": lambda part: gpu.cuda.as_cuda_array(part),
    }
    async with connected(group) as (_, stream):
        writing = asyncio.ensure_future(stream.write(gpu.put(sent)))
        array = views[LIBRARY](*await stream.read())
        await writing
        assert device_buffers() == [sent.nbytes]
        assert_array_equal(gpu.get(array).view(np.float32), sent)


@contextlib.asynccontextmanager
async def comm_between(group, deserialize):
    from distributed.comm import connect, listen

    accepted = asyncio.Queue()
    async with listen("sennit://127.0.0.1", accepted.put) as listener:
        address = share(group, listener.contact_address)
        comm = await (connect(address, deserialize=deserialize) if group.rank else accepted.get())
        yield comm
        await comm.close()


async def echo(group, deserialize):
    """Rank 0 checks what rank 1 sends back. Each gives the sizes of its DeviceBuffers at the time."""
    from distributed.protocol import to_serialize

    sent = [values(count) for count in COUNTS]
    async with comm_between(group, deserialize) as comm:
        if group.rank:
            message = await comm.read()
            await comm.write([to_serialize(each) for each in message] if deserialize else message)
            assert await comm.read() == "done"
        else:
            gpu = load(LIBRARY)
            arrays = list(map(gpu.put, sent))
            await comm.write([to_serialize(each) for each in [np.arange(3), *arrays]])
            message = await comm.read()
            assert message[0].tolist() == [0, 1, 2]
            for got, array, each in zip(message[1:], arrays, sent, strict=True):
                assert type(got) is type(array)
                assert_array_equal(gpu.get(got), each)
            await comm.write("done")
        return device_buffers()


async def dask_frames_stay_on_the_device(group):
    sizes = await echo(group, deserialize=True)
    assert list(filter(None, sizes)) == [4 * count for count in COUNTS if count]  # Numba drops an empty one


async def dask_forwards_with_no_gpu(group):
    assert await echo(group, deserialize=False) == []
    assert group.rank == 0 or not cuda_has_started()


def produce(count):
    return load(LIBRARY).put(values(count))


def consume(array, count):
    return np.array_equal(load(LIBRARY).get(array), values(count)), 4 * count in device_buffers()


def prepare():
    load(LIBRARY)


@contextlib.contextmanager
def cluster():
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(protocol="sennit", **local) as made, Client(made) as client:
        yield client, *client.run(prepare)


def cluster_of_workers():
    with cluster() as (client, first, second):
        for count in COUNTS[2], COUNTS[-1]:
            made = client.submit(produce, count, workers=[first])
            assert client.submit(consume, made, count, workers=[second]).result() == (True, True)
        assert not cuda_has_started()  # this process has the scheduler and the client


def cluster_and_its_client():
    with cluster() as (client, first, _):
        gpu, count = load(LIBRARY), COUNTS[-1]
        gathered = client.submit(produce, count, workers=[first]).result()
        assert_array_equal(gpu.get(gathered), values(count))
        scattered = client.scatter(gathered, hash=False)
        assert client.submit(consume, scattered, count).result()[0]


if __name__ == "__main__":
    case = globals()[CASE]
    if CASE.startswith("cluster_"):
        case()
    else:
        world = sennit.join(listen="127.0.0.1:0")
        if inspect.iscoroutine(running := case(world)):
            asyncio.run(running)
    print("passed", flush=True)
