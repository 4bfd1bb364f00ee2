"""Lets the members of a group fetch what the others have on offer, with no help from the others' tasks.

A request gives a tag, the number of buffers and the object's key. Its answer is always a message for each buffer and
then a refusal, which is empty if there is none. So a receiver can post all its receives at once, and none is left over.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import sennit

offers: dict[str, Callable[[], Sequence[Any]]] = {}
"""For each object that this process holds, what gives its buffers."""

_REQUESTS = 0
_HEADER = struct.Struct("<QQ")
_TEXT_BYTES = 1024
_TURN_SECONDS = 0.1  # between looks at whether a fetch has been aborted


class Exchange:
    """Answers requests until this actor leaves the group, or is alone in it."""

    def __init__(self, group: sennit.Group, labels: Sequence[str]) -> None:
        self._group, self._labels, self._tags = group, labels, itertools.count(_REQUESTS + 1)
        _in_background(self._serve)

    def fetch(self, source: int, key: str, buffers: Sequence[Any], aborted: threading.Event) -> None:
        tag, refusal, holder = next(self._tags), bytearray(_TEXT_BYTES), self._labels[source]
        requests: deque[sennit.Request[object]] = deque()
        requests.extend(self._group.start_recv(source, tag, buffer) for buffer in (*buffers, refusal))
        requests.appendleft(self._group.start_send(source, _REQUESTS, _HEADER.pack(tag, len(buffers)) + key.encode()))
        try:
            while requests:
                if aborted.is_set():
                    raise TimeoutError(f"Ray gave up on the object {key}, which was to come from {holder}")
                with contextlib.suppress(TimeoutError):
                    requests[0].wait(timeout=_TURN_SECONDS)
                    requests.popleft()
        finally:
            if requests:
                _in_background(_finish, requests)  # or the holder's sends would wait for ever
        if text := refusal.rstrip(b"\0").decode(errors="replace"):
            raise RuntimeError(f"{holder}, cannot send the object {key}: {text}")

    def _serve(self) -> None:
        request = bytearray(_TEXT_BYTES)
        with contextlib.suppress(sennit.Error):
            while True:
                got = self._group.recv(sennit.ANY_SOURCE, _REQUESTS, request)
                self._answer(got.rank, request[: got.size])

    def _answer(self, rank: int, request: bytearray) -> None:
        (tag, count), key = _HEADER.unpack_from(request), request[_HEADER.size :].decode()
        parts: Sequence[Any] = [b""] * count
        try:
            parts, refusal = (offer(), "") if (offer := offers.get(key)) else (parts, "it has freed that")
        except Exception as error:
            refusal = repr(error)
        sends = [self._group.start_send(rank, tag, part) for part in (*parts, refusal.encode()[:_TEXT_BYTES])]
        _in_background(_finish, sends)  # so that a slow receiver holds up no other


def _finish(requests: Sequence[sennit.Request[object]]) -> None:
    for request in requests:
        with contextlib.suppress(sennit.Error):  # the other side has gone, and nobody is left to tell
            request.wait()


def _in_background(function: Callable[..., None], *args: object) -> None:
    threading.Thread(target=function, args=args, name="sennit-exchange", daemon=True).start()
