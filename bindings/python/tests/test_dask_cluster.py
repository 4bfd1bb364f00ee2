import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from kit import PATIENCE, python, run, running

LOCAL = {"host": "127.0.0.1", "n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def clients():
    with contextlib.ExitStack() as stack:
        clusters = [stack.enter_context(LocalCluster(protocol=scheme, **LOCAL)) for scheme in ("tcp", "sennit")]
        yield [stack.enter_context(Client(cluster, set_as_default=False)) for cluster in clusters]


def frame(seed):
    random = np.random.default_rng(seed)
    columns = {"key": random.integers(0, 30_000, 60_000), f"value{seed}": random.random(60_000)}
    return dd.from_pandas(pd.DataFrame(columns).assign(text=lambda rows: rows.key.astype(str)), npartitions=6)


def on_each(clients, collection):
    return [collection.compute(scheduler=client) for client in clients]


def test_an_array_computation(clients):
    x = da.random.default_rng(0).integers(0, 9, (1200, 1200), chunks=400)
    over_tcp, over_sennit = on_each(clients, (x + x.T).rechunk((1200, 200)).cumsum(axis=1))
    np.testing.assert_array_equal(over_sennit, over_tcp)
    moved = clients[1].run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    assert all(address.startswith("sennit://") for address in moved) and sum(moved.values()) > 1 << 20


@pytest.mark.parametrize("method", ["p2p", "tasks"])
@pytest.mark.parametrize("merge", [False, True], ids=["shuffle", "merge"])
def test_dataframes(clients, method, merge):
    if merge:
        result = frame(1).merge(frame(2), on="key", shuffle_method=method, broadcast=False)
    else:
        result = frame(1).shuffle("key", shuffle_method=method)
    over_tcp, over_sennit = (rows.sort_values(list(rows), ignore_index=True) for rows in on_each(clients, result))
    assert len(over_tcp) >= 60_000
    pd.testing.assert_frame_equal(over_sennit, over_tcp)


def test_nannies_restart_their_workers(clients):
    client = clients[1]
    before = set(client.nthreads())
    client.restart()
    assert len(set(client.nthreads()) - before) == 2
    assert client.submit(np.sum, client.scatter(np.ones(1 << 20), broadcast=True)).result() == 1 << 20


def cpu_seconds(pids):
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def test_idle_workers_use_about_the_cpu_that_they_do_on_tcp(clients):
    """The two clusters idle side by side, so that other load bears on both. bench/dask has the exact ratio."""
    pids = [list(client.run(os.getpid).values()) for client in clients]
    ratios = []
    for _ in range(5):
        before = np.array([cpu_seconds(each) for each in pids])
        time.sleep(1)
        over_tcp, over_sennit = np.array([cpu_seconds(each) for each in pids]) - before
        ratios.append(over_sennit / over_tcp)
    assert np.median(ratios) < 1.5


def test_a_cluster_that_is_left_open_exits_quietly():
    source = f"""
        from distributed import Client, LocalCluster
        client = Client(LocalCluster(protocol="sennit", **{LOCAL}))
        print(client.submit(abs, -3).result())
        """
    assert run(python(source)) == "3\n"


def test_the_commands(tmp_path):
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    with (
        running([*dask, "scheduler", "--protocol", "sennit", "--port", "0", *common]) as scheduler,
        running([*dask, "worker", "--nthreads", "1", *common]) as worker,
    ):
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            assert client.submit(len, bytes(1000)).result() == 1000
            addresses = [json.loads(file.read_text())["address"], *client.nthreads()]
            # A nanny starts after its worker does, and fails if the scheduler leaves meanwhile.
            while "running" not in client.run(lambda dask_worker: dask_worker.status.name, nanny=True).values():
                time.sleep(0.01)
        assert [address.partition(":")[0] for address in addresses] == ["sennit"] * 2
        scheduler.send_signal(signal.SIGTERM)
        for process in scheduler, worker:
            log = process.communicate(timeout=PATIENCE)[1]
            assert process.returncode == 0 and "PeerLostError" not in log, log
