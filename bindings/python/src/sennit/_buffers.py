"""Python's memory as the library sees it, and the library's as Python does."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

from ._library import library

Buffer: TypeAlias = Any
"""An object with the buffer protocol. Before Python 3.12, NumPy's arrays match no narrower type."""

Memory: TypeAlias = bytes | memoryview
"""A buffer that has been checked."""


class _Export(ctypes.Structure):
    """A Py_buffer, whose layout is part of Python's stable ABI."""

    _fields_ = (("start", ctypes.c_size_t), ("rest", ctypes.c_size_t * 9))


_STRIDED = 0x18  # PyBUF_STRIDES
_get_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(_Export), ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
BYTES_OFFSET = bytes.__basicsize__ - 1  # in CPython, a bytes object ends with its contents and a zero
_release_buffer = ctypes.PYFUNCTYPE(None, ctypes.POINTER(_Export))(("PyBuffer_Release", ctypes.pythonapi))


def view(buffer: Buffer, *, writable: bool = False) -> memoryview:
    """Checks a buffer. While the view lives, the memory can be neither freed nor resized."""
    try:
        memory = memoryview(buffer)
    except (TypeError, ValueError, BufferError) as error:
        memory = _unusual(buffer, error)
    if not memory.contiguous:
        raise ValueError("the buffer is not contiguous: pass a contiguous copy, as from numpy.ascontiguousarray")
    if writable and memory.readonly:
        raise ValueError(f"cannot receive into a read-only buffer (a {type(buffer).__name__})")
    if "O" in memory.format and "O" in "".join(memory.format.split(":")[::2]):  # the rest are fields' names
        raise TypeError("an array of Python objects holds only pointers: serialize it first")
    return memory


def _unusual(buffer: Buffer, error: Exception) -> memoryview:
    kind = type(buffer).__name__
    device = buffer.__dlpack_device__()[0] if hasattr(buffer, "__dlpack_device__") else 1  # 1 is the CPU
    if device != 1 or hasattr(buffer, "__cuda_array_interface__"):
        raise TypeError(
            f"this {kind} is in GPU memory, and Sennit moves only host memory: copy it there first"
        ) from None
    if getattr(getattr(buffer, "dtype", None), "kind", "") in ("m", "M") and hasattr(buffer, "view"):
        return memoryview(buffer.view(buffer.dtype.byteorder + "i8"))  # NumPy exports no dates or durations
    raise TypeError(f"expected a buffer, such as bytes or a NumPy array, and got a {kind}") from error


def sendable(buffer: Buffer) -> Memory:
    return buffer if type(buffer) is bytes else view(buffer)


def address(memory: Memory) -> int:
    export = _Export()
    _get_buffer(memory, export, _STRIDED)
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


def adopt(words: Sequence[int], data: memoryview) -> list[memoryview]:
    """Gives the parts of a message. Each is a block that Python now owns, or a piece of data."""
    parts = []
    for i in range(1, len(words), 3):
        size, capacity, at = words[i : i + 3]
        if capacity:
            parts.append(memoryview(_block_type(capacity).from_address(at)).cast("B")[:size])
        else:
            parts.append(data[at : at + size])
    return parts
