"""A comm, which is one stream."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import dask.config
from dask.utils import parse_bytes
from distributed.comm.core import Comm, CommClosedError
from distributed.comm.utils import OFFLOAD_THRESHOLD, from_frames, to_frames
from distributed.utils import NoOpAwaitable, ensure_memoryview, nbytes

from .. import MAX_PARTS, Error, Stream
from ._gpu import TAKES_DEVICE_FRAMES, allowed_deserializers, default_serializers, is_on_device
from ._labels import GREETING_KEY, Label
from ._light import LIGHT, is_light
from ._settings import tcp_timeout

# Dask aborts comms right after their last reply, which a socket would still deliver. A reply from a GPU
# gets as long as in a close, since it may wait for kernels.
_ABORT_SECONDS = 2.0


class SennitComm(Comm):
    """A Dask message is a stream's message, with a part for each frame.

    One of MAX_PARTS frames is continued in the next.
    """

    def __init__(self, stream: Stream, local_addr: str, peer_addr: str, deserialize: bool = True) -> None:
        super().__init__(deserialize=deserialize)
        self.stream = stream
        self._local_addr, self._peer_addr = local_addr, peer_addr
        self._shard_bytes = parse_bytes(dask.config.get("distributed.comm.shard"))
        self._frames: list[Any] = []
        self._closed = False
        self._open_this_turn = False
        self._wrote_from_gpu = False
        self._reads = 0  # that wait
        self.label = Label("")
        """What this side's node calls itself."""
        self.at_close: list[Callable[[], None]] = []
        """Each is called once, when this side closes the comm or finds it closed."""

    @property
    def local_address(self) -> str:
        return self._local_addr

    @property
    def peer_address(self) -> str:
        return self._peer_addr

    @property
    def extra_info(self) -> dict[str, Any]:
        return self.stream.peer.stats()._asdict()

    def handshake_info(self) -> dict[str, Any]:
        return {**super().handshake_info(), TAKES_DEVICE_FRAMES: self.deserialize, GREETING_KEY: tuple(self.label)}

    def handshake_configuration(self, local: dict[str, Any], remote: dict[str, Any]) -> dict[str, Any]:  # type: ignore[override]
        match remote.get(GREETING_KEY):
            case str(role), str(name):
                self.stream.peer.node._label(role, name, self.stream.peer)
        return super().handshake_configuration(local, remote)

    async def read(self, deserializers: Any = None) -> Any:
        self._reads += 1
        try:
            while len(parts := await self.stream.read()) == MAX_PARTS:
                self._frames += parts
        except Error as error:
            self.abort()
            raise CommClosedError(f"in {self}: {error}") from error
        except (asyncio.CancelledError, MemoryError):
            self.abort()  # as tcp:// does: the reply that was awaited must not reach the comm's next user
            raise
        finally:
            self._reads -= 1
        frames, self._frames = self._frames + parts, []
        offload = self.allow_offload and not (frames and frames[-1] == LIGHT)
        try:
            return await from_frames(frames, self.deserialize, allowed_deserializers(deserializers), offload)
        except EOFError as error:
            self.abort()
            raise CommClosedError(f"in {self}: a message is incomplete") from error

    async def write(self, msg: Any, serializers: Any = None, on_error: str | None = "message") -> int:
        """Returns once the message is queued, as tcp:// does."""
        if self._closed:
            raise CommClosedError(f"in {self}: the comm is closed")
        compresses = self.handshake_options.get("compression")
        light = not compresses and is_light(msg)
        frames = await to_frames(
            msg,
            allow_offload=self.allow_offload and not light,
            serializers=default_serializers(self.remote_info) if serializers is None else serializers,
            on_error=on_error,
            context={"sender": self.local_info, "recipient": self.remote_info, **self.handshake_options},
            # Shards would have to be joined by a copy, and only compressors need them.
            frame_split_size=self._shard_bytes if compresses else sys.maxsize,
        )
        parts = [frame if type(frame) is bytes or is_on_device(frame) else ensure_memoryview(frame) for frame in frames]
        self._wrote_from_gpu |= any(type(part) not in (bytes, memoryview) for part in parts)
        size: int = sum(map(nbytes, parts))
        if light and OFFLOAD_THRESHOLD and size > OFFLOAD_THRESHOLD:
            parts.append(LIGHT)
        try:
            for first in range(0, len(parts) + 1, MAX_PARTS):
                self.stream.write_nowait(*parts[first : first + MAX_PARTS])
        except Error as error:  # what has arrived stays readable
            raise CommClosedError(f"in {self}: {error}") from error
        except BaseException:
            self.abort()
            raise
        return size

    def close(self) -> Awaitable[None]:  # type: ignore[override]
        """Starts at once, as Dask does not always await it, and waits only for writes that are queued."""
        if self._closed:
            return NoOpAwaitable()
        self._closed, writing = True, self.stream.writing
        self.stream.close_nowait(tcp_timeout())
        self._tell_of_close()
        return asyncio.ensure_future(self._flush()) if writing else NoOpAwaitable()

    async def _flush(self) -> None:
        with contextlib.suppress(OSError):
            await self.stream.close(tcp_timeout())

    def abort(self) -> None:
        if not self._closed:
            self._closed = True
            self.stream.close_nowait(tcp_timeout() if self._wrote_from_gpu else _ABORT_SECONDS)
            self._tell_of_close()

    def _tell_of_close(self) -> None:
        while self.at_close:
            self.at_close.pop()()

    def closed(self) -> bool:
        """The other side's close shows only between the loop's callbacks, as on tcp://.

        Dask asks, and then calls something that asks again and raises. A worker or a scheduler that
        got two answers there would never finish closing. A read that waits is the first to know,
        so that a client stops sending before its sends raise.
        """
        if self._closed or self._open_this_turn or self._reads:
            return self._closed
        if self.stream.closed:
            self._tell_of_close()
            return True
        with contextlib.suppress(RuntimeError):  # this thread has no loop
            asyncio.get_running_loop().call_soon(setattr, self, "_open_this_turn", False)
            self._open_this_turn = True
        return False
