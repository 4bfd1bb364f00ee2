"""The C extension, from bindings/python/extension."""

from collections.abc import Callable
from typing import Any, final

@final
class Handle:
    """Keeps one of the library's objects alive."""

@final
class Buffer:
    """Memory that peers on this host can map, from alloc or take. It is released when nothing refers to it."""

    @property
    def nbytes(self) -> int: ...
    @property
    def readonly(self) -> bool:
        """Whether it has been lent or broadcast."""
    def release(self) -> None:
        """Gives the memory back now. It raises BufferError while anything views it."""
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Operation:
    """A call that holds its buffers until its reply or, if it had that at once and goes on, until `release`."""

    token: int
    """Rises from each operation to the next."""
    done: bool
    failed: bool
    def result(self) -> tuple[Any, ...]: ...
    def release(self) -> None: ...

@final
class Port:
    """A completion queue."""

    handle: Handle
    pending: dict[int, Operation]
    def __new__(cls, handle: Handle, /) -> Port: ...
    def collect(self, poll: bool, /) -> list[int]:
        """Gives the tokens of the operations that have just become done. poll is for a turn of the event loop."""

def bind(number: int, mode: int, signature: str, /) -> Callable[..., Any]: ...
def configure(
    digest: int,
    path: bytes,
    main_thread: Callable[[], int | None],
    adapt: Callable[[Any, bool], tuple[Any, ...]],
    exception: Callable[[str], Exception],
    fork_error: type[Exception],
    closed_error: type[Exception],
    /,
) -> None: ...
def check() -> None:
    """Loads the library if need be. It raises ForkError where that cannot run."""

def is_usable() -> bool:
    """Whether clean-up may call the library. It may not in a forked child, nor once the interpreter is exiting."""

def close_at_exit(close: Callable[[], None], /) -> None:
    """Calls close. No blocking call returns to any other thread from now on, and this one's raise afterwards."""

def read_dlpack(capsule: object, /) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, int, int, int, bool | None]:
    """Gives the address, shape, strides, the type's code, bits and lanes, and whether it is read-only."""
