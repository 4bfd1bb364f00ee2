"""Tagged messages, streams and collectives between processes, over shared memory and TCP.

A `Node` is one end of any number of connections, and is used from asyncio. `join` gives the ranks
of a job, whose calls block. Dask finds `sennit.dask` by itself, as the scheme ``sennit://``.
"""

from ._arrays import DeviceBuffer
from ._collectives import Op
from ._errors import (
    AbandonedError,
    AloneError,
    ClosedError,
    DeviceError,
    EndOfStreamError,
    Error,
    ForkError,
    MismatchError,
    NoMajorityError,
    NoRegionError,
    NotGrownError,
    PeerClosedError,
    PeerLostError,
    RefusedError,
    RejectedError,
    RevokedError,
    StreamClosedError,
    TruncatedError,
    UndeliveredError,
    WithdrawnError,
)
from ._events import GroupEvent, GroupWatcher
from ._health import Health, Stats
from ._job import ANY_OR_GONE, ANY_SOURCE, Group, join
from ._native import Buffer
from ._node import ANY_TAG, MAX_PARTS, Event, Info, Listener, Node, Peer, Stream, Watcher
from ._regions import Region, Remote, Window
from ._requests import Received, Request
from ._settings import Settings, StreamSettings

__all__ = [
    "ANY_OR_GONE",
    "ANY_SOURCE",
    "ANY_TAG",
    "MAX_PARTS",
    "AbandonedError",
    "AloneError",
    "Buffer",
    "ClosedError",
    "DeviceBuffer",
    "DeviceError",
    "EndOfStreamError",
    "Error",
    "Event",
    "ForkError",
    "Group",
    "GroupEvent",
    "GroupWatcher",
    "Health",
    "Info",
    "Listener",
    "MismatchError",
    "NoMajorityError",
    "NoRegionError",
    "Node",
    "NotGrownError",
    "Op",
    "Peer",
    "PeerClosedError",
    "PeerLostError",
    "Received",
    "RefusedError",
    "Region",
    "RejectedError",
    "Remote",
    "Request",
    "RevokedError",
    "Settings",
    "Stats",
    "Stream",
    "StreamClosedError",
    "StreamSettings",
    "TruncatedError",
    "UndeliveredError",
    "Watcher",
    "Window",
    "WithdrawnError",
    "join",
]
