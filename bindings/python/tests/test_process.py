import os
import shutil
import signal
from pathlib import Path

import pytest
from kit import LOOPBACK, PATIENCE, python, run, running, until

import sennit


def test_the_library_loads_on_first_use():
    run(
        python("""
        import sennit, sennit.dask
        loaded = lambda: "libsennit" in open("/proc/self/maps").read()
        assert not loaded()
        sennit.Node()
        assert loaded()
        """)
    )


def test_a_process_on_one_core_leaves_go_a_processor():
    source = """
        import os, time, sennit
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        node = sennit.Node()
        time.sleep(60)
        """
    with running(python(source), env=os.environ | {"GODEBUG": "schedtrace=10"}) as process:
        assert any("gomaxprocs=2 " in line for line in process.stderr)


def test_a_library_that_is_loaded_already_is_used(tmp_path):
    other = shutil.copy(Path(sennit.__file__).with_name("libsennit.so"), tmp_path)
    source = """
        import ctypes, sys, sennit
        ctypes.CDLL(sys.argv[1])
        sennit.Node()
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libsennit" in line})
        """
    assert run(python(source, other)).split() == [other]


@pytest.mark.parametrize(
    "use", ["node = sennit.Node(); group = sennit.join(listen='127.0.0.1:0')", "ctypes.CDLL(sys.argv[1])"]
)
def test_a_forked_child_gets_an_error(use):
    source = f"""
        import ctypes, os, sys, warnings, sennit
        warnings.simplefilter("ignore", DeprecationWarning)
        {use}
        if os.fork() == 0:
            for call in [sennit.Node, *([node.peers, group.barrier] if "node" in dir() else [])]:
                try:
                    call()
                    sys.exit("no error")
                except sennit.ForkError as error:
                    assert "spawn" in str(error)
        else:
            assert os.wait()[1] == 0
            sennit.Node()
        """
    run(python(source, Path(sennit.__file__).with_name("libsennit.so")))


def test_signals_stay_as_python_set_them():
    run(
        python("""
        import os, signal, sennit
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
        sennit.Node()
        read, write = os.pipe()
        os.close(read)
        try:
            os.write(write, b"x")
        except BrokenPipeError:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise SystemExit(0)
        raise SystemExit(1)
        """)
    )


@pytest.mark.parametrize(
    "wait",
    [
        "sennit.join(listen='127.0.0.1:0').recv(sennit.ANY_SOURCE, 1, bytearray(1))",
        "sennit.join(listen='127.0.0.1:0', rank=0, size=2, root=free.host_port)",
        "asyncio.run(sennit.Node().recv(1, bytearray(1)))",
    ],
)
def test_waits_release_the_gil_and_end_at_ctrl_c(wait):
    source = f"""
        import asyncio, signal, sys, threading, time, sennit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        free = sennit.Node("127.0.0.1:0")
        asyncio.run(free.close())

        def report():
            main = threading.main_thread()
            while "poll" not in open(f"/proc/self/task/{{main.native_id}}/wchan").read():
                time.sleep(0.01)
            print("waiting", flush=True)

        threading.Timer(0.1, report).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
        """
    with running(python(source)) as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("interrupted\n", "")
        assert process.returncode == 0


LEAVER = """
    import atexit
    atexit.register(lambda: asyncio.run(peer.send(2, b"from an exit handler")))
    import asyncio, sys, threading, sennit
    node = sennit.Node()
    peer = asyncio.run(node.dial(sys.argv[1]))

    async def forever():
        while True:
            await peer.ping()

    async def main():
        stream = await peer.open_stream("test")
        for i in range(4):
            stream.write_nowait(bytes([i]) * (1 << 24))
        for i in range(1000):
            await peer.send(1, b"x" * 100)

    threading.Thread(target=asyncio.run, args=(forever(),), daemon=True).start()
    threading.Thread(target=asyncio.run, args=(peer.recv(9, bytearray(9)),), daemon=True).start()
    asyncio.run(main())
    """


async def test_exit_flushes_and_prints_nothing(transport):
    async with sennit.Node(LOOPBACK) as node:
        listener = node.listen_streams("test")
        with running(python(LEAVER, node.address)) as process:
            stream = await listener.accept()
            assert (await stream.peer.recv(2, bytearray(100))).size == 20
            assert [part == bytes([part[0]]) * (1 << 24) and part[0] async for (part,) in stream] == [0, 1, 2, 3]
            assert process.communicate(timeout=PATIENCE) == ("", "")
        for _ in range(1000):
            await stream.peer.recv(1, bytearray(100))
        with pytest.raises(sennit.PeerClosedError):
            await stream.peer.recv(1, bytearray(100))


@pytest.mark.parametrize("send", ["peer.send(1, bytes([i]))", "stream.write(bytes([i]))"])
async def test_what_was_sent_outlasts_a_sudden_exit(transport, send):
    source = f"""
        import asyncio, os, sys, sennit
        async def main():
            peer = await sennit.Node().dial(sys.argv[1])
            stream = await peer.open_stream("test")
            await stream.read()
            for i in range(100):
                await {send}
            os._exit(0)
        asyncio.run(main())
        """
    async with sennit.Node(LOOPBACK) as node:
        listener = node.listen_streams("test")
        with running(python(source, node.address)) as process:
            stream, got = await listener.accept(), bytearray(1)
            await stream.write(b"start")
            assert process.wait(PATIENCE) == 0
        for i in range(100):
            if "peer" in send:
                await stream.peer.recv(1, got)
            else:
                (got,) = await stream.read()
            assert got[0] == i
        with pytest.raises(sennit.PeerLostError):
            await stream.read()
        stream.abort()


async def test_exit_does_not_wait_for_ever_for_a_reader():
    async with sennit.Node(LOOPBACK) as node:
        listener = node.listen_streams("test")
        run(python(LEAVER, node.address))
        listener.close()


async def test_a_stopped_peer_is_stalled_and_a_killed_one_lost(transport):
    source = "import sennit; node = sennit.Node('127.0.0.1:0'); print(node.address, flush=True); input()"
    with running(python(source)) as process:
        async with sennit.Node() as node:
            peer = await node.dial(process.stdout.readline().strip())
            process.send_signal(signal.SIGSTOP)
            await until(lambda: peer.health is sennit.Health.STALLED)
            process.kill()
            with pytest.raises(sennit.PeerLostError) as lost:
                await peer.recv(1, bytearray(1))
            assert lost.value.proven and peer.health is sennit.Health.LOST
