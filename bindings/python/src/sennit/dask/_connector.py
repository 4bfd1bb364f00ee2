"""Opens comms."""

from typing import Any

from distributed.comm.addressing import parse_host_port, unparse_host_port
from distributed.comm.core import CommClosedError, Connector, FatalCommClosedError

from .. import Error, RejectedError
from ._comm import SennitComm
from ._dialler import dialler_at, relabel_diallers
from ._labels import add_calling_client
from ._routes import resolve, route
from ._settings import PREFIX, STREAM_NAME, node_settings, stream_settings


class SennitConnector(Connector):
    prefix = PREFIX

    def __init__(self) -> None:
        add_calling_client()  # here, since connect may run as a task of its own

    async def connect(self, address: str, deserialize: bool = True, **connection_args: Any) -> SennitComm:
        settings = node_settings(address, connection_args.get("require_encryption"))
        host, port = parse_host_port(address)
        if not 0 < port < 65536:
            raise ValueError(f"{PREFIX + address!r} has no port from 1 to 65535")
        failures: list[OSError] = []
        for ip in await resolve(host or "localhost"):
            try:
                local_ip, remote_ip = route(ip, port)
                remote = unparse_host_port(remote_ip, port)
                with dialler_at(local_ip, settings) as dialler:
                    peer = await dialler.peer(remote)
                    stream = await peer.open_stream(STREAM_NAME, **stream_settings(deserialize))
                local = unparse_host_port(local_ip, parse_host_port(dialler.node.host_port)[1])
                stream.write_nowait(local.encode(), remote.encode())  # a stream has no addresses of its own
            except RejectedError as error:
                raise FatalCommClosedError(f"connecting to {PREFIX}{address}: {error}") from error
            except OSError as error:
                failures.append(error)
            else:
                comm = SennitComm(stream, PREFIX + local, PREFIX + address, deserialize)
                comm.label = dialler.label
                comm.at_close.append(relabel_diallers)  # a client gives no other sign of leaving
                return comm
        if isinstance(failures[0], Error):
            raise CommClosedError(f"connecting to {PREFIX}{address}: {failures[0]}") from failures[0]
        raise failures[0]
