"""PyTorch's backend "sennit", for CPU and CUDA tensors. Importing this module registers it."""

import torch.distributed as dist

from ._group import create
from ._rendezvous import serve_sennit_run

dist.Backend.register_backend("sennit", create, extended_api=True, devices=["cpu", "cuda"])
serve_sennit_run()
