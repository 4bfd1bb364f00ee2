"""PyTorch's backend "sennit", for CPU and CUDA tensors. Importing this module registers it."""

import torch.distributed as dist

from ._elastic import agree, door, grow, shrink
from ._group import create, serve_monitored_barrier
from ._rendezvous import serve_sennit_run

__all__ = ["agree", "door", "grow", "shrink"]

dist.Backend.register_backend("sennit", create, extended_api=True, devices=["cpu", "cuda"])
serve_sennit_run()
serve_monitored_barrier()
