"""Reads DLPack's capsules."""

import ctypes
from typing import Any, NamedTuple

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

_KINDS = {0: "i", 1: "u", 2: "f", 4: "bfloat", 5: "c", 6: "b"}
_READ_ONLY, _IS_COPIED = 1, 2
_VERSIONED_NAME = b"dltensor_versioned"


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(NamedTuple):
    capsule: object
    """Is never marked as used, so it keeps the memory while it lives, and then calls the deleter itself."""
    address: int
    shape: list[int]
    strides: list[int] | None
    """In bytes."""
    kind: str
    itemsize: int
    readonly: bool | None
    """None before DLPack 1.0, which cannot say."""


def export(array: Any, stream: int | None) -> Tensor:
    """Has an array export itself, and make that stream wait for its pending work."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    if _name_of(capsule) == _VERSIONED_NAME:
        versioned = _Versioned.from_address(_pointer_of(capsule, _VERSIONED_NAME))
        if versioned.major != 1:
            raise BufferError(f"it exports DLPack {versioned.major}, and Sennit reads only 0 and 1")
        tensor, readonly = versioned.tensor, bool(versioned.flags & (_READ_ONLY | _IS_COPIED))
    else:
        tensor, readonly = _Tensor.from_address(_pointer_of(capsule, b"dltensor")), None
    itemsize, odd_bits = divmod(tensor.bits * tensor.lanes, 8)
    if odd_bits or not itemsize:
        raise BufferError("its elements are not whole bytes")
    kind = _KINDS.get(tensor.code, f"DLPack type {tensor.code} of size ") if tensor.lanes == 1 else "V"
    strides = [itemsize * stride for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
    shape = tensor.shape[: tensor.ndim]
    return Tensor(capsule, tensor.data + tensor.byte_offset, shape, strides, kind, itemsize, readonly)
