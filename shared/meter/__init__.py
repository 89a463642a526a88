"""The flow table and the feature arithmetic."""

from .account import PacketAccount
from .layout import Event
from .meter import Meter, MeteredBatch
from .stream import FlowStream

__all__ = ["Event", "FlowStream", "Meter", "MeteredBatch", "PacketAccount"]
