"""The groups that this actor is in. Apart from `get_group` and `find`, the functions run as its tasks."""

from __future__ import annotations

import contextlib
import threading
from concurrent import futures
from typing import Any, cast

import ray

import sennit

from ._exchange import Exchange
from ._naming import Naming
from ._plan import Place, Plan, here

DEFAULT = "default"

ANSWER_SECONDS = 1.0
"""How long an actor's own account of a timeout has to arrive. It says more than its silence would."""

_TURN_SECONDS = 0.05
_HURRIED_SECONDS = 1.0

_lock = threading.Lock()
_groups: dict[str, Membership] = {}  # by name, oldest first
_joins: dict[str, futures.Future[Membership]] = {}  # by job
_discarded: set[str] = set()  # jobs: a threaded or async actor may run `discard` before `start_joining`


class Membership:
    def __init__(self, plan: Plan, rank: int) -> None:
        self.plan, labels = plan, [place.label for place in plan.places]
        job = sennit.join(
            rank=rank, size=len(labels), root=plan.root, job=plan.job, timeout=plan.timeout, **plan.settings
        )
        self.group = _JobGroup(job, labels, self)
        own = job.subgroup("sennit.ray", range(job.size))  # which shares neither tags nor revocations with the user
        self.exchange = Exchange(cast(sennit.Group, Naming(own, labels)), labels)

    def forget(self) -> None:
        with _lock:
            if _groups.get(self.plan.name) is self:
                del _groups[self.plan.name]


class _JobGroup(Naming):
    """Keeps `get_group` up with what the user does to the group."""

    def __init__(self, group: sennit.Group, labels: list[str], membership: Membership) -> None:
        super().__init__(group, labels)
        self._membership = membership

    def shrink(self, **options: Any) -> _JobGroup:
        return self._succeed(self._call(self._target.shrink, **options))

    def grow(self, size: int, **options: Any) -> _JobGroup:
        return self._succeed(self._call(self._target.grow, size, **options))

    def leave(self, *args: Any, **options: Any) -> None:
        self._membership.forget()
        self._call(self._target.leave, *args, **options)

    def __exit__(self, *outcome: object) -> None:
        self._membership.forget()
        super().__exit__(*outcome)

    def _succeed(self, new: Naming) -> _JobGroup:
        if new._target is self._target:
            return self
        self._membership.group = _JobGroup(new._target, list(self._labels), self._membership)
        return self._membership.group


def get_group(name: str = DEFAULT) -> sennit.Group:
    """Gives this actor's group of that name. An error that is about a rank also names that rank's actor."""
    return cast(sennit.Group, find(name).group)


def find(name: str) -> Membership:
    if membership := _groups.get(name):
        return membership
    if not ray.is_initialized() or not ray.get_runtime_context().get_actor_id():
        raise LookupError(f"this process is no actor, so it is not in the group {name!r}")
    others = ", ".join(map(repr, list(_groups)))
    hint = f"it is in {others}" if others else "call create_group first, and again after an actor has restarted"
    raise LookupError(f"{here().label}, is in no group {name!r}: {hint}")


def shared_with(worker: str) -> list[tuple[Exchange, int]]:
    """Gives the exchange of each group that a worker has joined, newest first, and the worker's rank there."""
    return [
        (membership.exchange, rank)
        for membership in reversed(list(_groups.values()))
        for rank, place in enumerate(membership.plan.places)
        if place.worker == worker
    ]


def describe(name: str) -> Place:
    _check_free(name)
    return here()


def start_joining(plan: Plan) -> None:
    """Joins on a thread. A task that waited for the other actors could wait for one that is waiting for this one."""
    if (place := here()) not in plan.places:
        raise sennit.PeerLostError("it has restarted")
    joining: futures.Future[Membership] = futures.Future()

    def join() -> None:
        try:
            joining.set_result(Membership(plan, plan.places.index(place)))
        except Exception as error:
            joining.set_exception(error)

    with _lock:
        if plan.job not in _discarded:
            _joins[plan.job] = joining
            threading.Thread(target=join, name="sennit-join", daemon=True).start()


def has_joined(job: str) -> bool:
    """Waits only for a turn, so that other tasks run, and so that Ray's word of a death is heard."""
    done, _ = futures.wait([_join_of(job)], _TURN_SECONDS)
    return any(joining.result() for joining in done)


def adopt(job: str) -> None:
    with _lock:
        membership = _join_of(job).result()
        _check_free(membership.plan.name)
        _groups[membership.plan.name] = membership
        del _joins[job]


def discard(job: str) -> None:
    """Undoes an attempt to form a group, however far that has come."""
    with _lock:
        _discarded.add(job)
        joining, adopted = _joins.pop(job, None), [each for each in _groups.values() if each.plan.job == job]
    for membership in adopted:
        _hurry_out(membership)
    if joining:
        joining.add_done_callback(lambda done: None if done.exception() else _hurry_out(done.result()))


def leave(name: str, timeout: float) -> None:
    if membership := _groups.get(name):
        membership.group.leave(timeout)


def _hurry_out(membership: Membership) -> None:
    with contextlib.suppress(sennit.Error, TimeoutError):  # the reason for giving up is the one to tell
        membership.group.leave(_HURRIED_SECONDS)


def _join_of(job: str) -> futures.Future[Membership]:
    if joining := _joins.get(job):
        return joining
    raise sennit.PeerLostError("it has restarted")


def _check_free(name: str) -> None:
    if name in _groups:
        raise ValueError("it is in a group of that name already, so call destroy_group or choose another")
