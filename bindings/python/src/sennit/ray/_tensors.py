"""PyTorch's tensors as Sennit's buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def flat(tensor: Tensor) -> Tensor:
    """Gives the elements in their logical order. They share the tensor's memory if they lie so in it."""
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense.as_strided((dense.numel(),), (1,))


def as_bytes(tensor: Tensor) -> Tensor:
    """Is `flat` for a tensor of any type that is only to be moved."""
    import torch  # only here, as an actor that passes no tensors need not have it

    return flat(tensor).view(torch.uint8)
