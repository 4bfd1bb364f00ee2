"""Loads libsennit.so on first use, and keeps forked children away from it."""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import ForkError

_NAME = "libsennit.so"
_VERSION = 7
_PR_SET_TIMERSLACK, _PR_GET_TIMERSLACK = 29, 30


def _function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


@contextlib.contextmanager
def _timer_slack(nanoseconds: int) -> Iterator[None]:
    """Lets the timers of the threads that start meanwhile fire that much late."""
    if sys.platform != "linux" or not nanoseconds:
        yield
        return
    prctl = _function(ctypes.CDLL(None), "prctl", ctypes.c_int, ctypes.c_int, ctypes.c_ulong)
    before = prctl(_PR_GET_TIMERSLACK, 0)
    prctl(_PR_SET_TIMERSLACK, nanoseconds)
    try:
        yield
    finally:
        prctl(_PR_SET_TIMERSLACK, max(before, 0))


class Library:
    """The library's functions. Only `wait` releases the GIL.

    The others return at once, and winning the GIL back from a busy thread takes milliseconds.
    """

    def __init__(self, timer_slack_nanos: int) -> None:
        try:  # a process can hold only one Go runtime, and the MPI library may have brought it
            releasing = ctypes.CDLL(_NAME, mode=os.RTLD_NOLOAD)
        except OSError:
            with _timer_slack(timer_slack_nanos):
                releasing = ctypes.CDLL(str(Path(__file__).with_name(_NAME)))
        holding = ctypes.PyDLL(releasing._name, handle=releasing._handle)
        if not hasattr(holding, "sennit_py_version") or holding.sennit_py_version() != _VERSION:
            raise ImportError(f"the {_NAME} that this process has loaded is of another version than package sennit")
        self.forked = ctypes.c_bool.in_dll(holding, "sennit_forked")  # true in the child of any fork, even one by C
        self.call: Callable[[bytes], int] = _function(holding, "sennit_py_call", c_uint64, c_char_p)
        self.wait: Callable[[bytes], int] = _function(releasing, "sennit_py_call", c_uint64, c_char_p)
        self.take: Callable[..., int] = _function(holding, "sennit_py_take", c_uint64, c_uint64, c_void_p, c_uint64)
        self.free: Callable[[int, int], None] = _function(holding, "sennit_py_free", None, c_void_p, c_uint64)
        self.free_replies: Callable[[int], None] = _function(holding, "sennit_py_free_replies", None, c_void_p)
        self.exiting_thread: int | None = None

    def is_usable(self) -> bool:
        """Whether clean-up may call the library. It may not in a forked child, nor once the interpreter is exiting."""
        return not self.forked and self.exiting_thread is None


_loaded: Library | None = None
_loading = threading.Lock()


def library_if_loaded() -> Library | None:
    return _loaded


def library(timer_slack_nanos: int = 0) -> Library:
    """Gives the library. The slack applies to Go's threads, if this is the call that loads it."""
    global _loaded
    if _loaded is None:
        with _loading:
            if _loaded is None:
                _loaded = Library(timer_slack_nanos)
    if _loaded.forked:
        raise ForkError(
            "Sennit cannot run in a process that was forked after its parent had used it, as Go's runtime does not "
            'survive a fork: start processes by the method "spawn" or "forkserver"'
        )
    return _loaded


def _renew_lock() -> None:
    global _loading
    _loading = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)
