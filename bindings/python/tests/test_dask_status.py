import json
import os
import re
import signal

import psutil
import pytest
from distributed import Client, LocalCluster, Scheduler, Worker
from distributed.comm import listen
from kit import need, python, run, running

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def status(*args, pid=None):
    need("sennit")
    return run(["sennit", "status", "--pid", str(pid or os.getpid()), "--interval", "0", "--timeout", "1m", *args])


def nodes(*args, **options):
    return json.loads(status("--json", *args, **options))["nodes"]


def label(node):
    return f"{node['role']} {node['name']}".strip()


def at(address):
    (node,) = (node for node in nodes(address) if f"sennit://{node['listen']}" == address)
    return node


@pytest.fixture(scope="class")
def cluster():
    with LocalCluster(protocol="sennit", n_workers=2, threads_per_worker=1, **LOCAL) as cluster, Client(cluster):
        yield cluster


class TestALocalCluster:
    def test_each_part_has_its_role_and_name(self, cluster):
        scheduler = at(cluster.scheduler_address)
        assert label(scheduler) == f"scheduler {cluster.scheduler_address}"
        diallers = ["dialler for scheduler, 2 nannies, client", "dialler for worker 0", "dialler for worker 1"]
        assert sorted(map(label, scheduler["peers"])) == diallers
        for name, nanny in cluster.workers.items():
            assert (at(nanny.address)["role"], at(nanny.address)["name"]) == ("nanny", str(name))
            assert list(map(label, nodes(nanny.worker_address))) == [f"dialler for worker {name}", f"worker {name}"]
            place = nanny.worker_address.removeprefix("sennit://")
            assert re.search(rf"(?m)^worker +{nanny.pid} +{place} .* {name}$", status())

    def test_ping_takes_the_address_that_dask_prints(self, cluster):
        report = json.loads(run(["sennit", "ping", "--json", "-c", "1", "--timeout", "1m", cluster.scheduler_address]))
        assert report["peer"] == at(cluster.scheduler_address)["id"]

    def test_a_stopped_worker_keeps_its_name(self, cluster):
        cluster.get_client().run(int)  # the scheduler connects to each worker
        nanny = cluster.workers[1]
        os.kill(nanny.pid, signal.SIGSTOP)
        try:
            while psutil.Process(nanny.pid).status() != psutil.STATUS_STOPPED:
                os.sched_yield()
            view = json.loads(status("--json", nanny.worker_address))
        finally:
            os.kill(nanny.pid, signal.SIGCONT)
        assert {label(node): node["state"] for node in view["nodes"]} == dict.fromkeys(
            ["dialler for worker 1", "worker 1"], "stopped"
        )
        assert "dialler for worker 1, worker 1 are stopped" in view["findings"][0]["text"]

    def test_a_lone_client_is_named_even_where_it_cannot_be_asked(self, cluster):
        source = """
            import sys
            from distributed import Client
            with Client(sys.argv[1], name="notebook") as client:
                print(client.id, flush=True)
                input()
            """
        with running(python(source, cluster.scheduler_address)) as process:
            expected = f"client {process.stdout.readline().strip()}"
            assert list(map(label, nodes(pid=process.pid))) == [expected]
            process.send_signal(signal.SIGSTOP)
            assert expected in map(label, at(cluster.scheduler_address)["peers"])


async def test_servers_in_one_process_keep_their_names_as_text():
    names = [None, ("pool", 3), "100%s\x1b[2J\n", "é" * 5000 + "-7"]
    async with Scheduler(protocol="sennit", port=0, **LOCAL) as scheduler:
        workers = [await Worker(scheduler.address, name=name, nthreads=1, **LOCAL) for name in names]
        shown = [at(worker.address)["name"] for worker in workers]
        assert shown[:3] == [workers[0].address, "('pool', 3)", "100%s?[2J?"]
        assert shown[3] == "é" * 23 + "..." + "é" * 22 + "-7"
        async with Client(scheduler.address, asynchronous=True, set_as_default=False) as client:
            address = client.scheduler_comm.comm.local_address
            assert at(address)["name"] == "for scheduler, 4 workers, client"
            for worker in workers[2:] + workers[:1]:
                await worker.close()
        assert at(address)["name"] == "for scheduler, worker ('pool', 3)"
        await workers[1].close()
    async with listen(scheduler.address, print) as listener:
        assert label(at(listener.contact_address)) == "listener"
