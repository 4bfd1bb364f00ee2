"""The arguments of a ProcessGroup's methods, each of which has a short form beside the one that C++ calls."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

import torch.distributed as dist
from torch import Tensor

Tensors = Sequence[Tensor]
T = TypeVar("T")


class Options(NamedTuple):
    """Has the names of PyTorch's classes of options."""

    rootRank: int = 0
    rootTensor: int = 0
    reduceOp: Any = dist.ReduceOp.SUM
    timeout: timedelta | None = None
    asyncOp: bool = True


_FIELDS = {"root": "rootRank", "op": "reduceOp", "timeout": "timeout"}


def options(given: Sequence[Any], named: dict[str, Any], *short: str) -> Any:
    """Takes PyTorch's options, or else the arguments that short names, and then a timeout."""
    if len(given) == 1 and not named and hasattr(given[0], "timeout"):
        return given[0]
    if not given and named.keys() == {"opts"}:
        return named["opts"]
    names = (*short, "timeout")
    if len(given) > len(names) or not named.keys() <= set(names[len(given) :]):
        raise TypeError(f"after its tensors, this method takes either opts or ({', '.join(names)})")
    return Options(**{_FIELDS[name]: value for name, value in (*zip(names, given, strict=False), *named.items())})


def listed(tensors: Tensors | Tensor) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def rows(tensors: Sequence[Any]) -> list[list[Tensor]]:
    """Takes a list of lists of tensors, or one such list."""
    return [list(tensors)] if tensors and isinstance(tensors[0], Tensor) else [list(row) for row in tensors]


def only(items: Sequence[T]) -> T:
    if len(items) != 1:
        raise ValueError(f"this operation takes one tensor, or one list of them, from each rank, and got {len(items)}")
    return items[0]
