"""Settings, and their way to the library."""

import functools
import json
from collections.abc import Mapping
from typing import Any, TypedDict, get_type_hints

CLOSE_SECONDS = 30.0
HURRIED_SECONDS = 1.0  # for a close while an exception is on its way
_MAX_SECONDS = 2**32


class Settings(TypedDict, total=False):
    """A node's settings. One that is left out comes from its SENNIT_ variable, or else is the default."""

    transports: str
    """"shm", "tcp" or, by default, "shm,tcp"."""
    interfaces: str
    """Names, globs and CIDR ranges that limit TCP, such as "eth*,10.0.0.0/8"."""
    ports: str
    """The range, such as "7000-7099", to take a port from when that of listen is 0."""
    advertise: str
    """Places at which peers reach the listener through NAT."""
    progress: str
    """"adaptive", "block" or "poll": whether a thread or an event loop spins while an operation waits."""
    buffer_bytes: int
    """Bounds all that the node buffers. The default is 256 MiB."""
    pool_bytes: int
    """Bounds the node's pool of shareable buffers. The default is half of the host's or control group's memory."""
    lost_after: float
    """Seconds for which a peer may be unreachable. The default is 30."""
    stall_limit: float
    """Seconds for which a peer may be stalled. By default there is no limit."""
    secret: str
    """Must be the same on both ends. The default is a private file, made on first use."""
    no_auth: bool
    """Lets in anyone who also runs with it."""
    encrypt: str
    """"auto", "always" or "never". The default encrypts every TCP link but those on loopback."""


class StreamSettings(TypedDict, total=False):
    """What this side of a stream will take. The two sides need not agree."""

    window_bytes: int
    """How much may wait here before the other side's writes do. The default is 512 KiB."""
    max_message_bytes: int
    """The default is 1 GiB."""
    backlog: int
    """How many streams may wait for a listener's accept. The default is 1,024."""
    device: int
    """The GPU on which parts that were written from GPU memory arrive. By default, or with no GPU, it is the host."""


_types_of = functools.cache(get_type_hints)


def encode(kind: type, given: Mapping[str, Any], /, **more_types: type) -> str:
    """Checks the names and types against a TypedDict and more_types. The library checks the values."""
    types = _types_of(kind) | more_types
    fields = {}
    for name, value in given.items():
        if name not in types:
            raise TypeError(f"there is no setting {name!r}: the settings are {', '.join(types)}")
        if types[name] is float and isinstance(value, int | float):
            value = _nanoseconds(name, value) if value else 0
        elif not isinstance(value, types[name]):
            raise TypeError(f"{name} must be of type {types[name].__name__}, not {type(value).__name__}")
        fields[name.title().replace("_", "")] = value  # lost_after is Go's field LostAfter
    return json.dumps(fields, ensure_ascii=False)


def _nanoseconds(name: str, seconds: float) -> int:
    """Gives at least 1, as the library takes 0 to mean none."""
    if not seconds >= 0:
        raise ValueError(f"{name} is {seconds}, and must be a number of seconds from 0 up")
    return max(1, int(min(seconds, _MAX_SECONDS) * 1e9))
