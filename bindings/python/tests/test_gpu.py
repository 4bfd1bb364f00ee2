"""GPU arrays, over the stand-in for the CUDA driver. Its memory faults when the CPU touches it."""

import asyncio
import contextlib
import ctypes
import gc
import os
import pickle
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
from distributed.comm import connect, listen
from distributed.protocol import to_serialize
from kit import (
    LOOPBACK,
    PROGRAMS,
    ROOT,
    cancel,
    complete_unseen,
    need,
    pair,
    python,
    run,
    run_gpu_case,
    started,
    until,
)

import sennit

LARGE = np.arange(50_000)


@pytest.fixture(scope="module")
def with_driver(tmp_path_factory):
    """Gives the environment for a process that has the stand-in."""
    need("cc")
    folder = tmp_path_factory.mktemp("driver")
    flags = "-D_GNU_SOURCE", "-fPIC", "-shared", "-pthread", "-Wl,-soname,libcuda.so.1"
    run(["cc", *flags, "-o", folder / "libcuda.so.1", *ROOT.glob("internal/testing/fakecuda/testdata/driver/*.c")])
    return {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": os.pathsep.join([str(PROGRAMS), *sys.path])}


@pytest.fixture(scope="module")
def gpu(with_driver):
    """Loads the stand-in here, after which its name finds it."""
    ctypes.CDLL(f"{with_driver['LD_LIBRARY_PATH']}/libcuda.so.1")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PROGRAMS)
        import standin
    yield standin
    del sys.modules["numba.cuda"]


@contextlib.asynccontextmanager
async def streams(**settings):
    async with pair() as (near, far):
        listener = far.node.listen_streams("test", **settings)
        yield await near.open_stream("test"), await listener.accept()


def contents(gpu, part):
    return gpu.download(part.__cuda_array_interface__["data"][0], len(part)).tobytes()


@pytest.mark.parametrize(
    "case",
    [
        *("blocking", "messages", "streams", "collectives", "the_sender_is_killed", "the_receiver_is_killed"),
        "dask_frames_stay_on_the_device",
    ],
)
def test_two_processes_over_each_transport(with_driver, case, transport):
    run_gpu_case(case, "Array", env=os.environ | with_driver)


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        *[(f"a_{end}_comes_after_the_stream", kind) for end in ("send", "receive") for kind in ("Array", "Tensor")],
        ("cancelling_does_not_wait_for_the_stream", "Array"),
        ("blocking", "Tensor"),
        ("dask_forwards_with_no_gpu", "Array"),
        ("cluster_of_workers", "Array"),
        ("cluster_and_its_client", "Array"),
    ],
)
def test_several_processes(with_driver, case, kind):
    run_gpu_case(case, kind, env=os.environ | with_driver)


async def test_large_arrays_go_from_device_to_device(gpu):
    async with streams(device=0) as (near, far):
        sent, got = gpu.Array(LARGE), gpu.Tensor(0 * LARGE)
        before = gpu.count("device_bytes"), gpu.count("host_bytes")
        await asyncio.gather(near.peer.send(1, sent), far.peer.recv(1, got), near.write(b"head", sent))
        head, part = await far.read()
        assert (gpu.count("device_bytes"), gpu.count("host_bytes")) == (before[0] + 2 * LARGE.nbytes, before[1])
        assert (head, contents(gpu, part), got.get().tobytes()) == (b"head", LARGE.tobytes(), LARGE.tobytes())
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(part)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"strides": (8, 16)}, ValueError, "not contiguous"),
        ({"strides": (0, 8)}, ValueError, "not contiguous"),
        ({"mask": object()}, TypeError, "mask"),
        ({"version": 4}, TypeError, "version 4"),
        ({"typestr": "|O8"}, TypeError, "its type"),
        ({"shape": (-1,)}, TypeError, "out of range"),
        ({"stream": -1}, TypeError, "out of range"),
        ({"shape": (7,)}, ValueError, "beyond the end"),
        ({"data": (LARGE.ctypes.data, False)}, ValueError, "not in device memory"),
        ({"data": (8, False)}, ValueError, "not in device memory"),
    ],
)
async def test_a_bad_interface(gpu, changes, error, words):
    good, bad = gpu.Array(LARGE), gpu.Array(np.zeros((2, 3)), **changes)
    async with streams() as (near, _):
        for call in near.peer.send(1, bad), near.peer.recv(1, bad), near.write(good, bad):
            with pytest.raises(error, match=words):
                await call


async def test_layouts_that_are_contiguous(gpu):
    async with pair() as (near, far):
        for changes in {"strides": (24, 8)}, {"shape": (1, 6), "strides": (0, 8)}, {"version": 2, "mask": None}:
            await near.send(1, gpu.Array(np.arange(6).reshape(2, 3), **changes))
            await far.recv(1, got := np.empty(6, int))
            assert got.tolist() == [0, 1, 2, 3, 4, 5]


async def test_what_is_read_only_can_only_be_sent(gpu):
    class LikeJax(gpu.Tensor):
        __cuda_array_interface__ = property(lambda self: {"version": 2, "data": (self.address, True)})

    marked = gpu.Array(LARGE[:3])
    marked.changes["data"] = marked.address, True
    async with pair() as (near, far):
        tensors = gpu.Tensor(LARGE[:3], readonly=True), gpu.Tensor(LARGE[:3], versioned=False), LikeJax(LARGE[:3])
        for array in marked, *tensors:
            await near.send(1, array)
            with pytest.raises(ValueError, match="read-only"):
                await far.recv(1, array)
            await far.recv(1, got := np.empty(3, int))
            assert got.tolist() == [0, 1, 2]


async def test_a_tensor_in_host_memory():
    class Tensor:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    async with pair() as (near, far):
        await asyncio.gather(near.send(1, Tensor(LARGE[1:])), far.recv(1, Tensor(got := np.zeros_like(LARGE[1:]))))
        assert np.array_equal(got, LARGE[1:])
        await near.send(1, Tensor(np.array(5)))
        assert (await far.recv(1, got)).size == 8 and got[0] == 5
        with pytest.raises(ValueError, match="not contiguous"):
            await near.send(1, Tensor(LARGE[::2]))


def test_types_in_collectives(gpu):
    halves = np.array([1.5, -2], ml_dtypes.bfloat16)
    with sennit.join(listen=LOOPBACK) as group:
        group.allreduce(bfloat := gpu.Tensor(halves.view(np.uint16), code=4), "avg")
        group.allgather(bfloat, got := np.zeros_like(halves))
        assert got.tolist() == [1.5, -2]
        for kind in "?", "c8", "i8", "f2":
            group.allgather(gpu.Array(np.ones(2, kind)), got := np.zeros(2, kind))
            group.allgather(got, tensor := gpu.Tensor(np.zeros(2, kind)))
            assert tensor.get().tolist() == [1, 1]
        with pytest.raises(TypeError, match="native byte order"):
            group.allreduce(gpu.Array(np.ones(2, ">f4")))


async def test_an_array_lives_as_long_as_its_operation(gpu):
    async with streams() as (near, far):
        arrays = [gpu.Array(LARGE) for _ in range(4)]
        with gpu.Gate(1):
            alive = list(map(weakref.ref, arrays))
            near.write_nowait(arrays.pop())
            calls = near.peer.send(1, arrays.pop()), near.peer.recv(1, arrays.pop()), near.write(arrays.pop())
            tasks = [await started(call) for call in calls]
            gc.collect()
            assert all(each() for each in alive)
            while tasks:
                await cancel(tasks.pop())
            del calls
            await asyncio.sleep(0)
            gc.collect()
            assert [each() is not None for each in alive] == [False, False, False, True]
        assert await far.read() == [LARGE.tobytes()]
        await until(lambda: alive[3]() is None)


async def test_an_array_is_wrapped_only_for_its_operation(gpu):
    async with streams() as (writer, reader):
        near, far = writer.peer, reader.peer
        array = gpu.Array(LARGE, stream := gpu.make("cuStreamCreate", 1))
        await cancel(await started(near.recv(1, array)))
        await asyncio.gather(near.send(1, array), far.recv(1, np.empty_like(LARGE)))
        with pytest.raises(ValueError, match="not in device memory"):
            await writer.write(array, gpu.Array(LARGE, data=(8, False)))
        with gpu.Gate(stream):  # which a wrap that had stayed would still wait for
            array.stream = None
            await asyncio.gather(near.send(1, array), far.recv(1, got := np.empty_like(LARGE)))
        assert np.array_equal(got, LARGE)


@pytest.mark.parametrize(("first_on_gpu", "then_on_gpu"), [(True, True), (True, False), (False, True)])
async def test_a_receive_that_is_cancelled_too_late_loses_nothing(gpu, first_on_gpu, then_on_gpu):
    first, then = (gpu.Array(0 * LARGE) if on_gpu else 0 * LARGE for on_gpu in (first_on_gpu, then_on_gpu))
    async with pair() as (near, far):
        receiving = await started(far.recv(1, first))
        near_side = await started(near.send(1, LARGE))
        complete_unseen()
        near_side.cancel()
        with gpu.Gate(1):  # the copy waits, while the event loop goes on, and the message keeps its place
            receiving.cancel()
            await near.send(1, b"later")
            again = await started(far.recv(1, then))
            assert not again.done()
        await asyncio.wait([receiving, again])
        assert receiving.cancelled() and again.result().size == LARGE.nbytes
        assert np.array_equal(then.get() if then_on_gpu else then, LARGE)


async def test_parts_are_freed_when_dropped_and_kept_when_a_read_is_cancelled(gpu):
    async with streams(device=1) as (near, far):
        arrays = gpu.Array(LARGE), gpu.Array(LARGE[:2])
        reading = await started(far.read())
        near.write_nowait(*arrays)
        complete_unseen()
        await cancel(reading)
        del reading
        gc.collect()
        parts = await far.read()
        assert [contents(gpu, part) for part in parts] == [LARGE.tobytes(), LARGE[:2].tobytes()]
        addresses = [part.__cuda_array_interface__["data"][0] for part in parts]
        assert all(map(gpu.is_allocated, addresses))
        del parts
        await until(lambda: not any(map(gpu.is_allocated, addresses)))


async def test_parts_arrive_on_the_host_by_default(gpu):
    async with streams() as (near, far):
        await near.write(gpu.Array(LARGE), gpu.Array(LARGE[:1000]), gpu.Tensor(LARGE[:2]), b"tail")
        assert await far.read() == [LARGE.tobytes(), LARGE[:1000].tobytes(), LARGE[:2].tobytes(), b"tail"]


async def test_a_gpu_that_does_not_exist(gpu):
    async with streams(device=7) as (near, far):
        near.write_nowait(gpu.Array(LARGE))
        with pytest.raises(sennit.Error, match="GPU 7"):
            await far.read()
        far.abort()
        with pytest.raises(ValueError, match="device is -1"):
            far.peer.node.listen_streams("other", device=-1)


async def test_a_comm_says_that_the_gpu_is_full(gpu):
    async with comms() as (near, far):
        array = gpu.Array(np.zeros(4 << 20, np.uint8))
        filler = gpu.make("cuMemAlloc_v2", gpu.make("cuMemGetInfo_v2", None) - (1 << 20))
        try:
            await near.write(to_serialize(array))
            with pytest.raises(MemoryError, match="GPU 0 is out of memory for a part of 4194304 bytes"):
                await far.read()
        finally:
            gpu.call("cuMemFree_v2", filler)
        assert far.closed()


async def test_a_process_with_no_gpu_reads_into_host_memory(gpu):
    source = """
        import asyncio, sys, sennit
        async def main():
            async with sennit.Node() as node:
                stream = await (await node.dial(sys.argv[1])).open_stream("test", device=0)
                print(*(f"{type(part).__name__} {sum(part.cast('q'))}" for part in await stream.read()))
        asyncio.run(main())
        """
    async with sennit.Node(LOOPBACK) as node:
        listener = node.listen_streams("test")
        hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        child = asyncio.ensure_future(asyncio.to_thread(run, python(source, node.address), env=hidden))
        stream = await listener.accept()
        await stream.write(gpu.Array(LARGE), gpu.Array(LARGE[:3]))
        assert await child == f"memoryview {LARGE.sum()} memoryview 3\n"


def test_a_failure_of_the_gpu(with_driver):
    source = """
        import asyncio, numpy as np, pytest, sennit, standin
        async def main():
            async with sennit.Node("127.0.0.1:0") as a, sennit.Node() as b:
                listener, peer = a.listen_streams("test"), await b.dial(a.address)
                near, far, array = await peer.open_stream("test"), await listener.accept(), standin.Array(np.ones(9))
                with standin.Gate(1) as gate:
                    sending = asyncio.ensure_future(peer.send(1, array))
                    near.write_nowait(array)
                    await peer.ping()
                    standin.driver.fakecuda_fail_after(standin.ctypes.c_long(0))
                    standin.libc.sem_post(gate._semaphore)
                    with pytest.raises(sennit.DeviceError):
                        await sending
                    with pytest.raises(sennit.StreamClosedError):
                        await far.read()
                    standin.driver.fakecuda_fail_after(standin.ctypes.c_long(-1))
        asyncio.run(main())
        """
    run(python(source), env=os.environ | with_driver)


def test_an_exit_while_operations_wait_for_the_gpu(with_driver):
    source = """
        import asyncio, numpy as np, sennit, standin
        async def main():
            a, b = sennit.Node("127.0.0.1:0"), sennit.Node()
            peer, array = await b.dial(a.address), standin.Array(np.ones(1 << 16))
            array.stream = (gate := standin.Gate()).stream
            main.kept = a, gate, asyncio.ensure_future(peer.send(1, array)), asyncio.ensure_future(a.recv(1, array))
            await peer.ping()
            print([task.done() for task in main.kept[2:]])
        asyncio.new_event_loop().run_until_complete(main())
        """
    assert run(python(source), env=os.environ | with_driver, quiet=False) == "[False, False]\n"


def test_host_data_loads_no_gpu_library(with_driver):
    source = """
        import asyncio, sys, numpy as np
        from distributed.comm import connect, listen
        from distributed.protocol import to_serialize
        async def main():
            accepted = asyncio.Queue()
            async with listen("sennit://127.0.0.1", accepted.put) as listener:
                near, far = await connect(listener.contact_address), await accepted.get()
                await near.write(to_serialize(np.ones(1 << 16)))
                print((await far.read()).sum(), "libcuda" in open("/proc/self/maps").read())
        asyncio.run(main())
        """
    assert run(python(source), env=os.environ | with_driver) == "65536.0 False\n"


@contextlib.asynccontextmanager
async def comms():
    accepted = asyncio.Queue()
    async with listen("sennit://127.0.0.1", accepted.put) as listener:
        near, far = await connect(listener.contact_address), await accepted.get()
        yield near, far
        near.abort()
        far.abort()


@pytest.mark.parametrize("settings", [{}, {"device": 0}])
async def test_a_close_delivers_a_window_to_a_side_that_is_not_reading(gpu, settings):
    async with streams(window_bytes=4 << 20, **settings) as (near, far):
        for part in LARGE, *(gpu.Array(LARGE) for _ in range(8)), b"last":
            near.write_nowait(part)
        await near.close()
        got = [contents(gpu, part) if type(part) is sennit.DeviceBuffer else part async for (part,) in far]
        assert got == [LARGE.tobytes()] * 9 + [b"last"]


async def test_reading_ahead_holds_only_a_window_on_the_gpu(gpu):
    async with streams(device=0, window_bytes=LARGE.nbytes * 3 // 2) as (near, far):
        array = gpu.Array(LARGE)
        await near.write(array)
        for parts in [array], [array, array]:  # too much beside the first, and then too much alone
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(near.write(*parts), 0.2)
            await near.write(b"next")
            if len(parts) == 1:
                assert contents(gpu, *await far.read()) == LARGE.tobytes()
            assert await far.read() == [b"next"]
        near.write_nowait(array, array)
        assert [contents(gpu, part) for part in await far.read()] == [LARGE.tobytes()] * 2
        near.write_nowait(array, array)
        far.write_nowait(array, array)
        outcomes = await asyncio.gather(near.close(), far.close(), return_exceptions=True)
        assert not any(isinstance(outcome, TimeoutError) for outcome in outcomes)


async def test_an_abort_delivers_a_reply_that_waits_for_the_gpu(gpu, monkeypatch):
    monkeypatch.setattr("sennit.dask._comm._ABORT_SECONDS", 0)
    async with comms() as (near, far):
        array, reading = gpu.Array(LARGE), await started(far.read())
        with gpu.Gate(1):
            await near.write(to_serialize(array))
            near.abort()
            await near.stream.peer.ping()
        assert np.array_equal((await reading).get(), LARGE)


async def test_an_exit_delivers_a_write_that_waits_for_the_gpu(with_driver):
    source = """
        import asyncio, sys, numpy as np, sennit, standin
        sennit._library.EXIT_SECONDS = 2
        async def main():
            stream = await (await sennit.Node().dial(sys.argv[1])).open_stream("test")
            array = standin.Array(np.arange(50_000))
            array.stream = (gate := standin.Gate()).stream
            standin.call("cuLaunchHostFunc", gate.stream, standin.libc.sleep, 3)  # a kernel that outlasts that limit
            stream.write_nowait(array)
            standin.libc.sem_post(gate._semaphore)
            main.kept = gate, stream
        asyncio.run(main())
        """
    async with sennit.Node(LOOPBACK) as node:
        listener = node.listen_streams("test")
        child = asyncio.ensure_future(
            asyncio.to_thread(run, python(source, node.address), env=os.environ | with_driver)
        )
        assert [message async for message in await listener.accept()] == [[LARGE.tobytes()]]
        await child


async def test_a_dropped_part_is_not_freed_beside_a_kernel(gpu):
    async with streams(device=0) as (near, far):
        array = gpu.Array(LARGE, gpu.make("cuStreamCreate", 1))
        await near.write(array)
        (part,) = await far.read()
        address = part.__cuda_array_interface__["data"][0]
        with gpu.Gate(1):
            events = gpu.count("events")
            del part
            await until(lambda: gpu.count("events") > events)  # it waits on one, and so not in the driver's free
            await near.write(array)
            assert len(*await far.read()) == LARGE.nbytes and gpu.is_allocated(address)
        await until(lambda: not gpu.is_allocated(address))


def test_a_message_that_the_gpu_cannot_give_back_fails_its_receive(with_driver):
    source = """
        import asyncio, numpy as np, sennit, standin
        from kit import complete_unseen, pair, started
        async def main():
            data = np.arange(50_000)
            async with pair() as (near, far):
                receiving = await started(far.recv(1, standin.Array(0 * data)))
                sending = await started(near.send(1, data))
                complete_unseen()
                sending.cancel()
                with standin.Gate(1) as gate:
                    receiving.cancel()
                    again = await started(far.recv(1, np.empty_like(data)))
                    standin.driver.fakecuda_fail_after(standin.ctypes.c_long(0))
                    standin.libc.sem_post(gate._semaphore)
                    errors = await asyncio.gather(receiving, again, return_exceptions=True)
                    standin.driver.fakecuda_fail_after(standin.ctypes.c_long(-1))
                print(*(type(error).__name__ for error in errors))
        asyncio.run(main())
        """
    assert run(python(source), env=os.environ | with_driver) == "DeviceError DeviceError\n"


async def test_a_null_address_is_refused():
    async with pair() as (near, _):
        with pytest.raises(ValueError, match="null address"):
            await near.send(1, (ctypes.c_char * 8).from_address(0))


async def test_a_reader_that_names_its_deserializers(gpu):
    async with comms() as (near, far):
        for _ in range(2):
            await near.write(to_serialize(gpu.Array(LARGE)))
        assert np.array_equal((await far.read(deserializers=["dask", "msgpack"])).get(), LARGE)
        with pytest.raises(TypeError, match="only able to deserialize"):
            await far.read(deserializers=["msgpack"])


async def test_a_part_that_needs_the_room_forces_the_frees(gpu):
    async with streams(device=0) as (near, far):
        array = gpu.Array(np.ones(4 << 20, np.uint8), gpu.make("cuStreamCreate", 1))
        near.write_nowait(array)
        parts = await far.read()
        filler = gpu.make("cuMemAlloc_v2", gpu.make("cuMemGetInfo_v2", None) - (1 << 20))
        try:
            with gpu.Gate(1):
                parts.clear()
                near.write_nowait(array)
                reading = await started(far.read())
                await asyncio.wait([reading], timeout=0.1)
                assert not reading.done()  # the free waits for the kernel, and the read has not failed
            assert len(*await reading) == array.nbytes
        finally:
            gpu.call("cuMemFree_v2", filler)
