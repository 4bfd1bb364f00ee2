"""A Ray cluster of two hosts, which are network namespaces, and actors that run any function."""

import contextlib
import fcntl
import os
import re
import subprocess
import sys
import types
from pathlib import Path

import ray

PATIENCE = 60
NEAR, FAR = "10.0.0.1", "10.0.0.2"
ROOT = Path(__file__).resolve().parents[3]

kept = types.SimpleNamespace()
"""What an actor keeps between tasks."""


def is_isolated():
    addresses = subprocess.check_output(["ip", "-oneline", "address"], text=True).splitlines()
    return all(line.split()[1] == "lo" for line in addresses)


def ip(*commands, inside=()):
    subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextlib.contextmanager
def two_hosts(scratch):
    """Gives the folder of Ray's logs."""
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.terminate)
            return process

        far = start("unshare", "--net", "sh", "-c", "echo; exec sleep infinity", stdout=subprocess.PIPE)
        far.stdout.readline()
        inside = "nsenter", f"--net=/proc/{far.pid}/ns/net"
        ip(f"link add near type veth peer name far netns {far.pid}", f"address add {NEAR}/24 dev near")
        ip("link set near up")
        ip(f"address add {FAR}/24 dev far", "link set far up", "link set lo up", inside=inside)

        memory = 128 << 20
        cluster = ray.init(
            "local",
            num_cpus=1,
            resources={NEAR: 100},
            object_store_memory=memory,
            include_dashboard=False,
            _node_ip_address=NEAR,
            _temp_dir=str(scratch),
        )
        stack.callback(ray.shutdown)
        os.environ["RAY_ADDRESS"] = address = cluster.address_info["gcs_address"]
        options = [f"--address={address}", f"--node-ip-address={FAR}", f'--resources={{"{FAR}": 100}}']
        options += ["--num-cpus=1", f"--object-store-memory={memory}", "--block"]
        start(*inside, sys.executable, "-m", "ray.scripts.scripts", "start", *options, stdout=subprocess.DEVNULL)
        yield Path(cluster.address_info["session_dir"], "logs")


class Plain:
    def run(self, function, *args):
        return function(*args)


class Async:
    async def run(self, function, *args):
        return function(*args)

    async def wait(self, function, *args):
        return await function(*args)


def spawn(kind=Plain, host=NEAR, **options):
    return ray.remote(num_cpus=0, resources={host: 1}, **options)(kind).remote()


def get(refs):
    return ray.get(refs, timeout=PATIENCE)


def on(actor, function, *args):
    return get(actor.run.remote(function, *args))


def on_all(actors, function, *args):
    return get([actor.run.remote(function, *args) for actor in actors])


def hold(actor, function, *args):
    """Runs a task whose tensors go through Sennit.

    The task waits until the call has returned. If it ended sooner, Ray 2.54 would lose its tensors, on any transport.
    """
    with locked(gate := os.environ["RAY_TESTS_GATE"]):
        return actor.run.options(tensor_transport="sennit").remote(after, gate, function, *args)


@contextlib.contextmanager
def locked(path):
    with open(path, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def after(gate, function, *args):
    with locked(gate):
        return function(*args)


def id_of(actor):
    return actor._actor_id.hex()


def run_driver(*arguments):
    """Gives the output of another Python program that uses the cluster."""
    env = os.environ | {"RAY_LOG_TO_DRIVER": "0"}  # or it would print what the cluster says of other tests
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=PATIENCE, env=env)
    assert done.returncode == 0, done.stderr
    # Ray tells every driver when a node has many more workers than CPUs.
    done.stdout = re.sub(r".*WARNING: \d+ PYTHON worker processes have been started.*\n", "", done.stdout)
    return done
