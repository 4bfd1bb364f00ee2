import os
import textwrap

import pytest
from kit import LOOPBACK, PATIENCE, python, run, running, until

import sennit

PRELUDE = """
import asyncio, contextlib, ctypes, os, socket, sys, threading, warnings, sennit
warnings.simplefilter("ignore", DeprecationWarning)

def held():
    # This leaves out the sockets that only ask the kernel about routes and interfaces.
    targets = set()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            target = os.readlink(f"/proc/self/fd/{name}")
            if target.startswith("/memfd:") or (target.startswith("socket:") and is_stream(int(name))):
                targets.add(target)
    return targets

def is_stream(descriptor):
    with socket.socket(fileno=os.dup(descriptor)) as duplicate:
        return duplicate.type == socket.SOCK_STREAM
"""


def program(source, *args):
    return python(PRELUDE + textwrap.dedent(source), *args)


@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
async def test_a_parent_s_death_is_seen_though_its_child_lives(transport, fork):
    source = f"""
        node = sennit.Node("127.0.0.1:0")
        print(node.address, flush=True)
        peer = asyncio.run(node.accept())
        if {fork}() == 0:
            with contextlib.suppress(sennit.ForkError):
                node.peers()
                sys.exit("no error")
            print("child", flush=True)
        else:
            asyncio.run(peer.send(1, b"parent"))
        input()
        """
    with running(program(source)) as process:
        async with sennit.Node(LOOPBACK, lost_after=2 * PATIENCE) as node:
            peer = await node.dial(process.stdout.readline().strip())
            assert process.stdout.readline() == "child\n"
            await peer.recv(1, bytearray(6))
            await peer.ping()
            assert peer.stats().resumes == 0
            process.kill()
            process.wait()
            await until(lambda: peer.health is sennit.Health.LOST)
            os.killpg(process.pid, 0)  # the child is still there


def test_no_child_gets_a_socket_that_is_just_being_made(transport):
    source = """
        own = socket.create_server(("127.0.0.1", 0))
        own = [own, socket.create_connection(own.getsockname()), own.accept()[0], *socket.socketpair()]
        loop, rounds = asyncio.new_event_loop(), 0
        before = held()

        async def churn():
            global rounds
            while rounds < 100:
                async with sennit.Node("127.0.0.1:0") as server, sennit.Node() as client:
                    await client.dial(server.address)
                rounds += 1

        thread = threading.Thread(target=loop.run_until_complete, args=(churn(),))
        sennit.Node("127.0.0.1:0")  # package net tries sockets of its own, once
        thread.start()
        while thread.is_alive():
            if os.fork() == 0:
                if held() != before:
                    print(held() ^ before, file=sys.stderr, flush=True)
                os._exit(0)
            os.wait()
        assert rounds == 100
        """
    run(program(source), env=os.environ | {"SENNIT_INTERFACES": "127.0.0.1"})


@pytest.mark.parametrize("status", [0, 7])
def test_a_child_that_exits_inside_with_keeps_its_status(status):
    source = f"""
        with sennit.join(listen="127.0.0.1:0") as group:
            if os.fork() == 0:
                sys.exit({status})
            assert os.waitstatus_to_exitcode(os.wait()[1]) == {status}
            group.barrier()
        """
    run(program(source))
