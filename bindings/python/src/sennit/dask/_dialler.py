"""The nodes that make this process's connections."""

import contextlib
import itertools
import threading
from collections.abc import Iterator

from distributed.comm.addressing import unparse_host_port

from .. import ClosedError, Health, Listener, Node, Peer, Settings
from ._labels import Label, dialler_label
from ._settings import settings_key


class Dialler:
    """The node that makes the connections from one local address. It closes with its last comm.

    It listens there too, so that others can redial it, and can tell at once when it has died.
    """

    def __init__(self, local_ip: str, settings: Settings) -> None:
        self.node = Node(unparse_host_port(local_ip, 0), **settings)
        self._peers: dict[str, Peer] = {}  # which spares a handshake for each comm
        self._prune_at = 16
        self.label = Label("dialler")

    async def peer(self, address: str) -> Peer:
        peer = self._peers.get(address)
        if peer is None or peer.health is not Health.ALIVE:
            peer = self._peers[address] = await self.node.dial(address, wait=False)
            if len(self._peers) >= self._prune_at:
                present = set(self.node.peers())
                self._peers = {place: each for place, each in list(self._peers.items()) if each in present}
                self._prune_at = 16 + 2 * len(self._peers)
        return peer


_diallers: dict[object, Dialler] = {}
_lock = threading.Lock()
_labelling = threading.RLock()  # the collector may close a comm
_holds = itertools.count()


@contextlib.contextmanager
def dialler_at(local_ip: str, settings: Settings) -> Iterator[Dialler]:
    """Gives a dialler that stays open during the block, even if it has no comm."""
    key = local_ip, settings_key(settings)
    with _lock:
        hold = None
        with contextlib.suppress(KeyError, ClosedError):
            hold = _hold(dialler := _diallers[key])
        if hold is None:
            dialler = _diallers[key] = Dialler(local_ip, settings)
            hold = _hold(dialler)
            dialler.node.close_when_unused()
    with contextlib.closing(hold):
        relabel_diallers()
        yield dialler


def relabel_diallers() -> None:
    """Follows a change in the process's servers or clients. The last to leave keeps its name there, while it closes."""
    with _labelling:
        label = dialler_label()
        for dialler in list(_diallers.values()):
            if label.name:
                dialler.label = label
            dialler.node._label(*dialler.label)


def _hold(dialler: Dialler) -> Listener:
    """A listener keeps its node open. Making one either comes before the node's close or raises, in any thread."""
    return dialler.node.listen_streams(f"dask/hold/{next(_holds)}", backlog=1)
