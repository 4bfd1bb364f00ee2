"""The buffers that the extension cannot take as they are."""

import pickle
from typing import Any, TypeAlias

from ._arrays import Array, describe
from ._native import Buffer

BufferLike: TypeAlias = Any
"""An object with the buffer protocol, DLPack or the CUDA array interface."""


def adapt(buffer: BufferLike, writable: bool) -> tuple[Any, ...]:
    """Checks a buffer, and describes it as extension/pins.c expects."""
    memory = view(buffer, writable=writable)
    if isinstance(memory, Array):
        stream = memory.stream if memory.nbytes else None
        return memory, memory.format, memory.address, memory.nbytes, memory.itemsize, stream
    if _is_bfloat16(buffer):  # for which the buffer protocol has no format
        return memory, "bfloat16" if buffer.dtype.isnative else f"{buffer.dtype.byteorder}bfloat16"
    return memory, memory.format


def view(buffer: BufferLike, *, writable: bool = False) -> memoryview | Array:
    """Checks a buffer. While the view lives, the memory can be neither freed nor resized."""
    memory: memoryview | Array
    try:
        memory = memoryview(buffer)
    except (TypeError, ValueError, BufferError) as error:
        memory = _view_without_protocol(buffer, error)
    if writable and memory.readonly:
        raise ValueError(f"cannot receive into a read-only buffer (a {type(buffer).__name__})")
    if isinstance(memory, Array):
        return memory
    if "O" in memory.format and "O" in "".join(memory.format.split(":")[::2]):  # the rest are fields' names
        raise TypeError("an array of Python objects holds only pointers: serialize it first")
    if type(buffer) is pickle.PickleBuffer and not memory.c_contiguous and memory.f_contiguous:
        return buffer.raw()  # its pickle records the layout, and expects the bytes as they lie
    if writable and not memory.c_contiguous and _overlaps_itself(memory):
        raise ValueError("cannot receive into an array whose elements share memory, as those of a broadcast view do")
    return memory


def _view_without_protocol(buffer: BufferLike, error: Exception) -> memoryview | Array:
    """Views an object that memoryview has refused, or says why it cannot be sent."""
    if type(buffer) is Array:
        return buffer
    if type(buffer) is Buffer:  # which says why it is spent
        raise error
    if not hasattr(buffer, "__array_interface__") and (array := describe(buffer)):
        return array
    if getattr(getattr(buffer, "dtype", None), "kind", "") in ("m", "M") and hasattr(buffer, "view"):
        return memoryview(buffer.view(buffer.dtype.byteorder + "i8"))  # NumPy exports no dates or durations
    if _is_bfloat16(buffer):
        return memoryview(buffer.view(buffer.dtype.byteorder + "u2"))  # nor a type that is not its own
    raise TypeError(f"expected a buffer, such as bytes or an array, and got a {type(buffer).__name__}") from error


def _is_bfloat16(buffer: BufferLike) -> bool:
    """Tells whether this is a NumPy array of the type that ml_dtypes adds. Its view has only the bits."""
    dtype: Any = getattr(buffer, "dtype", None)
    return getattr(dtype, "kind", "") == "V" and dtype.name == "bfloat16" and hasattr(buffer, "view")


def _overlaps_itself(memory: memoryview) -> bool:
    span = memory.itemsize
    for stride, length in sorted(zip(map(abs, memory.strides or ()), memory.shape or (), strict=True)):
        if length > 1 and stride < span:
            return memory.nbytes > 0
        span += stride * (length - 1)
    return False
