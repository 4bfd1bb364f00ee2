import asyncio
import contextlib
import errno
import secrets
import signal
import socket
import time
import weakref

import dask
import numpy as np
import pytest
from distributed.batched import BatchedSend
from distributed.comm import CommClosedError, connect, get_address_host_port, listen
from distributed.comm.core import FatalCommClosedError
from distributed.protocol import to_serialize
from kit import cancel, need, python, run, running, started, until

import sennit
from sennit.dask import SennitConnector


@contextlib.asynccontextmanager
async def comms(**options):
    accepted = asyncio.Queue()
    async with listen("sennit://127.0.0.1", accepted.put, **options) as listener:
        near = await connect(listener.contact_address, **options)
        far = await accepted.get()
        yield near, far, listener
        await asyncio.gather(near.close(), far.close())


def is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


async def test_addresses_and_attributes():
    async with comms(unknown_option=1) as (near, far, listener):
        assert listener.prefix == "sennit://"
        assert near.peer_address == far.local_address == listener.contact_address == listener.listen_address
        assert far.peer_address == near.local_address != near.peer_address
        assert near.same_host and far.same_host
        near.anything = weakref.ref(far)
        by_name = await connect(f"sennit://localhost:{get_address_host_port(listener.contact_address)[1]}")
        assert by_name.stream.peer == near.stream.peer
        by_name.abort()


async def test_frames(transport):
    arrays = [np.arange(size) for size in (0, 1, 5000, 1 << 20, 9 << 20)]
    grid = np.arange(120_000).reshape(300, 400)
    arrays += [grid.T, grid[::-2, 1::3], grid.reshape(30, 40, 100).transpose(1, 0, 2)]
    async with comms() as (near, far, _):
        assert near.extra_info["transport"] == transport
        written = await near.write([to_serialize(array) for array in arrays])
        assert 0 < written - sum(array.nbytes for array in arrays) < 10_000
        for got, sent in zip(await far.read(), arrays, strict=True):
            assert np.array_equal(got, sent) and got.flags.writeable and got.flags.aligned


@pytest.mark.parametrize("count", [4094, 4095, 9000])
async def test_more_frames_than_a_stream_s_message_has_parts(count):
    sent = [str(i).encode() for i in range(count)]
    async with comms() as (near, far, _):
        for extra in [], [to_serialize(np.arange(3))]:  # one of these makes the frames a multiple of the limit
            await near.write([*map(to_serialize, sent), *extra])
            assert (await far.read())[:count] == tuple(sent)


async def test_writes_do_not_wait_for_reads():
    async with comms() as (near, far, _):
        for i in range(10):
            for comm in near, far:
                await comm.write(to_serialize(np.full(1 << 20, i)))
        for comm in near, far:
            assert [(await comm.read())[-1] for _ in range(10)] == list(range(10))


@pytest.mark.parametrize("ending", ["close", "abort"])
async def test_what_was_written_stays_readable(transport, ending):
    async with comms() as (near, far, _):
        await near.write("first")
        await near.write(to_serialize(bytes(1 << 20)))
        if closing := getattr(near, ending)():
            await closing
        assert near.closed() and not far.closed()
        assert (await far.read(), await far.read()) == ("first", bytes(1 << 20))
        await until(far.closed)
        for call in far.read, near.read, lambda: far.write(1), lambda: near.write(1):
            with pytest.raises(CommClosedError):
                await call()


async def test_a_comm_does_not_close_between_dask_s_check_and_its_send():
    async with comms() as (near, far, _):
        batched = BatchedSend(interval="1ms")
        batched.start(near)
        assert not near.closed()
        far.abort()
        while not near.stream.closed:
            time.sleep(0.001)
        batched.send("raises if the comm says that it is closed")
        await asyncio.sleep(0)
        assert near.closed()
        await batched.close()


async def test_a_read_that_waits_is_the_first_to_know_of_a_close():
    async with comms() as (near, far, _):
        reading = await started(near.read())
        far.abort()
        while not near.stream.closed:
            time.sleep(0.001)
        assert not near.closed()
        with pytest.raises(CommClosedError):
            await reading
        assert near.closed()


async def test_a_cancelled_read_closes_the_comm():
    async with comms() as (near, far, _):
        await cancel(await started(near.read()))
        assert near.closed()
        await until(far.closed)


async def test_stop_leaves_comms_open_and_frees_the_port_after_them():
    async with comms() as (near, far, listener):
        address, port = listener.contact_address, listener.get_host_port()[1]
        with pytest.raises(OSError, match="in use") as caught:
            await listen(address, print)
        assert caught.value.errno == errno.EADDRINUSE
        listener.stop()
        await near.write("still")
        assert await far.read() == "still"
        with pytest.raises(CommClosedError):
            await SennitConnector().connect(f"127.0.0.1:{port}")
        async with listen(address, lambda comm: comm.write("again")):
            assert await (await connect(address)).read() == "again"
    await until(lambda: is_free(port))
    with pytest.raises(CommClosedError):
        await SennitConnector().connect(f"127.0.0.1:{port}")
    for i in range(10):
        async with listen(address, lambda comm, i=i: comm.write(i)):
            assert await (await connect(address)).read() == i


async def test_connects_that_race_with_cancellation_and_stop():
    accepted = []
    listener = await listen("sennit://127.0.0.1", accepted.append)
    port = listener.get_host_port()[1]
    for turns in range(40):
        connecting = await started(connect(listener.contact_address))
        for _ in range(turns):
            await asyncio.sleep(0)
        connecting.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            (await connecting).abort()
    racing = [await started(connect(listener.contact_address, timeout=0.3)) for _ in range(20)]
    listener.stop()
    for outcome in await asyncio.gather(*racing, return_exceptions=True):
        if not isinstance(outcome, OSError):
            outcome.abort()
    for comm in accepted:
        comm.abort()
    await until(lambda: is_free(port))


async def test_a_pool_s_worth_of_comms_share_a_connection():
    async def echo(comm):
        await comm.write(await comm.read())
        await comm.close()

    async with listen("sennit://127.0.0.1", echo) as listener:
        pool = await asyncio.gather(*(connect(listener.contact_address) for _ in range(512)))
        for i, comm in enumerate(pool):
            await comm.write(i)
        assert [await comm.read() for comm in pool] == list(range(512))
        assert len({comm.stream.peer for comm in pool}) == 1
        await until(lambda: all(comm.closed() for comm in pool))


async def test_a_close_does_not_wait_for_ever_for_a_stopped_peer():
    source = """
        import asyncio
        from distributed.comm import listen
        async def main():
            kept = []
            print((await listen("sennit://127.0.0.1", kept.append)).contact_address, flush=True)
            await asyncio.Future()
        asyncio.run(main())
        """
    with running(python(source)) as process:
        comm = await connect(process.stdout.readline().strip())
        process.send_signal(signal.SIGSTOP)
        for _ in range(4):
            await comm.write(to_serialize(bytes(1 << 24)))
        with dask.config.set({"distributed.comm.timeouts.tcp": "100ms"}):
            await comm.close()
        assert comm.stream.peer.health in (sennit.Health.ALIVE, sennit.Health.STALLED)


async def test_a_wrong_secret_is_fatal(monkeypatch):
    async with listen("sennit://127.0.0.1", print) as listener:
        monkeypatch.setenv("SENNIT_SECRET", secrets.token_hex(24))
        with pytest.raises(FatalCommClosedError, match="secret"):
            await connect(listener.contact_address)


async def test_required_encryption_needs_no_certificates(monkeypatch):
    monkeypatch.setenv("SENNIT_ENCRYPT", "never")
    async with comms(require_encryption=True) as (near, far, listener):
        await near.write("private")
        assert await far.read() == "private"
        assert [far.extra_info[name] for name in ("transport", "encrypted", "tls")] == ["tcp", True, False]
        with pytest.raises(FatalCommClosedError, match="SENNIT_ENCRYPT"):
            await connect(listener.contact_address)
        monkeypatch.setenv("SENNIT_AUTH", "none")
        with pytest.raises(RuntimeError, match=r"requires encryption.*SENNIT_AUTH"):
            listen("sennit://127.0.0.1", print, require_encryption=True)
        with pytest.raises(RuntimeError, match=r"requires encryption.*SENNIT_AUTH"):
            await connect(listener.contact_address, require_encryption=True)


async def test_certificates(tmp_path, monkeypatch):
    need("openssl")
    async with listen("sennit://127.0.0.1", print) as plain:
        cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
        request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
        run([*request, "-out", cert, "-keyout", key], quiet=False)
        for name, path in [("CERT", cert), ("KEY", key), ("CA", cert)]:
            monkeypatch.setenv(f"SENNIT_TLS_{name}", str(path))
        with pytest.raises(FatalCommClosedError, match="TLS"):
            await connect(plain.contact_address, require_encryption=True)
    async with comms(require_encryption=True) as (near, far, _):
        await near.write("private")
        assert await far.read() == "private"
        assert (far.extra_info["transport"], far.extra_info["tls"]) == ("tcp", True)
