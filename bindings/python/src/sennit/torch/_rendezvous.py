"""How ranks meet: a Sennit job from PyTorch's store, and such a store from the job of ``sennit run``."""

import contextlib
import itertools
import os
import secrets
import socket
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch.distributed.constants import default_pg_timeout
from torch.distributed.rendezvous import _rendezvous_handlers

import sennit

from ._job import LOOPBACK, Job, ServedJob, network, settle

URL = "sennit://"

_offered: ServedJob | None = None


def default_job(store: dist.Store, rank: int, size: int, timeout: timedelta) -> Job:
    """Gives the job that serves the store, or else a new one."""
    if _offered is not None and _base(store) is _offered.store:
        _offered.start_afresh()
        return _offered
    return Job(join(store, rank, size, timeout))


def join(store: dist.Store, rank: int, size: int, timeout: timedelta) -> sennit.Group:
    """Makes a job of the processes that share a store."""
    keys = dist.PrefixStore("sennit", store)

    def read(key: str) -> str:
        keys.wait([key], timeout)
        return keys.get(key).decode()

    # A store may outlast a group, or an attempt that failed at any point, and the next has the same keys. So each
    # rank has a log there, which only grows. Rank 0 answers every entry with a new job's name, until one repeats it.
    if rank == 0:
        job, networks = f"torch-{secrets.token_hex(8)}", {network()}
        for other in range(1, size):
            for place in itertools.count():
                name, _, theirs = read(f"{other}/{place}").partition(" ")
                if name == job:
                    networks.add(theirs)
                    break
                keys.set(f"{other}/{place}/job", job)
        keys.set(job, LOOPBACK if len(networks) == 1 else _own_host(store))
    else:
        job = read(f"{_append(keys, rank, secrets.token_hex(8))}/job")
        _append(keys, rank, f"{job} {network()}")
    return sennit.join(rank=rank, size=size, root=read(job), job=job, timeout=timeout.total_seconds())


def _append(keys: dist.Store, rank: int, entry: str) -> str:
    """Puts an entry like no other in the first free place of a rank's log, and gives its key."""
    places = (f"{rank}/{place}" for place in itertools.count())
    return next(key for key in places if keys.compare_set(key, "", entry) == entry.encode())


def _base(store: dist.Store) -> dist.Store:
    while isinstance(store, dist.PrefixStore):
        store = store.underlying_store
    return store


def _own_host(store: dist.Store) -> str:
    """Gives the address from which this host reaches the store, or failing that its name."""
    if isinstance(store := _base(store), dist.TCPStore):
        family, kind, _, _, address = socket.getaddrinfo(store.host, store.port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)  # which only picks a route
            host: str = probe.getsockname()[0]
        if not host.startswith("127.") and host != "::1":
            return host
    return socket.gethostname()


@contextlib.contextmanager
def offering(job: ServedJob) -> Iterator[None]:
    """Makes the init_method URL stand for this job: for good, if it has taken the place of the launcher's."""
    global _offered
    before, _offered = _offered, job
    try:
        yield
    finally:
        _offered = job if job.kept else before


def serve_sennit_run() -> None:
    """Adds the init_method URL, and makes the default one, "env://", mean that under a launcher that names no store."""
    original = _rendezvous_handlers["env"]

    def by_environment(url: str, **options: Any) -> Iterator[tuple[dist.Store, int, int]]:
        launched = "SENNIT_RANK" in os.environ or _offered is not None
        ours = os.environ.get("SENNIT_DOOR") or (launched and not {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys())
        yield from (_launched if ours else original)(url, **options)

    _rendezvous_handlers["env"], _rendezvous_handlers["sennit"] = by_environment, _launched


def _launched(url: str, timeout: timedelta = default_pg_timeout, **_: Any) -> Iterator[tuple[dist.Store, int, int]]:
    """A process can join its launcher's job only once, so it keeps that until it ends."""
    global _offered
    patience = None if os.environ.get("SENNIT_JOIN_TIMEOUT") else timeout.total_seconds()
    if _offered is None and os.environ.get("SENNIT_DOOR"):
        _offered = settle(sennit.join(timeout=patience), timeout.total_seconds(), kept=True)
    elif _offered is None:
        job = ServedJob(sennit.join(timeout=patience), timeout.total_seconds(), kept=True)
        job.group.barrier(timeout=timeout.total_seconds())
        _offered = job
    yield _offered.fresh_store(), _offered.group.rank, _offered.group.size
