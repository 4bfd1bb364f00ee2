"""Ties the extension to libsennit.so, which it loads on first use, and closes everything at exit."""

import atexit
import json
import os
import threading
from pathlib import Path

from . import _commands, _native
from ._buffers import adapt
from ._errors import ClosedError, ForkError, exception

EXIT_SECONDS = 5.0

_native.configure(
    _commands.DIGEST,
    os.fsencode(Path(__file__).with_name("libsennit.so")),
    lambda: threading.main_thread().ident,
    adapt,
    lambda text: exception(json.loads(text)),
    ForkError,
    ClosedError,
)

_shared: dict[bytes, bytes] = {}


def share_environment() -> None:
    """Tells the library of changes to os.environ, as Go keeps a copy of its own."""
    global _shared
    now = dict(os.environb)
    changed = [text for name, value in now.items() if _shared.get(name) != value for text in (name, value)]
    _commands.environment(len(changed) // 2, *changed, *(name for name in _shared if name not in now))
    _shared = now


class _ExitHandler:
    """Flushes and closes everything at exit.

    That has to follow every other exit handler, as those may use Sennit. Python drops the handlers
    once they have all run, so the work is in __del__.
    """

    due = False

    def __call__(self) -> None:
        self.due = True

    def __del__(self) -> None:
        if self.due and _native.is_usable():
            _native.close_at_exit(self._close)

    def _close(self) -> None:
        try:
            _commands.mute()
            _commands.exit_process(EXIT_SECONDS)
        except KeyboardInterrupt:
            pass


atexit.register(_ExitHandler())
