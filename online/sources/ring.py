"""Finds the frames in one block of Linux's TPACKET_V3 ring (see packet_mmap.rst)."""

import numpy as np

from ...shared.compiled import RecordArray, kernel
from ...shared.features.dialects import MICROS

BLOCK_HEADER = np.dtype(
    [("version", "u4"), ("private", "u4"), ("status", "u4"), ("packets", "u4"), ("first", "u4")]
)
OWNED_BY_KERNEL, OWNED_BY_USER = 0, 1

# The 32-bit words of `tpacket3_hdr`, and the 16-bit ones and bytes after them, from its start.
_NEXT, _SECONDS, _NANOSECONDS, _CAPTURED, _LENGTH = range(5)
_FRAME_OFFSET, _HARDWARE_TYPE = 12, 28
_PACKET_TYPE = 58
_OUTGOING = 4
HARDWARE_ETHERNET, HARDWARE_LOOPBACK = 1, 772


@kernel
def find_ring_frames(
    block: np.ndarray,
    halves: np.ndarray,
    words: np.ndarray,
    at: int,
    link: int,
    frames: RecordArray,
) -> int:
    """Return how many of `frames` were filled. The first three are views of the same block."""
    count = 0
    for _ in range(len(frames)):
        word, half = at // 4, at // 2
        frame = frames[count]
        frame.time = np.int64(words[word + _SECONDS]) * MICROS + words[word + _NANOSECONDS] // 1000
        frame.offset = at + halves[half + _FRAME_OFFSET]
        frame.captured, frame.length = words[word + _CAPTURED], words[word + _LENGTH]
        frame.link = link
        # Loopback shows each packet as it leaves and again as it arrives.
        is_loopback = halves[half + _HARDWARE_TYPE] == HARDWARE_LOOPBACK
        count += not (is_loopback and block[at + _PACKET_TYPE] == _OUTGOING)
        at += words[word + _NEXT]
    return count
