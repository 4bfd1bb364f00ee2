"""The exceptions, and how the library's descriptions become them."""

import builtins
from typing import Any


class Error(ConnectionError):
    """A failure to communicate. Bad arguments raise TypeError or ValueError instead."""


class ClosedError(Error):
    """This process has closed the node, peer, listener or stream, or has left the group."""


class PeerClosedError(Error):
    """The peer said goodbye. All that it sent before has been received."""

    rank: int | None = None


class PeerLostError(Error):
    """The peer went away without a goodbye. The message states the evidence."""

    rank: int | None = None
    proven: bool = False
    """The evidence shows an exit. Otherwise the peer may be running, out of reach."""


class RefusedError(Error, ConnectionRefusedError):
    """No node listens at the address, or the peer takes no stream by that name."""


class RejectedError(Error):
    """A dial failed in a way that retrying would not mend, such as a wrong secret or certificate."""


class TruncatedError(Error):
    """The buffer is too small. The message stays receivable."""

    message_bytes: int
    buffer_bytes: int


class WithdrawnError(Error):
    """The receive had matched a message whose send was then cancelled."""


class DeviceError(Error):
    """The CUDA driver has failed a copy of GPU memory, or the work that came before it."""


class UndeliveredError(Error):
    """A flush or a close could not confirm that everything arrived. ``__cause__`` says why."""

    messages: int


class StreamClosedError(Error):
    """The other side has closed or aborted the stream."""


class EndOfStreamError(StreamClosedError, EOFError):
    """The other side has ended its writing, and every message has been read."""


class RevokedError(Error):
    """The group can only agree, shrink or leave. After a death, ``__cause__`` is a PeerLostError."""

    rank: int
    """The member that revoked the group."""


class MismatchError(RevokedError):
    """Ranks disagreed on a collective's kind, length, type, operation or root."""


class NoMajorityError(Error):
    """This rank cannot reach a majority of its group, or the majority has gone on without it."""


class NotGrownError(Error):
    """A grow has been called off on every member, and the group is as it was.

    It is also a TimeoutError on a member whose own timeout was the cause.
    """


class GrowTimeoutError(NotGrownError, TimeoutError):
    """Too few newcomers came within this rank's timeout."""


class AloneError(Error):
    """A receive from any rank has no other member left to wait for.

    It is also a PeerLostError if one of them was lost, and a PeerClosedError if all have left.
    """


class AloneAfterLossError(AloneError, PeerLostError):
    """Every other member has gone, and at least one without a goodbye."""


class AloneAfterCloseError(AloneError, PeerClosedError):
    """Every other member has left."""


class ForkError(RuntimeError):
    """Sennit was used in a child that was forked after its parent had used it."""


class AbandonedError(Error):
    """A send or a receive was abandoned before it had ended."""


class NoRegionError(Error):
    """The peer has no region with this key, or has closed it."""


def exception(description: dict[str, Any]) -> Exception:
    """Makes the exception that the library has described. Its class is named in this module, or is built in."""
    name, attributes = description["class"], description["attributes"]
    if name == "OSError":  # which picks a subclass by the number
        return OSError(attributes["errno"], description["message"])
    error: Exception = (globals().get(name) or getattr(builtins, name))(description["message"])
    vars(error).update(attributes)
    if "cause" in description:
        error.__cause__ = exception(description["cause"])
    return error
