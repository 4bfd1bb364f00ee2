"""The Sennit job of which a process's groups are subgroups, and PyTorch's store for one that has none."""

import collections
import hashlib
import itertools
import os
import secrets
import socket
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist
from torch.distributed.constants import default_pg_timeout

import sennit

LOOPBACK = "127.0.0.1"

_CONNECT = timedelta(seconds=30)  # PyTorch goes on dialling a store whose process has died


class Job:
    """Its own group carries none of the program's operations, so it outlives their failures."""

    def __init__(self, group: sennit.Group, *, kept: bool = False, name: str = "") -> None:
        self.group, self.kept, self._name = group, kept, name
        self.parts: set[sennit.Group] = set()
        self._made: collections.Counter[tuple[int, ...]] = collections.Counter()
        self._generation = 0

    def start_afresh(self) -> None:
        """Precedes each default group, so that its subgroups pair up whatever the ranks made under the last one."""
        self._generation += 1
        self._made.clear()

    def part(self, ranks: Sequence[int]) -> sennit.Group:
        """Gives a subgroup. Its members need no word with each other, as they make theirs in the same order."""
        self._made[key := tuple(ranks)] += 1
        self.parts.add(part := self.group.subgroup(f"{self._name} {self._generation} {self._made[key]}", key))
        return part

    def leave(self, part: sennit.Group, timeout: float) -> None:
        """Leaves a subgroup, and with the last one the job, unless that is kept for later groups."""
        self.parts.discard(part)
        try:
            part.leave(timeout)
        finally:
            if not self.parts and not self.kept:
                self.group.leave(timeout)

    def revoke_parts(self) -> None:
        for part in list(self.parts):
            part.revoke()


class ServedJob(Job):
    """Has a store, which rank 0 serves. Making one is a collective, and rank 0 must stay until all have."""

    def __init__(self, group: sennit.Group, timeout: float, *, kept: bool) -> None:
        own, everyone, place = network().encode(), bytearray(len(network()) * group.size), bytearray(512)
        group.allgather(own, everyone, timeout=timeout)
        if group.rank == 0:
            local = everyone == own * group.size
            listener = socket.create_server((LOOPBACK if local else "", 0), backlog=socket.SOMAXCONN)
            host, port = LOOPBACK if local else socket.gethostname(), listener.getsockname()[1]
            self.store = dist.TCPStore(host, port, is_master=True, timeout=_CONNECT, master_listen_fd=listener.detach())
            place[:] = f"{host} {port} {secrets.token_hex(4)}".encode().ljust(len(place))
        group.broadcast(place, timeout=timeout)
        host, digits, name = place.decode().split()
        if group.rank != 0:
            self.store = dist.TCPStore(host, int(digits), timeout=_CONNECT)
        self.store.set_timeout(default_pg_timeout)
        self._uses = itertools.count()
        super().__init__(group, kept=kept, name=name)

    def fresh_store(self) -> dist.Store:
        return dist.PrefixStore(str(next(self._uses)), self.store)


def settle(group: sennit.Group, timeout: float, *, kept: bool) -> ServedJob:
    """Makes a job of a group that has shrunk or grown, and leaves out those that die meanwhile."""
    while True:
        job, failure = None, None
        try:
            job = ServedJob(group, timeout, kept=kept)
        except (sennit.Error, TimeoutError, dist.DistError) as error:
            group.revoke()
            failure = error
        if group.agree(job is not None, timeout=timeout) and job:
            return job
        size, group = group.size, group.shrink(timeout=timeout)
        if isinstance(failure, dist.DistError) and group.size == size:
            raise failure  # rank 0 lives, and its store is out of reach


def network() -> str:
    """Is the same for processes that share a loopback interface, and always of one length."""
    place = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/net")
    return hashlib.sha256(place.encode()).hexdigest()[:32]
