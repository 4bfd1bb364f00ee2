"""PyTorch's reductions, in terms of Sennit's."""

from typing import Any

import torch
from torch import Tensor

import sennit

_ORDERED: dict[str, sennit.Op] = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max"}
_BITWISE: dict[str, sennit.Op] = {"BAND": "and", "BOR": "or", "BXOR": "xor"}
_LINEAR: dict[str, sennit.Op] = {"SUM": "sum", "AVG": "avg", "PREMUL_SUM": "sum"}

_IN_PYTORCH: dict[sennit.Op, Any] = {
    **{"sum": torch.add, "avg": torch.add, "prod": torch.mul, "min": torch.minimum, "max": torch.maximum},
    **{"and": torch.bitwise_and, "or": torch.bitwise_or, "xor": torch.bitwise_xor},
}

_INTEGERS = torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8
_OPS: dict[torch.dtype, dict[str, sennit.Op]] = {
    torch.bool: {**_ORDERED, **_BITWISE, "SUM": "or"},
    **{dtype: {**_ORDERED, **_BITWISE, "AVG": "sum"} for dtype in _INTEGERS},
    **dict.fromkeys((torch.uint16, torch.uint32, torch.uint64), _ORDERED | _BITWISE),  # which PyTorch cannot divide
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32, torch.float64), _ORDERED | _LINEAR),
    **dict.fromkeys((torch.complex32, torch.complex64, torch.complex128), _LINEAR),
}

_NAMES = {op.value: name for name, op in torch.distributed.ReduceOp.RedOpType.__members__.items()}


def name_of(op: Any) -> str:
    """Takes a ReduceOp, or one of that class's constants, which are of another type."""
    return _NAMES[int(getattr(op, "op", op))]


class Reduction:
    """A ReduceOp for one type of element. Flat tensors go through `before`, Sennit's `op`, and `after`."""

    def __init__(self, op: Any, dtype: torch.dtype, ranks: int) -> None:
        name = name_of(op)
        if name not in _OPS.get(dtype, ()):
            raise ValueError(f"sennit cannot reduce {dtype} with ReduceOp.{name}")
        self.op = _OPS[dtype][name]
        self._factor = op.__getstate__()[1] if name == "PREMUL_SUM" else None
        self._divisor = ranks if name == "AVG" and dtype in _INTEGERS else None

    def fold(self, total: Tensor, other: Tensor) -> None:
        """Combines two tensors of one rank."""
        _IN_PYTORCH[self.op](total, other, out=total)

    def before(self, flat: Tensor) -> Tensor:
        if self._factor is not None:
            return torch.mul(flat, self._factor, out=torch.empty_like(flat))
        if self.op == "avg" and flat.dtype == torch.float16 and flat.is_cuda:
            return flat.float()  # as Sennit would, but in host memory
        return flat

    def after(self, flat: Tensor) -> Tensor:
        return flat if self._divisor is None else flat.div_(self._divisor, rounding_mode="trunc")


def numbers(flat: Tensor) -> Tensor:
    """Views a flat tensor as a type that Sennit reduces."""
    if flat.is_complex():
        return torch.view_as_real(flat)
    return flat.view(torch.uint8) if flat.dtype == torch.bool else flat
