"""Python's memory as the library sees it, and the library's as Python does."""

import ctypes
import functools
import pickle
from collections.abc import Sequence
from typing import Any, TypeAlias

from ._arrays import Array, DeviceBuffer, describe
from ._library import library

Buffer: TypeAlias = Any
"""An object with the buffer protocol, DLPack or the CUDA array interface."""

View: TypeAlias = memoryview | Array
"""A buffer that has been checked."""

Memory: TypeAlias = bytes | View
"""A buffer that has been checked, and is contiguous in C order."""


class _PyBuffer(ctypes.Structure):
    """A Py_buffer, whose layout is part of Python's stable ABI."""

    _fields_ = (("start", ctypes.c_size_t), ("rest", ctypes.c_size_t * 9))


_ON_DEVICE = (1 << 64) - 1  # as a part's capacity
_ANY_LAYOUT = 0x118  # PyBUF_INDIRECT
_get_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(_PyBuffer), ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
BYTES_OFFSET = bytes.__basicsize__ - 1  # in CPython, a bytes object ends with its contents and a zero
_release_buffer = ctypes.PYFUNCTYPE(None, ctypes.POINTER(_PyBuffer))(("PyBuffer_Release", ctypes.pythonapi))
_from_contiguous = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(_PyBuffer), ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_char
)(("PyBuffer_FromContiguous", ctypes.pythonapi))


def view(buffer: Buffer, *, writable: bool = False) -> View:
    """Checks a buffer. While the view lives, the memory can be neither freed nor resized."""
    memory: View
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
    return memory


def _view_without_protocol(buffer: Buffer, error: Exception) -> View:
    """Views an object that memoryview has refused, or says why it cannot be sent."""
    if not hasattr(buffer, "__array_interface__") and (array := describe(buffer)):
        return array
    if getattr(getattr(buffer, "dtype", None), "kind", "") in ("m", "M") and hasattr(buffer, "view"):
        return memoryview(buffer.view(buffer.dtype.byteorder + "i8"))  # NumPy exports no dates or durations
    if is_bfloat16(buffer):
        return memoryview(buffer.view(buffer.dtype.byteorder + "u2"))  # nor a type that is not its own
    raise TypeError(f"expected a buffer, such as bytes or an array, and got a {type(buffer).__name__}") from error


def is_bfloat16(buffer: Buffer) -> bool:
    """Tells whether this is a NumPy array of the type that ml_dtypes adds. Its view has only the bits."""
    dtype: Any = getattr(buffer, "dtype", None)
    return getattr(dtype, "kind", "") == "V" and dtype.name == "bfloat16" and hasattr(buffer, "view")


def sendable(buffer: Buffer) -> Memory:
    return buffer if type(buffer) is bytes else packed(view(buffer))


def packed(memory: View) -> View:
    """Gives the elements in C order, which is how they travel. That is a copy, unless they are contiguous."""
    return memory if isinstance(memory, Array) or memory.c_contiguous else memoryview(memory.tobytes())


def room_for(memory: View, *, filled: bool = False) -> View:
    """Gives memory to receive into, in C order, which `unpack` must follow. If filled, it has the elements."""
    if isinstance(memory, Array) or memory.c_contiguous:
        return memory
    if _overlaps_itself(memory):
        raise ValueError("cannot receive into an array whose elements share memory, as those of a broadcast view do")
    return memoryview(bytearray(memory if filled else memory.nbytes))


def _overlaps_itself(memory: memoryview) -> bool:
    span = memory.itemsize
    for stride, length in sorted(zip(map(abs, memory.strides or ()), memory.shape or (), strict=True)):
        if length > 1 and stride < span:
            return memory.nbytes > 0
        span += stride * (length - 1)
    return False


def unpack(room: View, memory: View, size: int) -> None:
    """Brings the first size bytes from what `room_for` gave to the elements that they are for."""
    if room is memory or not size:
        return
    assert isinstance(room, memoryview) and isinstance(memory, memoryview)
    whole = size + -size % memory.itemsize
    if whole > size:  # the message ends inside an element, whose other bytes stay
        room[size:whole] = memory.tobytes()[size:whole]
    export = _PyBuffer()
    _get_buffer(memory, export, _ANY_LAYOUT)
    try:
        _from_contiguous(export, address(room), whole, b"C")
    finally:
        _release_buffer(export)


def address(memory: Memory) -> int:
    if isinstance(memory, Array):
        return memory.address
    export = _PyBuffer()
    _get_buffer(memory, export, _ANY_LAYOUT)
    start: int = export.start
    _release_buffer(export)
    return start


@functools.cache  # the library has only eight capacities in each doubling
def _block_type(capacity: int) -> Any:
    owner, address_of = library(), ctypes.addressof

    def free(block: Any) -> None:
        if not owner.forked:
            owner.free(address_of(block), capacity)

    return type("Block", (ctypes.Array,), {"_type_": ctypes.c_ubyte, "_length_": capacity, "__del__": free})


def adopt(words: Sequence[int], data: memoryview, handles: Sequence[object]) -> list[Buffer]:
    """Gives a message's parts. Each is a piece of data, a block that Python now owns, or a handle's GPU memory."""
    parts: list[Buffer] = []
    taken = 0
    for i in range(1, len(words), 3):
        size, capacity, at = words[i : i + 3]
        if not capacity:
            parts.append(data[at : at + size])
        elif capacity != _ON_DEVICE:
            parts.append(memoryview(_block_type(capacity).from_address(at)).cast("B")[:size])
        else:
            parts.append(DeviceBuffer(Array(at, size, None, handles[taken])))
            taken += 1
    return parts


def disown(parts: Sequence[Buffer]) -> list[Memory]:
    """Gives what `adopt` gave, as the library knows it."""
    return [part._memory if isinstance(part, DeviceBuffer) else part for part in parts]
