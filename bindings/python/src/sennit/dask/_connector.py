"""Opens comms."""

import threading
from typing import Any

from distributed.comm.addressing import parse_host_port, unparse_host_port
from distributed.comm.core import CommClosedError, Connector, FatalCommClosedError

from .. import Error, Health, Node, Peer, RejectedError, Settings
from ._comm import SennitComm
from ._routes import resolve, route
from ._settings import PREFIX, STREAM_NAME, node_settings, settings_key, stream_settings


class _Dialler:
    """The node that makes this process's connections from one local address.

    It listens there too, so that others can redial it, and can tell at once when it has died.
    """

    def __init__(self, local_ip: str, settings: Settings) -> None:
        self.node = Node(unparse_host_port(local_ip, 0), **settings)
        self._peers: dict[str, Peer] = {}  # which spares a handshake for each comm
        self._prune_at = 16

    async def peer(self, address: str) -> Peer:
        peer = self._peers.get(address)
        if peer is None or peer.health is not Health.ALIVE:
            peer = self._peers[address] = await self.node.dial(address, wait=False)
            if len(self._peers) >= self._prune_at:
                present = set(self.node.peers())
                self._peers = {place: each for place, each in list(self._peers.items()) if each in present}
                self._prune_at = 16 + 2 * len(self._peers)
        return peer


_diallers: dict[object, _Dialler] = {}
_lock = threading.Lock()


def _dialler(local_ip: str, settings: Settings) -> _Dialler:
    key = local_ip, settings_key(settings)
    with _lock:
        if key not in _diallers:
            _diallers[key] = _Dialler(local_ip, settings)
        return _diallers[key]


class SennitConnector(Connector):
    prefix = PREFIX

    async def connect(self, address: str, deserialize: bool = True, **connection_args: Any) -> SennitComm:
        settings = node_settings(address, connection_args.get("require_encryption"))
        host, port = parse_host_port(address)
        if not 0 < port < 65536:
            raise ValueError(f"{PREFIX + address!r} has no port from 1 to 65535")
        failures: list[OSError] = []
        for ip in await resolve(host or "localhost"):
            try:
                local_ip, remote_ip = route(ip, port)
                dialler, remote = _dialler(local_ip, settings), unparse_host_port(remote_ip, port)
                stream = await (await dialler.peer(remote)).open_stream(STREAM_NAME, **stream_settings(deserialize))
                local = unparse_host_port(local_ip, parse_host_port(dialler.node.host_port)[1])
                stream.write_nowait(local.encode(), remote.encode())  # a stream has no addresses of its own
            except RejectedError as error:
                raise FatalCommClosedError(f"connecting to {PREFIX}{address}: {error}") from error
            except OSError as error:
                failures.append(error)
            else:
                return SennitComm(stream, PREFIX + local, PREFIX + address, deserialize)
        if isinstance(failures[0], Error):
            raise CommClosedError(f"connecting to {PREFIX}{address}: {failures[0]}") from failures[0]
        raise failures[0]
