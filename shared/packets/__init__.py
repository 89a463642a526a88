"""Captures in, batches of decoded packets out."""

from .decode import Decoder
from .layout import PacketBatch
from .source import CaptureFiles, PacketSource, holds_packets

__all__ = ["CaptureFiles", "Decoder", "PacketBatch", "PacketSource", "holds_packets"]
