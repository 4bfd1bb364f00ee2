"""The roles and names that ``sennit status`` shows for Dask's nodes."""

import collections
import inspect
import weakref
from typing import NamedTuple

from distributed import Client, Nanny, Scheduler, Worker
from distributed.core import Server

GREETING_KEY = "sennit-label"
"""In a comm's greeting, so that a node can name a peer that is stopped, or on another host."""

_ROLES = {Scheduler: "scheduler", Worker: "worker", Nanny: "nanny", Server: "server"}
_END_CHARACTERS = 128  # of a long name, to keep greetings small: the library cuts it further


class Label(NamedTuple):
    role: str
    name: str = ""


_servers: dict[int, Label] = {}  # by id, as a weak dictionary would need a lock
_clients: dict[int, weakref.ref[Client]] = {}


def add_server(server: Server, address: str) -> Label:
    """One that has no name goes by its address, as a worker does in Dask."""
    given = getattr(server, "name", None)
    role = next(role for kind, role in _ROLES.items() if isinstance(server, kind))
    label = Label(role, address if given is None else _text(given))
    _servers[id(server)] = label
    weakref.finalize(server, _servers.pop, id(server), None)
    return label


def remove_server(server: Server) -> None:
    _servers.pop(id(server), None)


def add_calling_client() -> None:
    """Dask tells a connector nothing of its caller, and lists a client only once that has connected."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") != Client.__module__:
        frame = frame.f_back
    if frame is not None and isinstance(client := frame.f_locals.get("self"), Client) and id(client) not in _clients:
        _clients[id(client)] = weakref.ref(client)
        weakref.finalize(client, _clients.pop, id(client), None)


def dialler_label() -> Label:
    """A process's servers and clients share its diallers. A lone client has no other node, so they stand for it."""
    members = list(_servers.values())
    for reference in list(_clients.values()):
        if (client := reference()) is not None and client.status not in ("closing", "closed"):
            members.append(Label("client", _text(client.id)))
    if [role for role, _ in members] == ["client"]:
        return members[0]
    names, counts = dict(members), collections.Counter(role for role, _ in members)
    served = ", ".join(_describe(role, count, names[role]) for role, count in counts.items())
    return Label("dialler", served and f"for {served}")


def _describe(role: str, count: int, name: str) -> str:
    if count > 1:
        return f"{count} {'nannies' if role == 'nanny' else role + 's'}"
    return f"{role} {name}" if role in ("worker", "nanny") else role


def _text(name: object) -> str:
    """A name may be any object, and one from a command line may hold bytes that are not UTF-8."""
    text = str(name)
    if len(text) > 2 * _END_CHARACTERS:
        text = text[:_END_CHARACTERS] + text[-_END_CHARACTERS:]
    return text.encode(errors="replace").decode()
