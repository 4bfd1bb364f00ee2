"""Operations, and the ports through which their replies come."""

import atexit
import ctypes
import itertools
import select
import threading
from collections.abc import Sequence

from ._buffers import Memory, address, adopt
from ._calls import COMES_LATER, Handle, Reply, ask, decode, fetch, outcome, request
from ._errors import ClosedError
from ._library import library, library_if_loaded

EXIT_SECONDS = 5.0
_SCRATCH_BYTES = 4096

_tokens = itertools.count(1)
_open: set["Port"] = set()  # which keeps the buffers of their operations alive
_idle: list["Port"] = []  # for blocking calls
_orphans: list["Port"] = []  # whose event loops have closed


class Operation:
    """One call. It holds its buffers until its reply."""

    __slots__ = ("buffers", "port", "reply", "token")

    def __init__(self, port: "Port", buffers: Sequence[Memory]) -> None:
        self.port, self.buffers, self.token = port, buffers, next(_tokens)
        self.reply: Reply | None = None

    def start(self, name: bytes, target: Handle | None, args: Sequence[int] = (), timeout: float | None = None) -> None:
        lib, port = library(), self.port
        if lib.exiting_thread is not None and lib.exiting_thread == threading.get_ident():
            raise ClosedError("Sennit has closed, as the interpreter is exiting")
        encoded = request(name, target, args, self.buffers, timeout, port.number, self.token)
        port.pending[self.token] = self  # first, in case of a KeyboardInterrupt
        result = lib.call(encoded)
        if result != COMES_LATER:
            del port.pending[self.token]
            self.settle(outcome(result))

    def settle(self, reply: Reply) -> None:
        self.reply, self.buffers = reply, ()

    def cancel(self, *, wait: bool) -> None:
        """Ends the operation, unless it is a close or a posted write, which go on. Any thread may call it.

        After a wait, which is brief whatever the peer does, the reply is in the port.
        """
        lib = self.port.library
        if lib.is_usable():
            encoded = request(b"cancel", None, (self.port.number, self.token, wait))
            outcome(lib.wait(encoded) if wait else lib.call(encoded))


class Read(Operation):
    """A take from a stream. It adopts its message at once, which is then freed even if no task reads it."""

    __slots__ = ("parts",)

    def settle(self, reply: Reply) -> None:
        self.reply, self.parts = reply, adopt(reply.words, reply.data, reply.handles)


class Port:
    """A queue of replies, with a descriptor that is readable while it holds any."""

    def __init__(self) -> None:
        self.library = library()
        _reap_orphans()
        made = ask(b"port", None)
        self._handles, self.number, self.descriptor = list(made.handles), made.handles[0].number, made.words[0]
        self.pending: dict[int, Operation] = {}
        self._scratch = bytearray(_SCRATCH_BYTES)
        self._scratch_at = address(memoryview(self._scratch))
        _open.add(self)

    def collect(self) -> list[Operation]:
        """Gives the operations whose replies have come."""
        finished = []
        result = library().take(self.number, self._scratch_at, _SCRATCH_BYTES)
        for token, reply in decode(self._scratch[:result] if result <= _SCRATCH_BYTES else fetch(result)):
            operation = self.pending.pop(token)
            operation.settle(reply)
            finished.append(operation)
        return finished

    def abandon(self) -> None:
        """Closes the port, now or after its queued writes."""
        for operation in list(self.pending.values()):
            operation.cancel(wait=True)
        _orphans.append(self)
        _reap_orphans()

    def _close(self) -> None:
        self._handles.clear()  # which has the library close the descriptor
        _open.discard(self)


def _reap_orphans() -> None:
    busy = []
    try:
        while True:  # pop hands each port to one thread alone
            port = _orphans.pop()
            port.collect()
            if port.pending:
                busy.append(port)
            else:
                port._close()
    except IndexError:
        _orphans.extend(busy)


def block(
    name: bytes,
    target: Handle | None,
    args: Sequence[int] = (),
    buffers: Sequence[Memory] = (),
    timeout: float | None = None,
) -> Reply:
    """Makes a call and waits in poll, which releases the GIL and lets signal handlers run."""
    try:
        port = _idle.pop()
    except IndexError:
        port = Port()
    operation = Operation(port, buffers)
    try:
        operation.start(name, target, args, timeout)
        readable = select.poll()
        readable.register(port.descriptor, select.POLLIN)
        while operation.reply is None:
            readable.poll()
            port.collect()
    except BaseException:
        if operation.token in port.pending:
            operation.cancel(wait=name != b"node")  # making a node cannot be hurried, and uses no buffer
            port.collect()
        raise
    finally:
        _idle.append(port)
    return operation.reply.checked()


class _ExitHandler:
    """Flushes and closes everything at exit.

    That has to follow every other exit handler, as those may use Sennit. Python drops the handlers
    once they have all run, so the work is in __del__.
    """

    due = False

    def __call__(self) -> None:
        self.due = True

    def __del__(self) -> None:
        lib = library_if_loaded()
        if not self.due or lib is None or lib.forked:
            return
        lib.exiting_thread = threading.get_ident()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_open))  # the library's threads outlive the interpreter
        lib.call(request(b"mute", None))
        try:  # noqa: SIM105 - nothing can be imported now
            lib.wait(request(b"exit", None, timeout=EXIT_SECONDS))
        except KeyboardInterrupt:
            pass


atexit.register(_ExitHandler())
