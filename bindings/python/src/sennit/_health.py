"""What a node reports of a peer."""

import enum
from typing import NamedTuple


class Health(enum.Enum):
    """What the evidence says of a peer."""

    ALIVE = 0
    STALLED = 1
    """Its kernel answers, and its process does not. Operations wait."""
    UNREACHABLE = 2
    """Nothing answers. Operations wait while it is redialled."""
    LOST = 3
    CLOSED = 4


class Stats(NamedTuple):
    """Describes a peer's connection, and counts its traffic."""

    transport: str
    """"shm", "tcp" or "self"."""
    fallback: str
    """Why a TCP peer does not use shared memory."""
    tls: bool
    """The nodes have checked each other's certificates."""
    links: int
    messages_sent: int
    messages_received: int
    bytes_sent: int
    bytes_received: int
    resumes: int
    """How often a new link took over from one that broke."""
    encrypted: bool
