"""Accepts comms."""

import asyncio
import contextlib
import inspect
import logging
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

from distributed.comm.addressing import get_address_host_port, parse_host_port, unparse_host_port
from distributed.comm.core import BaseListener, CommClosedError
from distributed.comm.utils import ensure_concrete_host
from distributed.core import Server

from .. import ClosedError, Error, Listener, Node, Settings, Stream
from ._comm import SennitComm
from ._dialler import relabel_diallers
from ._labels import Label, add_server, remove_server
from ._routes import resolve, route
from ._settings import PREFIX, STREAM_NAME, node_settings, settings_key, stream_settings

Handler: TypeAlias = Callable[[SennitComm], Any]

logger = logging.getLogger("distributed.comm.sennit")

_WILDCARDS = ("", "0.0.0.0", "::")

# A listener's node, and so its port, stays until the last of its comms has closed. Meanwhile a new
# listener for that port takes the node over.
_stopped: dict[object, Node] = {}
_lock = threading.Lock()
_tasks: set[asyncio.Task[None]] = set()


def _spawn(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)


async def _bind(ip: str, port: int, settings: Settings, deserialize: bool) -> tuple[Node, Listener]:
    with _lock:
        node = _stopped.pop((ip, port, settings_key(settings)), None)
    if node is not None:
        with contextlib.suppress(ClosedError):
            return node, node.listen_streams(STREAM_NAME, **stream_settings(deserialize))
        with contextlib.suppress(Error):
            await node.close()
    node = Node(unparse_host_port(ip, port), **settings)
    listener = node.listen_streams(STREAM_NAME, **stream_settings(deserialize))
    node.close_when_unused()
    return node, listener


class SennitListener(BaseListener):
    prefix = PREFIX

    def __init__(
        self,
        address: str,
        comm_handler: Handler,
        deserialize: bool = True,
        allow_offload: bool = True,
        default_host: str | None = None,
        default_port: int = 0,
        **connection_args: Any,
    ) -> None:
        super().__init__()
        self._settings = node_settings(address, connection_args.get("require_encryption"))
        self.ip, self.port = parse_host_port(address, default_port)
        self.comm_handler, self.deserialize, self.allow_offload = comm_handler, deserialize, allow_offload
        self.default_host = default_host
        self._owner = getattr(comm_handler, "__self__", None)
        self._label = Label("listener")
        self._bound: tuple[str, int] | None = None
        self._running: tuple[object, Node, Listener] | None = None

    async def start(self) -> None:
        ip = self.ip and (await resolve(self.ip))[0]
        if ip in _WILDCARDS and self.default_host is None:
            self.default_host = await self._route_to_scheduler()
        node, listener = await _bind(ip, self.port, self._settings, self.deserialize)
        port = int(node.address.rpartition(":")[2])  # any advertised places come before the listener's own
        self._bound = ip or "0.0.0.0", port
        self._running = (ip, port, settings_key(self._settings)), node, listener
        if isinstance(self._owner, Server):
            self._label = add_server(self._owner, self.contact_address)
            relabel_diallers()
        node._label(*self._label)
        _spawn(self._accept(listener))

    async def _route_to_scheduler(self) -> str | None:
        """Finds what Dask tells only the listeners of tcp:// and tls:// workers, as default_host."""
        scheduler = getattr(self._owner, "scheduler", None)
        address = getattr(scheduler, "address", None)
        if isinstance(address, str):
            with contextlib.suppress(OSError, ValueError):
                host, port = get_address_host_port(address)
                return route((await resolve(host))[0], port)[0]
        return None

    def stop(self) -> None:
        running, self._running = self._running, None
        if running is None:
            return
        key, node, listener = running
        listener.close()
        if isinstance(self._owner, Server):
            remove_server(self._owner)
            relabel_diallers()
        with _lock:
            for old in [old for old, each in _stopped.items() if each.closed]:
                del _stopped[old]
            _stopped[key] = node

    async def _accept(self, listener: Listener) -> None:
        async for stream in listener:
            _spawn(self._serve(stream))
            del stream  # so that this frame does not keep it open

    async def _serve(self, stream: Stream) -> None:
        try:
            remote, local = (
                PREFIX + unparse_host_port(*parse_host_port(str(part, "ascii"))) for part in await stream.read()
            )
        except (Error, ValueError):  # as when a connect is cancelled
            stream.abort()
            return
        comm = SennitComm(stream, local, remote, self.deserialize)
        comm.allow_offload, comm.label = self.allow_offload, self._label
        if self._running is None or (self.get_host_port()[0] == "::" and "[" not in local):  # the node takes IPv4 too
            comm.abort()
            return
        try:
            await self.on_connection(comm)
        except CommClosedError:
            comm.abort()
            logger.info("Connection from %s closed before handshake completed", remote)
            return
        handling = self.comm_handler(comm)
        if inspect.isawaitable(handling):
            await handling

    def get_host_port(self) -> tuple[str, int]:
        if self._bound is None:
            raise ValueError("the listener has not started")
        return self._bound

    @property
    def listen_address(self) -> str:
        return PREFIX + unparse_host_port(*self.get_host_port())

    @property
    def contact_address(self) -> str:
        host, port = self.get_host_port()
        return PREFIX + unparse_host_port(ensure_concrete_host(host, self.default_host), port)
