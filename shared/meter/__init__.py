"""The flow table and the feature arithmetic."""

from .layout import Event
from .meter import Meter, MeteredBatch
from .stream import FlowStream

__all__ = ["Event", "FlowStream", "Meter", "MeteredBatch"]
