"""Requests and replies, in the form that bindings/internal/python describes."""

import ctypes
import functools
import json
import struct
from collections.abc import Sequence
from typing import Any

from ._buffers import BYTES_OFFSET, Memory, address
from ._errors import exception
from ._library import library

COMES_LATER = 0
_EMPTY_REPLY = 1
_MAX_SECONDS = 2**32

_copy_out = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


class Handle:
    """Keeps one of the library's objects alive."""

    __slots__ = ("_owner", "_release", "number")

    def __init__(self, number: int) -> None:
        self.number = number
        # These are made now because a module's globals may be gone by the time of __del__.
        self._owner, self._release = library(), request(b"release", None, (number,))

    def __del__(self) -> None:
        if self._owner.is_usable():
            self._owner.call(self._release)


class Reply:
    __slots__ = ("data", "failed", "handles", "words")

    def __init__(self, handles: Sequence[Handle], words: Sequence[int], data: memoryview, failed: int) -> None:
        self.handles, self.words, self.data, self.failed = handles, words, data, failed

    def checked(self) -> "Reply":
        if self.failed:
            raise exception(self.json())
        return self

    def json(self) -> Any:
        return json.loads(bytes(self.data))


NOTHING = Reply((), (), memoryview(b""), False)


def nanoseconds(name: str, seconds: float) -> int:
    """Gives at least 1, as the library takes 0 to mean none."""
    if not seconds >= 0:
        raise ValueError(f"{name} is {seconds}, and must be a number of seconds from 0 up")
    return max(1, int(min(seconds, _MAX_SECONDS) * 1e9))


@functools.lru_cache(256)
def _layout(words: int) -> struct.Struct:
    return struct.Struct(f"16s{words}Q")


def request(
    name: bytes,
    target: Handle | None,
    args: Sequence[int] = (),
    buffers: Sequence[Memory] = (),
    timeout: float | None = None,
    port: int = 0,
    token: int = 0,
) -> bytes:
    nanos = 0 if timeout is None else nanoseconds("timeout", timeout)
    words = [port, token, target.number if target else 0, nanos, len(args), len(buffers), *args]
    streams: tuple[int, ...] = ()
    for buffer in buffers:
        if isinstance(buffer, bytes):
            words += id(buffer) + BYTES_OFFSET, len(buffer)
        elif isinstance(buffer, memoryview) or buffer.stream is None or not buffer.nbytes:
            words += address(buffer), buffer.nbytes
        else:
            words += buffer.address, (1 << 64) - buffer.nbytes
            streams += (buffer.stream,)
    words += streams
    return _layout(len(words)).pack(name, *words)


def fetch(at: int) -> bytearray:
    """Copies and frees the replies that the library has put at an address."""
    encoded: bytearray = _copy_out(at + 8, ctypes.c_uint64.from_address(at).value)
    library().free_replies(at)
    return encoded


def decode(encoded: bytearray) -> list[tuple[int, Reply]]:
    """Gives each reply after its token."""
    whole, at, decoded = memoryview(encoded), 0, []
    numbers = whole.cast("Q")
    while at < len(numbers):
        token, failed, handles, words, size = numbers[at : at + 5].tolist()
        at += 5
        held = [Handle(number) for number in numbers[at : at + handles]] if handles else ()
        end = at + handles + words
        data = 8 * (end + end % 2)
        decoded.append((token, Reply(held, numbers[at + handles : end].tolist(), whole[data : data + size], failed)))
        at = (data + size + -size % 16) // 8
    return decoded


def outcome(result: int) -> Reply:
    return NOTHING if result <= _EMPTY_REPLY else decode(fetch(result))[0][1]


def ask(
    name: bytes,
    target: Handle | None,
    args: Sequence[int] = (),
    buffers: Sequence[Memory] = (),
    timeout: float | None = None,
) -> Reply:
    """Makes a call that is answered at once, or whose outcome nobody waits for."""
    return outcome(library().call(request(name, target, args, buffers, timeout))).checked()
