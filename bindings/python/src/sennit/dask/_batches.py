"""Stops Dask's batched sender when its comm closes.

After each batch, a BatchedSend waits for a few milliseconds on a Tornado timer. Dask stops the sender only if
it finds the comm still open, so a client whose scheduler has hung up first leaves that timer running, as does
a scheduler that has removed a worker. If it fires in the loop's last turn, nobody takes its TimeoutError, and
asyncio logs that. A comm is not told of its sender, so this wraps the method that joins the two.
"""

import contextlib
import functools
from collections.abc import Callable

from distributed.batched import BatchedSend
from distributed.comm.core import Comm

from ._comm import SennitComm


def stop_senders_with_their_comms() -> None:
    """Changes nothing for the comms of other schemes."""
    start: Callable[[BatchedSend, Comm], None] = BatchedSend.start

    @functools.wraps(start)
    def start_until_closed(sender: BatchedSend, comm: Comm) -> None:
        start(sender, comm)
        if isinstance(comm, SennitComm):
            comm.at_close.append(functools.partial(_stop, sender, comm))

    BatchedSend.start = start_until_closed  # type: ignore[method-assign]


def _stop(sender: BatchedSend, comm: Comm) -> None:
    if sender.comm is comm:
        with contextlib.suppress(RuntimeError):  # its loop has closed, and the collector is closing the comm
            sender.abort()
