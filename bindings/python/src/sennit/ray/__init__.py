"""Sennit groups of Ray's actors. Importing this module also registers Ray's tensor transport "sennit"."""

from ray.experimental import register_tensor_transport

from ._communicator import Communicator
from ._driver import create_group, destroy_group
from ._member import get_group
from ._transport import Transport

__all__ = ["Communicator", "create_group", "destroy_group", "get_group"]

register_tensor_transport("sennit", ["cpu"], Transport)
