"""Dask's scheme ``sennit://``. Dask loads it through the entry point ``distributed.comm.backends``."""

from typing import Any

from distributed.comm.addressing import parse_host_port, unparse_host_port
from distributed.comm.registry import Backend
from distributed.utils import ensure_ip, get_ip

from ._batches import stop_senders_with_their_comms
from ._comm import SennitComm
from ._connector import SennitConnector
from ._listener import Handler, SennitListener

__all__ = ["SennitBackend", "SennitComm", "SennitConnector", "SennitListener"]

stop_senders_with_their_comms()


class SennitBackend(Backend):
    def get_connector(self) -> SennitConnector:
        return SennitConnector()

    def get_listener(self, loc: str, handle_comm: Handler, deserialize: bool, **connection_args: Any) -> SennitListener:
        return SennitListener(loc, handle_comm, deserialize, **connection_args)

    def get_address_host(self, loc: str) -> str:
        return parse_host_port(loc)[0]

    def get_address_host_port(self, loc: str) -> tuple[str, int]:
        return parse_host_port(loc)

    def resolve_address(self, loc: str) -> str:
        host, port = parse_host_port(loc)
        return unparse_host_port(ensure_ip(host), port)

    def get_local_address_for(self, loc: str) -> str:
        return unparse_host_port(get_ip(ensure_ip(parse_host_port(loc)[0])))
