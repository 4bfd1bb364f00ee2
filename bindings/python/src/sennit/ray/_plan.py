"""What an actor and whoever forms its group tell each other."""

import functools
import os
from dataclasses import dataclass, field
from pathlib import Path

import ray

import sennit


@dataclass(frozen=True)
class Place:
    """An actor's present process."""

    actor: str
    worker: str
    """Is new after a restart."""
    host: str
    network: str
    """Is the same for processes that share a loopback interface."""
    label: str
    """Names the actor in errors."""


@dataclass(frozen=True)
class Plan:
    """A group that is to be formed."""

    name: str
    job: str
    """Is unique to this attempt."""
    root: str
    places: tuple[Place, ...]
    timeout: float
    settings: sennit.Settings = field(repr=False)  # which have the secret


@functools.cache
def here() -> Place:
    context, host = ray.get_runtime_context(), ray.util.get_node_ip_address()
    network = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/net")
    named = f" named {name!r}" if (name := context.get_actor_name()) else ""
    label = f"{context.current_actor}{named}, pid {os.getpid()} on {host}"
    return Place(str(context.get_actor_id()), context.get_worker_id(), host, network, label)
