"""Arrays that have no buffer protocol: those on a GPU, and tensors. It imports none of their libraries."""

import math
import operator
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ._dlpack import CPU, CUDA, CUDA_HOST, CUDA_MANAGED, Tensor, export

_LEGACY_STREAM = 1
_NO_ORDER = -1  # as DLPack's stream
_NO_MEMORY = "it has no memory of its own, as when it wraps other tensors or its storage has been freed"
_FOREIGN_ORDER = ">" if sys.byteorder == "little" else "<"

# The buffer protocol's format, by NumPy's kind and size. It has none for bfloat16, which goes by its name.
_FORMATS = {
    **{"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"},
    **{"f2": "e", "f4": "f", "f8": "d", "c8": "Zf", "c16": "Zd", "b1": "?", "bfloat2": "bfloat16"},
}
_TORCH_FORMATS = {
    **{"torch.float32": "f", "torch.float64": "d", "torch.float16": "e", "torch.bfloat16": "bfloat16"},
    **{"torch.uint8": "B", "torch.int32": "i", "torch.int64": "q"},
}


class Array:
    """Contiguous memory, with those attributes of a memoryview that describe it. It keeps its owners alive."""

    __slots__ = ("address", "format", "itemsize", "nbytes", "owners", "readonly", "stream")
    c_contiguous = True

    def __init__(self, address: int, nbytes: int, stream: int | None, *owners: object) -> None:
        self.address, self.nbytes, self.owners = address, nbytes, owners
        self.stream = stream
        """The CUDA stream whose work an operation waits for. None is for memory that needs no wrapping."""
        self.format, self.itemsize, self.readonly = "B", 1, False


class DeviceBuffer:
    """A part of a stream's message, in GPU memory that is freed when nothing refers to it.

    ``cupy.asarray``, ``numba.cuda.as_cuda_array`` and ``torch.as_tensor`` view it as bytes, with no copy.
    """

    def __init__(self, memory: Array) -> None:
        self._memory = memory

    @property
    def nbytes(self) -> int:
        return self._memory.nbytes

    def __len__(self) -> int:
        return self.nbytes

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = self._memory.address, False
        return {"version": 3, "data": data, "shape": (self.nbytes,), "typestr": "|u1", "strides": None, "stream": None}

    def __repr__(self) -> str:
        return f"<sennit.DeviceBuffer of {self.nbytes} bytes>"

    def __reduce__(self) -> str:
        raise TypeError("a DeviceBuffer cannot be pickled or copied: view it as an array of a GPU library first")


def describe(source: Any) -> Array | None:
    """Gives None for an object that exports neither DLPack nor the CUDA array interface."""
    try:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(source, getattr(torch, "Tensor", ())):
            return _from_torch(torch, source)
        interface = getattr(source, "__cuda_array_interface__", None)
        # An interface that names no stream, as JAX's, may hide pending work. DLPack orders that.
        if hasattr(source, "__dlpack_device__") and (interface is None or interface.get("stream") is None):
            return _from_dlpack(source, interface)
        return None if interface is None else _from_interface(source, interface)
    except KeyError as error:
        raise TypeError(f"the __cuda_array_interface__ of this {type(source).__name__} has no {error}") from None
    except (BufferError, RuntimeError, AttributeError) as error:
        raise TypeError(f"cannot use this {type(source).__name__}: {error}") from error


def _from_torch(torch: Any, source: Any) -> Array:
    """A tensor exports nothing if it requires grad or is not on the current device, and names no stream."""
    plain = type(source) in (torch.Tensor, torch.nn.Parameter) and source.is_cpu and source.layout is torch.strided
    if plain and (format := _TORCH_FORMATS.get(str(source.dtype))) and _lies_plainly(source):
        array = Array(source.data_ptr(), source.nbytes, None, source, source.untyped_storage())
        array.itemsize, array.format = source.itemsize, format
        return array
    tensor = source.detach()
    if not tensor.is_cuda or torch.version.hip:
        array = _from_dlpack(tensor, None)
    else:
        with torch.cuda.device(tensor.device):  # PyTorch never destroys its streams
            array = _from_tensor(source, export(tensor, _NO_ORDER), torch.cuda.current_stream().cuda_stream)
    storage, end = tensor.untyped_storage(), tensor.storage_offset() * array.itemsize + array.nbytes
    if array.nbytes and (storage.nbytes() < end or not storage.data_ptr()):
        raise BufferError(_NO_MEMORY)
    array.readonly = False
    return array


def _lies_plainly(tensor: Any) -> bool:
    """Tells whether a tensor's address and size say all, which is quicker to find out than an export."""
    if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg() or not tensor.data_ptr():
        return False
    return bool(tensor.untyped_storage().nbytes() >= tensor.storage_offset() * tensor.itemsize + tensor.nbytes)


def _from_dlpack(source: Any, interface: Mapping[str, Any] | None) -> Array:
    device = source.__dlpack_device__()[0]
    if device not in (CPU, CUDA_HOST, CUDA, CUDA_MANAGED):
        raise BufferError(f"it is on a device of DLPack's type {device}, and Sennit moves only host and CUDA memory")
    stream = _LEGACY_STREAM if device in (CUDA, CUDA_MANAGED) else None
    tensor = export(source, stream)
    array = _from_tensor(source, tensor, stream)
    array.readonly = tensor.readonly is not False if interface is None else tensor.readonly or interface["data"][1]
    return array


def _from_tensor(source: Any, tensor: Tensor, stream: int | None) -> Array:
    array = Array(tensor.address, _size(source, tensor.shape, tensor.strides, tensor.itemsize), stream, source, tensor)
    if array.nbytes and not array.address:
        raise BufferError(_NO_MEMORY)
    array.itemsize, array.format = tensor.itemsize, _format(tensor.kind, tensor.itemsize)
    return array


def _from_interface(source: Any, interface: Mapping[str, Any]) -> Array:
    address, readonly = interface["data"]
    if interface["version"] > 3:
        raise BufferError(f"its __cuda_array_interface__ has version {interface['version']}, and Sennit reads up to 3")
    if interface.get("mask") is not None:
        raise BufferError("it has a mask, which would not travel")
    if not (typestr := re.fullmatch(r"([<>|=])([^OU])(\d+)(\[\w+\])?", interface["typestr"])):
        raise BufferError(f"its type is {interface['typestr']!r}")
    itemsize = int(typestr[3])
    nbytes = _size(source, interface["shape"], interface.get("strides"), itemsize)
    # Numba names no stream for its default one, on which kernels may still be running.
    stream = operator.index(interface.get("stream") or _LEGACY_STREAM)
    array = Array(operator.index(address) if nbytes else 0, nbytes, stream, source, _owner_of(stream))
    if not all(0 <= number < 1 << 63 for number in (array.address, nbytes, stream)):
        raise BufferError("its address, size or stream is out of range")
    order = typestr[1] if typestr[1] == _FOREIGN_ORDER else ""
    array.itemsize, array.format, array.readonly = itemsize, order + _format(typestr[2], itemsize), readonly
    return array


def _owner_of(stream: int) -> object:
    """CuPy names its current stream, which the array does not keep alive, and a queued write starts later."""
    cuda = sys.modules.get("cupy.cuda")
    return cuda.get_current_stream() if cuda is not None and stream > 2 else None


def _format(kind: str, itemsize: int) -> str:
    return _FORMATS.get(name := f"{kind}{itemsize}", name)


def _size(source: Any, shape: Sequence[int], strides: Sequence[int] | None, itemsize: int) -> int:
    """Gives the bytes of an array, which must be contiguous in C order."""
    nbytes, step = itemsize * math.prod(map(operator.index, shape)), itemsize
    if nbytes and strides is not None:
        for length, stride in zip(reversed(shape), reversed(strides), strict=True):
            if length > 1 and stride != step:
                raise ValueError(
                    f"this {type(source).__name__} is not contiguous in C order: use a copy that is, "
                    "as from cupy.ascontiguousarray or a tensor's contiguous()"
                )
            step *= length
    return nbytes
