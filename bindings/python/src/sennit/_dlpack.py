"""Reads DLPack's capsules."""

from typing import Any, NamedTuple

from ._native import read_dlpack

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

_KINDS = {0: "i", 1: "u", 2: "f", 4: "bfloat", 5: "c", 6: "b"}


class Tensor(NamedTuple):
    capsule: object
    """Is never marked as used, so it keeps the memory while it lives, and then calls the deleter itself."""
    address: int
    shape: tuple[int, ...]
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
    address, shape, strides, code, bits, lanes, readonly = read_dlpack(capsule)
    itemsize, odd_bits = divmod(bits * lanes, 8)
    if odd_bits or not itemsize:
        raise BufferError("its elements are not whole bytes")
    kind = _KINDS.get(code, f"DLPack type {code} of size ") if lanes == 1 else "V"
    in_bytes = None if strides is None else [itemsize * stride for stride in strides]
    return Tensor(capsule, address, shape, in_bytes, kind, itemsize, readonly)
