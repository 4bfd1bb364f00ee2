"""The tensor transport "sennit". Ray calls it one-sided: the receiver fetches, and the holder runs no task for that."""

from __future__ import annotations

import contextlib
import threading
import uuid
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ray.experimental import CommunicatorMetadata, TensorTransportManager, TensorTransportMetadata

import sennit

from ._exchange import Exchange, offers
from ._member import shared_with
from ._plan import here
from ._tensors import as_bytes

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class _Offer(TensorTransportMetadata):
    worker: str = ""
    label: str = ""


@dataclass(unsafe_hash=True)
class _Transfer(CommunicatorMetadata):
    id: uuid.UUID = field(default_factory=uuid.uuid4)


class Transport(TensorTransportManager):
    def __init__(self) -> None:
        self._aborts: dict[CommunicatorMetadata, threading.Event] = {}  # one may come before its transfer has begun

    def tensor_transport_backend(self) -> str:
        return "SENNIT"

    @staticmethod
    def is_one_sided() -> bool:
        return True

    @staticmethod
    def can_abort_transport() -> bool:
        return True  # or Ray would kill both actors when a transfer is slow

    def actor_has_tensor_transport(self, actor: Any) -> bool:
        return True  # any actor can hold tensors; whether it shares a group with a receiver is for that one to find

    def get_communicator_metadata(
        self, src_actor: Any, dst_actor: Any, backend: str | None = None
    ) -> CommunicatorMetadata:
        return _Transfer()

    def extract_tensor_transport_metadata(self, obj_id: str, gpu_object: list[Tensor]) -> TensorTransportMetadata:
        tensors, place = [tensor.detach() for tensor in gpu_object], here()  # these keep their shapes
        offers[obj_id] = lambda: [as_bytes(tensor) for tensor in tensors]
        # Ray checks just this one device against those that the transport has.
        device = max((tensor.device for tensor in tensors), key=lambda device: device.type != "cpu", default=None)
        return _Offer([(tensor.shape, tensor.dtype) for tensor in tensors], device, place.worker, place.label)

    def recv_multiple_tensors(
        self,
        obj_id: str,
        tensor_transport_metadata: TensorTransportMetadata,
        communicator_metadata: CommunicatorMetadata,
    ) -> list[Tensor]:
        import torch

        offer = tensor_transport_metadata
        assert isinstance(offer, _Offer)
        if not offer.tensor_meta:
            return []
        if not (shared := shared_with(offer.worker)):
            raise LookupError(
                f"this process shares no Sennit group with {offer.label}, which holds the tensors: "
                "call create_group with both, or use ray.get(ref, _use_object_store=True)"
            )
        aborted = self._aborts.setdefault(communicator_metadata, threading.Event())

        def fetch(exchange: Exchange, source: int) -> list[Tensor]:
            # Each attempt has its own, as the receives of one that has failed end in the background.
            tensors = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in offer.tensor_meta]
            exchange.fetch(source, obj_id, [as_bytes(tensor) for tensor in tensors], aborted)
            return tensors

        try:
            for newer in shared[:-1]:
                # The holder may have left just that group. It seems lost if the two had never connected there.
                with contextlib.suppress(sennit.PeerClosedError, sennit.PeerLostError):
                    return fetch(*newer)
            return fetch(*shared[-1])
        finally:
            del self._aborts[communicator_metadata]

    def send_multiple_tensors(
        self,
        tensors: list[Tensor],
        tensor_transport_metadata: TensorTransportMetadata,
        communicator_metadata: CommunicatorMetadata,
    ) -> None:
        raise NotImplementedError("Ray sends only through a transport that is two-sided")

    def garbage_collect(self, obj_id: str, tensor_transport_meta: TensorTransportMetadata) -> None:
        offers.pop(obj_id, None)

    def abort_transport(self, obj_id: str, communicator_metadata: CommunicatorMetadata) -> None:
        self._aborts.setdefault(communicator_metadata, threading.Event()).set()
