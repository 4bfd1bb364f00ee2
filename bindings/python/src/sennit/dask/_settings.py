"""Sennit's settings, from Dask's."""

import os

import dask.config
from dask.utils import parse_timedelta
from distributed.system import MEMORY_LIMIT

from .. import Settings, StreamSettings

PREFIX = "sennit://"
STREAM_NAME = "dask/1"

_WINDOW_BYTES = 4 << 20
_TLS_VARIABLES = ("SENNIT_TLS_CERT", "SENNIT_TLS_KEY", "SENNIT_TLS_CA")


def tcp_timeout() -> float:
    """Gives the seconds after which tcp:// gives up on a dead host."""
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp"), default="seconds") or 30)


def node_settings(address: str, require_encryption: bool | None) -> Settings:
    settings = Settings()
    if not os.environ.get("SENNIT_LOST_AFTER"):
        settings["lost_after"] = tcp_timeout()
    if require_encryption:
        if os.environ.get("SENNIT_AUTH", "").strip() == "none" and not all(map(os.environ.get, _TLS_VARIABLES)):
            raise RuntimeError(
                f"Dask's configuration requires encryption, so {PREFIX + address!r} is refused: with SENNIT_AUTH=none, "
                f"anyone could pose as the other end. Unset it, or set {', '.join(_TLS_VARIABLES)} to PEM files."
            )
        settings["encrypt"] = "always"
        settings["transports"] = "tcp"  # shared memory is not encrypted
    return settings


def settings_key(settings: Settings) -> object:
    """Gives a key that differs between any two nodes that are set up differently."""
    return frozenset(settings.items()), frozenset(
        (name, os.environ[name]) for name in os.environ if name.startswith("SENNIT_")
    )


def stream_settings(deserialize: bool) -> StreamSettings:
    backlog = int(dask.config.get("distributed.comm.socket-backlog"))
    settings = StreamSettings(window_bytes=_WINDOW_BYTES, max_message_bytes=MEMORY_LIMIT, backlog=backlog)
    if deserialize:  # a comm that only forwards keeps off the GPU
        settings["device"] = 0
    return settings
