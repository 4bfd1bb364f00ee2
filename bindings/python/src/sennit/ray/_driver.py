"""Forming a group and ending it, from any process that has its actors' handles."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayActorError

import sennit

from . import _member
from ._plan import Place, Plan

if TYPE_CHECKING:
    from typing import TypeAlias

    from typing_extensions import Unpack

    Actor: TypeAlias = ActorHandle[Any]

_UNDO_SECONDS = 2.0


def create_group(
    actors: Iterable[Actor],
    name: str = _member.DEFAULT,
    *,
    timeout: float = 120.0,
    port: int = 0,
    **settings: Unpack[sennit.Settings],
) -> None:
    """Makes the actors a group, in which each has its index as its rank. They get it from `get_group`.

    timeout includes the time that they take to start, and to finish their earlier tasks. port is where rank 0
    listens while they meet, by default a free one. The group gets a random secret, unless the settings have one:
    with secret="", each actor uses its own SENNIT_SECRET or file. If this raises, no actor stays in the group.
    """
    actors = check_actors(actors)
    _check_options(name, timeout)
    if not isinstance(port, int) or not 0 <= port < 1 << 16:
        raise ValueError(f"port is {port!r}, and must be an integer from 0 to 65535")
    _check_settings(settings)
    if settings.get("secret") is None and not settings.get("no_auth"):
        settings["secret"] = secrets.token_hex(32)

    calls = _Calls(actors, f"forming the group {name!r}", timeout)
    places = tuple(calls.make(_member.describe, name))
    plan = Plan(name, f"ray-{secrets.token_hex(8)}", _root(places, port), places, calls.left(), settings)
    try:
        calls.make(_member.start_joining, plan)
        while not all(calls.make(_member.has_joined, plan.job)):  # the join has a timeout of its own
            pass
        calls.make(_member.adopt, plan.job)
    except BaseException:
        ray.wait(calls.start(_member.discard, plan.job), num_returns=len(actors), timeout=_UNDO_SECONDS)
        raise


def destroy_group(actors: Iterable[Actor], name: str = _member.DEFAULT, *, timeout: float = 30.0) -> None:
    """Makes the actors leave their group. Returning means that all that they sent has arrived.

    It passes over those that have died or are in no such group.
    """
    actors = check_actors(actors)
    _check_options(name, timeout)
    _Calls(actors, f"leaving the group {name!r}", timeout).make(_member.leave, name, timeout, dead_ok=True)


def check_actors(actors: Iterable[Actor]) -> list[Actor]:
    if isinstance(actors, ActorHandle) or not isinstance(actors, Iterable):
        raise TypeError(f"actors must be a list of actors' handles, not one {type(actors).__name__}")
    ranks: dict[Actor, int] = {}
    for rank, actor in enumerate(actors):
        if not isinstance(actor, ActorHandle):
            raise TypeError(f"actors[{rank}] must be an actor's handle, not of type {type(actor).__name__}")
        if ranks.setdefault(actor, rank) != rank:
            raise ValueError(f"actors[{ranks[actor]}] and actors[{rank}] are both {actor}")
    if not ranks:
        raise ValueError("actors is empty, and a group needs at least one")
    return list(ranks)


def _check_options(name: str, timeout: float) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a group's name must be a str, not of type {type(name).__name__}")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise ValueError(f"timeout is {timeout!r}, and must be a positive number of seconds")


def _check_settings(settings: sennit.Settings) -> None:
    """The actors check the rest. But Ray would print all the settings, with the secret, if it could not pickle one."""
    known = sennit.Settings.__annotations__
    for name, value in settings.items():
        if name not in known:
            raise TypeError(f"there is no setting {name!r}: the settings are {', '.join(known)}")
        if not isinstance(value, str | int | float | None):
            raise TypeError(f"the setting {name} cannot be of type {type(value).__name__}")


def _root(places: Sequence[Place], port: int) -> str:
    """With no port, rank 0 binds the first free one of several that follow from the job's name."""
    host = "127.0.0.1" if len({place.network for place in places}) == 1 else places[0].host
    if not port:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class _Calls:
    """Runs functions in all the actors, within one time limit."""

    def __init__(self, actors: Sequence[Actor], purpose: str, timeout: float) -> None:
        self._actors, self._purpose, self._timeout = actors, purpose, timeout
        self._deadline = time.monotonic() + timeout
        context = ray.get_runtime_context() if ray.is_initialized() else None
        self._caller = context.current_actor if context and context.get_actor_id() else None

    def left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    def start(self, function: Callable[..., object], *args: object) -> list[Any]:
        """Uses no ``options``, whose result holds the handle in a cycle, so the actor would outlive its last use."""
        return [
            ray.put(_attempt(None, function, *args))  # a task would wait behind the one that has called us
            if actor == self._caller
            else actor.__ray_call__.remote(_attempt, function, *args)
            for actor in self._actors
        ]

    def make(self, function: Callable[..., object], *args: object, dead_ok: bool = False) -> list[Any]:
        """Gives the results by rank, or raises the first failure as soon as that comes."""
        waiting = {ref: rank for rank, ref in enumerate(self.start(function, *args))}
        results = [None] * len(waiting)
        while waiting:
            ready, _ = ray.wait(list(waiting), timeout=self.left() + _member.ANSWER_SECONDS)
            if not ready:
                silent = "; ".join(map(self._name, waiting.values()))
                raise TimeoutError(f"{self._purpose} took over {self._timeout} s, with no answer from {silent}")
            rank = waiting.pop(ready[0])
            try:
                results[rank], error = ray.get(ready[0])
            except RayActorError as death:
                if dead_ok:
                    continue
                lost = sennit.PeerLostError(
                    f"{self._purpose} failed, as {self._name(rank)}, has died or is out of reach"
                )
                lost.rank = rank
                raise lost from death
            if error:
                where = f"{self._purpose} failed in {self._name(rank)}"
                if getattr(error, "strerror", None):
                    error.strerror = f"{where}: {error.strerror}"
                else:
                    error.args = (f"{where}: {error}",)
                raise error
        return results

    def _name(self, rank: int) -> str:
        return f"rank {rank}, {self._actors[rank]}"


def _attempt(_: object, function: Callable[..., object], *args: object) -> tuple[object, Exception | None]:
    """Returns what is expected to go wrong, since Ray prints an exception that nobody asks for."""
    try:
        return function(*args), None
    except (OSError, TypeError, ValueError) as error:
        return None, error
