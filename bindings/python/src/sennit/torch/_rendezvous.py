"""How ranks meet: a Sennit job from PyTorch's store, and such a store from the job of ``sennit run``."""

import functools
import itertools
import os
import secrets
import socket
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as dist
from torch.distributed.constants import default_pg_timeout
from torch.distributed.rendezvous import _rendezvous_handlers

import sennit

_LOOPBACK = "127.0.0.1"


def join(store: dist.Store, rank: int, size: int, timeout: timedelta) -> sennit.Group:
    """Makes a job of a process group's members. It cannot be split off another, as only its members take part."""
    keys = dist.PrefixStore("sennit", store)

    def read(key: str) -> str:
        keys.wait([key], timeout)
        return keys.get(key).decode()

    # A store may outlast a group, or an attempt that failed at any point, and the next has the same keys. So each
    # rank has a log there, which only grows. Rank 0 answers every entry with a new job's name, until one repeats it.
    if rank == 0:
        job, networks = f"torch-{secrets.token_hex(8)}", {_network()}
        for other in range(1, size):
            for place in itertools.count():
                name, _, network = read(f"{other}/{place}").partition(" ")
                if name == job:
                    networks.add(network)
                    break
                keys.set(f"{other}/{place}/job", job)
        keys.set(job, _LOOPBACK if len(networks) == 1 else _own_host(store))
    else:
        job = read(f"{_append(keys, rank, secrets.token_hex(8))}/job")
        _append(keys, rank, f"{job} {_network()}")
    return sennit.join(rank=rank, size=size, root=read(job), job=job, timeout=timeout.total_seconds())


def _append(keys: dist.Store, rank: int, entry: str) -> str:
    """Puts an entry like no other in the first free place of a rank's log, and gives its key."""
    places = (f"{rank}/{place}" for place in itertools.count())
    return next(key for key in places if keys.compare_set(key, "", entry) == entry.encode())


def _network() -> str:
    """Is the same for processes that share a loopback interface."""
    return Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/net")


def _own_host(store: dist.Store) -> str:
    """Gives the address from which this host reaches the store, or failing that its name."""
    while isinstance(store, dist.PrefixStore):
        store = store.underlying_store
    if isinstance(store, dist.TCPStore):
        family, kind, _, _, address = socket.getaddrinfo(store.host, store.port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)  # which only picks a route
            host: str = probe.getsockname()[0]
        if not host.startswith("127.") and host != "::1":
            return host
    return socket.gethostname()


def serve_sennit_run() -> None:
    """Makes PyTorch's default init_method, "env://", work under a launcher that names no store."""
    original, uses = _rendezvous_handlers["env"], itertools.count()

    def rendezvous(url: str, **options: Any) -> Iterator[tuple[dist.Store, int, int]]:
        if "SENNIT_RANK" not in os.environ or {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
            yield from original(url, **options)
        else:
            store, rank, size = _launched()
            yield dist.PrefixStore(str(next(uses)), store), rank, size

    _rendezvous_handlers["env"] = rendezvous


@functools.cache  # a rank can join its launcher's job only once
def _launched() -> tuple[dist.Store, int, int]:
    """Gives a store that rank 0 serves, this process's rank, and the number of ranks."""
    with sennit.join() as group:
        place = bytearray(512)
        if group.rank == 0:
            local = os.environ.get("SENNIT_LOCAL_SIZE") == str(group.size)
            listener = socket.create_server((_LOOPBACK if local else "", 0), backlog=socket.SOMAXCONN)
            host, port = _LOOPBACK if local else socket.gethostname(), listener.getsockname()[1]
            store = dist.TCPStore(
                host, port, is_master=True, timeout=default_pg_timeout, master_listen_fd=listener.detach()
            )
            place[:] = f"{host} {port}".encode().ljust(len(place))
        group.broadcast(place)
        if group.rank != 0:
            host, digits = place.decode().split()
            store = dist.TCPStore(host, int(digits), timeout=default_pg_timeout)
        group.barrier()  # or rank 0 might end before the others have connected
    return store, group.rank, group.size
