"""Going on without a restart: the job shrinks or grows, and a new default group takes the old one's place."""

import contextlib
import sys
from collections.abc import Iterator

import torch.distributed as dist

import sennit

from ._group import ProcessGroup
from ._job import settle
from ._member import Member
from ._rendezvous import URL, offering

_ADMIT_SECONDS = 5.0  # in case a newcomer dies between being counted and being admitted


def agree(ok: bool) -> bool:
    """Gives every living rank the same answer: whether all that took part passed True.

    It works after any failure. False fails this rank's process groups, so that no rank goes on waiting in one.
    """
    with _default("agree") as member:
        if not ok:
            member.job.revoke_parts()
        return member.job.group.agree(ok, timeout=member.timeout.total_seconds())


def shrink() -> None:
    """Destroys every process group, and makes a default one of the living ranks, in their old order."""
    with _default("shrink") as member:
        member.job.revoke_parts()
        _replace(member, member.job.group.shrink(timeout=member.timeout.total_seconds()))


def grow(size: int | None = None, *, timeout: float | None = None) -> bool:
    """Admits the newcomers that wait now, or with a size, waits until there are enough to make that many ranks.

    True means that every process group has been destroyed, and that there is a new default one. After False,
    as when the timeout ends first, all is as it was. The timeout is in seconds, and by default the group's.
    """
    with _default("grow") as member:
        group, limit = member.job.group, member.timeout.total_seconds()
        if size is None:
            size, timeout = group.size, _ADMIT_SECONDS if timeout is None else timeout
            while group.agree(group.size + group.newcomers > size, timeout=limit):  # a count that no death can fail
                size += 1
        if size < group.size:
            raise ValueError(f"cannot grow to {size} ranks, as there are {group.size}")
        if size == group.size:
            return False
        try:
            group = group.grow(size, timeout=limit if timeout is None else timeout)
        except sennit.NotGrownError:
            return False
        except (sennit.RevokedError, TimeoutError):  # others may have grown, and settling brings all together
            member.job.revoke_parts()
        _replace(member, group)
        return True


def door() -> str:
    """Gives the address that makes a process a newcomer to this job, as its SENNIT_DOOR."""
    with _default("door") as member:
        return member.job.group.door


@contextlib.contextmanager
def _default(call: str) -> Iterator[Member]:
    world = dist.group.WORLD
    if not isinstance(world, ProcessGroup):
        raise ValueError(f'sennit.torch.{call} needs the default group to be from init_process_group("sennit")')
    try:
        yield world.member
    except (sennit.Error, TimeoutError) as error:
        raise dist.DistBackendError(f"sennit: {call} failed: {error}") from error


def _replace(member: Member, group: sennit.Group) -> None:
    job = settle(group, member.timeout.total_seconds(), kept=member.job.kept)
    member.job.kept = True  # since to leave the old job is to leave the new one
    dist.destroy_process_group()
    if sys.excepthook.__module__ == dist.init_process_group.__module__:  # which would print the old rank too
        sys.excepthook = member.excepthook
    with offering(job):
        dist.init_process_group("sennit", URL, member.timeout)
