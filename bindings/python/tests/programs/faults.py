"""Puts a cluster through faults, and prints what came of them as JSON.

It must have network and process namespaces of its own. With the argument "hosts", each worker gets a
further network namespace, whose default route is a dead end. Otherwise all share memory.
"""

import asyncio
import collections
import ctypes
import json
import os
import signal
import subprocess
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Scheduler, SchedulerPlugin, WorkerPlugin

LOST_AFTER = 3  # above the time in which a killed worker must be removed
FROZEN_SECONDS = 5


def on(host, *command):
    return ["nsenter", f"--net=/proc/{host}/ns/net", *command]


def ip(host, *commands):
    subprocess.run(on(host, "ip", "-batch", "-"), input="\n".join(commands), text=True, check=True)


def make_host(number):
    holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE)
    holder.stdout.readline()
    ip(1, f"link add to{number} type veth peer name eth0 netns {holder.pid}", f"link set to{number} master hub up")
    ip(
        holder.pid,
        "link add decoy type veth peer name nowhere",
        f"address add 10.0.0.{number}/24 dev eth0",
        f"address add 10.9.{number}.1/24 dev decoy",
        *(f"link set {name} up" for name in ("lo", "eth0", "decoy", "nowhere")),
        f"route add default via 10.9.{number}.2",
    )
    return holder.pid


class Saboteur(SchedulerPlugin):
    """Notes departures, and resets every connection on every host as a shuffle's transfers finish."""

    def __init__(self, hosts):
        self.hosts, self.transfers, self.resets, self.removed = hosts, 0, [], {}

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory" and "transfer" in str(key):
            self.transfers += 1
            if self.transfers % 6 == 0:
                self.resets.append(sum(map(self.reset, self.hosts)))

    def reset(self, host):
        command = on(host, "ss", "--kill", "--tcp", "--numeric", "--no-header", "state", "established")
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.count(b"\n")

    def remove_worker(self, scheduler, worker, **kwargs):
        self.removed[worker] = time.monotonic()


class Tally(WorkerPlugin):
    name = "tally"

    def setup(self, worker):
        worker.runs = self.runs = collections.Counter()

    def transition(self, key, start, finish, **kwargs):
        # Dask tries a shuffle's output task on any worker, and one that is not its own declines it at once.
        if start == "executing" and (finish == "memory" or "p2pshuffle" not in str(key)):
            self.runs[str(key)] += 1


def partition(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"key": random.integers(0, 1000, 100_000), "value": random.integers(0, 1000, 100_000)})


def totals(frame):
    return frame.groupby("key").value.sum()


async def shuffle(scheduler, client, saboteur):
    await client.register_plugin(Tally())
    shuffled = dd.from_map(partition, range(24), meta=partition(0)).shuffle("key", shuffle_method="p2p")
    got = await client.compute(shuffled.map_partitions(totals, meta=("value", "i8")))
    runs = await client.run(lambda dask_worker: dict(dask_worker.runs))
    return {
        "right": got.sort_index().equals(totals(pd.concat(map(partition, range(24))))),
        "resets": saboteur.resets,
        "resumes": [stream.comm.extra_info["resumes"] for stream in scheduler.stream_comms.values()],
        "runs": sum(map(collections.Counter, runs.values()), collections.Counter()),
        "removed": list(saboteur.removed),
    }


def hold_the_gil():
    return ctypes.PyDLL(None).sleep(FROZEN_SECONDS)


async def main(hosts):
    saboteur = Saboteur([1, *hosts])
    scheduler = await Scheduler(protocol="sennit", host="10.0.0.1", dashboard_address="127.0.0.1:0", plugins=[saboteur])
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.address, "--no-nanny", "--nthreads=1"]
    workers = [subprocess.Popen(on(host, *command, f"--name=w{i}")) for i, host in enumerate(hosts or [1, 1])]
    client = await Client(scheduler.address, asynchronous=True)
    await client.wait_for_workers(2)
    addresses = [scheduler.aliases[name] for name in ("w0", "w1")]
    comms = [scheduler.stream_comms[address].comm for address in addresses]
    report = {"addresses": addresses, "transports": [comm.extra_info["transport"] for comm in comms]}
    if hosts:
        report["shuffle"] = await shuffle(scheduler, client, saboteur)

    workers[1].send_signal(signal.SIGSTOP)
    waiting = client.submit(abs, -1, workers=["w1"])
    unslept = await client.submit(hold_the_gil, workers=["w0"])
    health = comms[1].stream.peer.health.name
    workers[1].send_signal(signal.SIGCONT)
    report["frozen"] = {
        "unslept": unslept,
        "health": health,
        "result": await waiting,
        "removed": list(saboteur.removed),
    }

    workers[1].kill()
    killed = time.monotonic()
    while not saboteur.removed:
        await asyncio.sleep(0.01)
    report["killed"] = {address: at - killed for address, at in saboteur.removed.items()}
    print(json.dumps(report), flush=True)
    os._exit(0)  # and the kernel ends the rest


if __name__ == "__main__":
    if os.getpid() != 1 or subprocess.check_output(["ip", "-oneline", "address"]):
        sys.exit("run this under: unshare --net --pid --fork --kill-child --mount-proc")
    os.environ["SENNIT_LOST_AFTER"] = f"{LOST_AFTER}s"
    ip(1, "link set lo up", "link add hub type bridge", "address add 10.0.0.1/24 dev hub", "link set hub up")
    hosts = [make_host(2), make_host(3)] if sys.argv[1:] == ["hosts"] else []
    asyncio.run(asyncio.wait_for(main(hosts), 300))  # so that it ends even if whoever started it has not waited
