"""Spares a message of plain arrays its trips through Dask's serializing thread, which take longer than the work."""

import sys
from typing import Any

from distributed.protocol.serialize import Serialize, ToPickle

LIGHT = b"sennit: light"
"""A last frame, which Dask ignores. It says that the message is as quick to load as it was to dump."""

_MOST_VALUES = 256
_MOST_TEXT = 1 << 14


def is_light(message: Any) -> bool:
    """Tells whether a message has only a few small values, and arrays whose memory will be its frames as it lies."""
    array_type, values = getattr(sys.modules.get("numpy"), "ndarray", None), [message]
    for value in values:
        kind = type(value)
        if kind in (Serialize, ToPickle):
            values.append(value.data)
        elif kind in (dict, list, tuple):
            if len(values) + len(value) > _MOST_VALUES:
                return False
            values += (*value, *value.values()) if kind is dict else value
        elif kind is array_type:
            if value.dtype.kind not in "biufc" or not value.flags.forc:
                return False
        elif len(value) > _MOST_TEXT if kind in (str, bytes) else kind not in (int, float, bool, type(None)):
            return False
    return True
