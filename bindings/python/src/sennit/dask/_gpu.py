"""Leaves the frames of GPU arrays on the device."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

from distributed.protocol.cuda import cuda_dumps, cuda_loads
from distributed.protocol.serialize import register_serialization_family
from distributed.utils import nbytes

from .._arrays import Array, DeviceBuffer

TAKES_DEVICE_FRAMES = "sennit-device-frames"
"""In a comm's greeting. A comm that only forwards is sent what tcp:// would send, which any scheme can pass on."""

_FAMILY = "sennit-cuda"
_SERIALIZERS = _FAMILY, "dask", "pickle"


def default_serializers(remote_info: Mapping[str, Any]) -> tuple[str, ...] | None:
    """Gives None, for Dask's own, unless there can be GPU arrays here. RAPIDS loads these two libraries as well."""
    if ("cupy" in sys.modules or "numba.cuda" in sys.modules) and remote_info.get(TAKES_DEVICE_FRAMES):
        return _SERIALIZERS
    return None


def allowed_deserializers(named: Collection[str] | None) -> Collection[str] | None:
    """Adds this family wherever one that it stands in for is allowed. It trusts the writer no more than they do."""
    if named is not None and any(family in named for family in ("cuda", "dask", "pickle")):
        return *named, _FAMILY
    return named


def is_on_device(frame: Any) -> bool:
    return hasattr(frame, "__cuda_array_interface__")


def _dumps(value: Any) -> Any:
    """Is Dask's family "cuda", less the objects that it could not load from a stream's parts."""
    if type(value).__module__.startswith("rmm."):  # it insists on frames that RMM has allocated
        raise NotImplementedError
    header, frames = cuda_dumps(value)
    header["empty"] = [i for i, frame in enumerate(frames) if is_on_device(frame) and not nbytes(frame)]
    return header, frames


def _loads(header: dict[str, Any], frames: list[Any]) -> Any:
    for i in header["empty"]:  # a stream's empty part is on no device
        frames[i] = DeviceBuffer(Array(0, 0, None))
    return cuda_loads(header, frames)


register_serialization_family(_FAMILY, _dumps, _loads)
