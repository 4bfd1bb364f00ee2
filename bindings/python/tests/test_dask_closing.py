import asyncio
import gc
import sys

import psutil
import pytest
from distributed import Client, Scheduler, Worker
from distributed.batched import BatchedSend
from distributed.comm import CommClosedError, connect, get_address_host_port, listen
from kit import ROOT, cancel, python, run, started, until

from sennit.dask import SennitConnector

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
HOUR = 3600


def test_every_order_of_closing_is_quiet():
    out = run([sys.executable, ROOT / "bench/dask/closes.py", "--count", "18"])
    assert " 0 of 18 closes printed anything else" in out


async def idle(sender):
    """Makes the sender's next batch go at once, and the timer after that one outlast the test."""
    await asyncio.sleep(0)  # for sends that Dask has scheduled
    await until(lambda: sender.next_deadline is None and not sender.buffer)
    sender.interval = HOUR


async def client_leaves(scheduler):
    async with Client(scheduler.address, asynchronous=True, set_as_default=False, heartbeat_interval="1h") as client:
        await idle(client.scheduler_comm)
        client._send_to_scheduler({"op": "close-stream"})  # as its close does, and the scheduler hangs up on it
        client.status = "closing"
        await client._handle_report_task


async def worker_is_removed(scheduler):
    async with Worker(scheduler.address, nthreads=1, **LOCAL) as worker:
        await idle(scheduler.stream_comms[worker.address])
        await scheduler.remove_worker(worker.address, stimulus_id="test")
        await worker.finished()


@pytest.mark.parametrize("ending", [client_leaves, worker_is_removed])
@pytest.mark.parametrize(("scheme", "left"), [("sennit", []), ("tcp", ["TimeoutError('Timeout')"])])
def test_no_timer_of_a_batch_is_left_for_the_loop_s_last_turn(ending, scheme, left):
    """tcp:// shows that the timer is Dask's, and that this makes it fire when nothing can follow."""

    async def close():
        async with Scheduler(protocol=scheme, port=0, **LOCAL) as scheduler:
            await ending(scheduler)

    loop, logged = asyncio.new_event_loop(), []
    loop.set_exception_handler(lambda _, context: logged.append(repr(context.get("exception", context))))
    loop.run_until_complete(close())
    later = loop.time() + 2 * HOUR
    loop.time = lambda: later
    loop.stop()
    loop.run_forever()
    loop.close()
    gc.collect()
    assert logged == left


@pytest.mark.parametrize("ending", ["close", "abort", "read", "closed"])
async def test_a_batched_sender_stops_however_its_comm_is_found_closed(ending):
    accepted = asyncio.Queue()
    async with listen("sennit://127.0.0.1", accepted.put) as listener:
        near, far = await connect(listener.contact_address), await accepted.get()
    sender = BatchedSend(interval="1h")
    sender.start(near)
    sender.send("first")
    assert await far.read() == ("first",)
    if ending == "close":
        await near.close()
    elif ending == "abort":
        near.abort()
    else:
        far.abort()
        if ending == "closed":
            await until(near.closed)
        else:
            with pytest.raises(CommClosedError):
                await near.read()
    assert sender.please_stop
    await sender.stopped.wait()
    await asyncio.gather(near.close(), far.close())


def test_a_comm_with_a_sender_may_be_aborted_after_its_loop_has_closed():
    async def leave_open():
        async with listen("sennit://127.0.0.1", lambda comm: None) as listener:
            comm = await connect(listener.contact_address)
        BatchedSend(interval="1ms").start(comm)
        await asyncio.sleep(0)
        return comm

    comm = asyncio.run(leave_open())
    comm.abort()
    assert comm.closed()


def listening():
    return {each.laddr.port for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN}


def test_a_closed_cluster_leaves_no_socket_in_the_client():
    source = f"""
        import psutil, time
        from distributed import Client, LocalCluster
        for processes in True, False:
            with LocalCluster(protocol="sennit", n_workers=1, processes=processes, **{LOCAL}) as cluster:
                with Client(cluster) as client:
                    print(client.submit(abs, -3).result())
            while [each for each in psutil.Process().net_connections("all") if each.laddr]:
                time.sleep(0.005)
        """
    assert run(python(source)) == "3\n3\n"


async def test_the_port_that_dials_closes_with_its_last_comm(monkeypatch):
    monkeypatch.setenv("SENNIT_LOST_AFTER", "31s")  # so that no other test's comms share the dialler
    async with listen("sennit://127.0.0.1", lambda comm: comm.write("hello")) as listener:
        first, second = [await connect(listener.contact_address) for _ in range(2)]
        assert first.local_address == second.local_address
        port = get_address_host_port(first.local_address)[1]
        await first.close()
        assert await second.read() == "hello" and port in listening()
        del second
        await until(lambda: port not in listening())


async def test_connects_that_fail_or_are_cancelled_leave_no_port(monkeypatch):
    monkeypatch.setenv("SENNIT_LOST_AFTER", "32s")
    before = listening()
    async with listen("sennit://127.0.0.1", print) as listener:
        place = listener.contact_address.removeprefix("sennit://")
        await cancel(await started(SennitConnector().connect(place)))
    with pytest.raises(CommClosedError):
        await SennitConnector().connect(place)
    await until(lambda: listening() <= before)


async def test_a_connect_never_fails_because_the_last_comm_closes(monkeypatch):
    """The connector makes one attempt, where Dask's connect would hide a failure."""
    monkeypatch.setenv("SENNIT_LOST_AFTER", "33s")

    async def come_and_go(place):
        for _ in range(30):
            comm = await SennitConnector().connect(place)
            assert "pickle-protocol" in await comm.read()
            comm.abort()

    async with listen("sennit://127.0.0.1", print) as listener:
        place = listener.contact_address.removeprefix("sennit://")
        await asyncio.gather(*(asyncio.to_thread(asyncio.run, come_and_go(place)) for _ in range(3)))
