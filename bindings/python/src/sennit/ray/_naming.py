"""Adds the names of actors to the errors of a group, which knows only ranks."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import sennit

_NAMED = sennit.Group, sennit.Request, sennit.Window


class Naming:
    """Stands in for a group, and for the groups, requests and windows that come from it. labels go by world rank."""

    def __init__(self, target: Any, labels: Sequence[str], group: sennit.Group | None = None) -> None:
        self._target, self._labels, self._group = target, labels, group or target

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        if callable(value):
            value = vars(self)[name] = functools.partial(self._call, value)  # so the next look-up does not come here
        return value

    def __repr__(self) -> str:
        return repr(self._target)

    def __reduce__(self) -> str:
        raise TypeError("a group cannot leave its actor: each member gets its own from get_group")

    def __enter__(self) -> Naming:
        return self

    def __exit__(self, *outcome: object) -> None:
        self._call(self._target.__exit__, *outcome)

    def _call(self, method: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        try:
            result = method(*args, **options)
        except sennit.Error as error:
            self._explain(error)
            raise
        if isinstance(result, _NAMED):
            return Naming(result, self._labels, None if isinstance(result, sennit.Group) else self._group)
        return result

    def _explain(self, error: sennit.Error) -> None:
        # Only the text says who has gone, if this rank has merely heard of that, or was waiting for any rank.
        gone = re.search(r"\brank (\d+): ", str(error))
        rank = int(gone[1]) if gone else getattr(error, "rank", None)
        world = self._group.world_ranks
        if rank is not None and rank < len(world) and world[rank] < len(self._labels):  # a newcomer has no label
            note = f" (rank {rank} is {self._labels[world[rank]]})"
            error.args = (str(error).removesuffix(note) + note,)
