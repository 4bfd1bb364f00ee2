"""Blocking calls and signals, and event loops that poll."""

import asyncio
import os
import signal
import threading

import pytest
from kit import LOOPBACK, PATIENCE, launch, pair, python, run, running, started, until

import sennit

WAITS = [
    "group.recv(1, 1, bytearray(1))",
    "group.send(1, 1, bytes(1 << 20))",
    "group.take(1, 1)",
    "group.allreduce(bytearray(8))",
    "group.start_recv(1, 1, bytearray(1)).wait()",
    "(group.start_barrier(), group.barrier())",
    "group.split(0)",
]


@pytest.mark.parametrize("progress", ["adaptive", "block", "poll"])
def test_handlers_run_in_each_wait_and_only_one_that_raises_ends_it(transport, progress):
    source = f"""
        import signal, sennit
        def handle(*_):
            ticks.append(group.newcomers)  # a handler may use Sennit
            if len(ticks) == 3:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise SystemExit
        signal.signal(signal.SIGALRM, handle)
        with sennit.join(listen="127.0.0.1:0", progress={progress!r}) as whole:
            for wait in {WAITS}:
                group, ticks = whole.dup(), []
                for _ in range(20):  # so that collectives have their segment
                    group.barrier()
                if group.rank == 0:
                    try:
                        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
                        eval(wait)
                    except SystemExit:
                        print(len(ticks))
                    group.revoke()
                whole.barrier()
        """
    assert run(launch("-n", 2, *python(source))).split() == ["3"] * len(WAITS)


@pytest.mark.parametrize("access", ["window.add(0, 0, 1)", "window.put(0, 8, memory[8:])"])
def test_a_wait_that_traffic_keeps_awake_ends_at_ctrl_c(transport, access):
    source = f"""
        import signal, sennit
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        memory = memoryview(bytearray(1 << 20))
        with sennit.join(listen="127.0.0.1:0") as group, group.expose(memory, writable=True) as window:
            for _ in range(5):
                if group.rank == 0:
                    try:
                        signal.setitimer(signal.ITIMER_REAL, 0.03)
                        group.recv(1, 1, bytearray())
                    except KeyboardInterrupt:
                        group.send(1, 2, b"")
                else:
                    interrupted = group.start_recv(0, 2, bytearray())
                    while not interrupted.test():
                        for _ in range(20):
                            {access}
        """
    run(launch("-n", 2, *python(source)))


def test_a_handler_that_waits_holds_up_no_other_transfer(transport):
    source = """
        import signal, threading, sennit
        def handle(*_):
            group.send(1, 3, b"")
            arrived.wait()
        with sennit.join(listen="127.0.0.1:0") as group:
            group.alltoall(bytes(3), bytearray(3))
            if group.rank == 0:
                arrived, large = threading.Event(), group.start_recv(1, 2, bytearray(32 << 20))
                threading.Thread(target=lambda: (group.recv(2, 1, bytearray()), arrived.set())).start()
                signal.signal(signal.SIGALRM, handle)
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                group.recv(1, 1, bytearray())
                large.wait()
            elif group.rank == 1:
                group.recv(0, 3, bytearray())
                group.send(0, 2, bytes(32 << 20))
                group.send(2, 1, b"")
                group.send(0, 1, b"")
            else:
                group.recv(1, 1, bytearray())
                group.send(0, 1, b"")
        """
    run(launch("-n", 3, *python(source)))


def test_a_wait_for_a_connection_ends_at_ctrl_c():
    source = """
        import os, signal, sennit
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with sennit.join(listen="127.0.0.1:0") as group:
            if group.rank == 2:
                group.send(0, 1, os.getpid().to_bytes(4, "big"))
                group.recv(0, 1, bytearray())
            elif group.rank == 0:
                group.recv(2, 1, pid := bytearray(4))
                os.kill(int.from_bytes(pid, "big"), signal.SIGSTOP)
                group.send(1, 1, pid)
                group.recv(1, 1, bytearray())
                os.kill(int.from_bytes(pid, "big"), signal.SIGCONT)
                group.send(2, 1, b"")
            else:
                group.recv(0, 1, bytearray(4))
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.1)
                    group.recv(2, 1, bytearray(1))
                except KeyboardInterrupt:
                    print("interrupted")
                group.send(0, 1, b"")
        """
    assert run(launch("-n", 3, *python(source)), quiet=False) == "interrupted\n"


def test_a_daemon_thread_that_waits_at_exit_prints_nothing():
    source = """
        import threading, sennit
        group = sennit.join(listen="127.0.0.1:0")
        def echo():
            while True:
                group.send(0, 2, b"")
                group.recv(0, 2, bytearray())
        for wait in echo, lambda: group.recv(0, 1, bytearray(1)), lambda: next(group.watch()):
            threading.Thread(target=wait, daemon=True).start()
        group.send(0, 3, b"")
        group.recv(0, 3, bytearray())
        """
    run(python(source))


ECHO = """
    import asyncio, sys, sennit
    async def main():
        peer = await sennit.Node().dial(sys.argv[1])
        while (await peer.recv(1, bytearray(1))).size:
            await peer.send(1, b"x")
    asyncio.run(main())
    """


async def test_a_task_whose_answers_come_at_once_lets_others_run(transport):
    async with sennit.Node(LOOPBACK) as node:
        with running(python(ECHO, node.address)) as process:
            peer, others = await node.accept(), asyncio.gather(*(asyncio.sleep(i / 1000) for i in range(200)))
            while not others.done():
                await peer.send(1, b"x")
                await peer.recv(1, bytearray(1))
            await peer.send(1, b"")
            assert process.wait(PATIENCE) == 0


async def test_a_loop_that_stops_polling_in_the_middle_holds_nothing_up(transport):
    async with pair() as (near, far):
        got = bytearray(1 << 22)
        receiving = await started(far.recv(1, got))
        sender = threading.Thread(target=asyncio.run, args=(near.send(1, b"x" * len(got)),))
        sender.start()
        sender.join(PATIENCE)  # with this loop stuck
        assert not sender.is_alive() and (await receiving).size == len(got)


@pytest.mark.parametrize("wait", ["asyncio.run(main())", "sennit.join(listen='127.0.0.1:0').recv(0, 1, bytearray())"])
async def test_a_thread_that_waits_for_long_sleeps(wait):
    source = f"""
        import asyncio, sennit
        async def main():
            node = sennit.Node("127.0.0.1:0")
            await (await node.dial(node.address)).recv(1, bytearray())
        print(flush=True)
        {wait}
        """

    def switches():
        with open(f"/proc/{process.pid}/task/{process.pid}/status") as status:
            return [line for line in status if "ctxt_switches" in line or "State" in line]

    with running(python(source)) as process:
        process.stdout.readline()
        seen = []
        await until(lambda: seen.append(switches()) or (len(seen) > 100 and seen[-100] == seen[-1]))
        assert "sleeping" in seen[-1][0]
        os.kill(process.pid, signal.SIGKILL)
