"""Tensors of any layout, as the flat and contiguous ones that Sennit moves. Copies stay on their device."""

from collections.abc import Sequence

import torch
from torch import Tensor


def check(tensors: Sequence[Tensor]) -> None:
    """Checks the tensors of one operation."""
    if not tensors:
        raise ValueError("the list of tensors is empty")
    first = tensors[0]
    if not (first.is_cpu or first.is_cuda):
        raise ValueError(f"sennit takes CPU and CUDA tensors, and this one is on {first.device}")
    for tensor in tensors:
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise ValueError("sennit takes no quantized or nested tensor, and a sparse one only in a sum by all_reduce")
        if tensor is first:
            continue
        if tensor.dtype != first.dtype:
            raise ValueError(f"the tensors differ in type: {first.dtype} and {tensor.dtype}")
        if tensor.device != first.device:
            raise ValueError(f"the tensors are on different devices: {first.device} and {tensor.device}")


def check_alike(tensors: Sequence[Tensor]) -> None:
    """Checks the tensors that one rank brings, each as if it were a rank of its own."""
    check(tensors)
    for tensor in tensors[1:]:
        if tensor.shape != tensors[0].shape:
            raise ValueError(f"the tensors differ in shape: {list(tensors[0].shape)} and {list(tensor.shape)}")


def check_blocks(whole: Sequence[Tensor], block: Tensor, ranks: int) -> None:
    """Checks one tensor that holds a block for each rank, or a list of such blocks."""
    check([block, *whole])
    sizes = [tensor.numel() for tensor in whole]
    if sizes != [block.numel() * ranks] and sizes != [block.numel()] * ranks:
        raise ValueError(f"expected {block.numel()} elements for each of {ranks} ranks, and got tensors of {sizes}")


def check_list(blocks: Sequence[Tensor], own: Tensor, rank: int, ranks: int) -> None:
    """Checks a list with a block for each rank, in which only this rank's must be as long as its own tensor."""
    check([own, *blocks])
    if len(blocks) != ranks:
        raise ValueError(f"expected a tensor for each of {ranks} ranks, and got {len(blocks)}")
    if blocks[rank].numel() != own.numel():
        raise ValueError(f"this rank's tensor has {own.numel()} elements, and {blocks[rank].numel()} in the list")


def room(tensors: Sequence[Tensor]) -> Tensor:
    """Gives a flat tensor with room for them all. That is the same memory, if there is one and it is contiguous."""
    first = tensors[0]
    if is_flat(tensors):
        if first.stride() == (1,) and not first.requires_grad:
            return first
        return first.detach().as_strided((first.numel(),), (1,))
    return torch.empty(sum(tensor.numel() for tensor in tensors), dtype=first.dtype, device=first.device)


def pack(tensors: Sequence[Tensor]) -> Tensor:
    """Is `room`, with the elements in it."""
    flat = room(tensors)
    if flat is not tensors[0] and not is_flat(tensors):
        for tensor, part in zip(tensors, _parts(flat, tensors), strict=True):
            part.copy_(tensor)
    return flat


def unpack(flat: Tensor, tensors: Sequence[Tensor]) -> None:
    """Brings the elements of a flat tensor to the tensors, unless they are there."""
    if flat is not tensors[0] and not (is_flat(tensors) and flat.data_ptr() == tensors[0].data_ptr()):
        for tensor, part in zip(tensors, _parts(flat, tensors), strict=True):
            tensor.copy_(part)


def apart(send: Tensor, recv: Tensor) -> Tensor:
    """Gives a flat tensor, or a copy if it overlaps the other."""
    overlap = send.data_ptr() < recv.data_ptr() + recv.nbytes and recv.data_ptr() < send.data_ptr() + send.nbytes
    return send.clone() if overlap else send


def raw(flat: Tensor) -> Tensor:
    return flat.view(torch.uint8)


def is_flat(tensors: Sequence[Tensor]) -> bool:
    first = tensors[0]
    plain = type(first) is Tensor or (isinstance(first, torch.nn.Parameter) and type(first.data) is Tensor)
    return len(tensors) == 1 and plain and first.is_contiguous() and not first.is_conj() and not first.is_neg()


def _parts(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    parts = torch.split(flat, [tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for tensor, part in zip(tensors, parts, strict=True)]
