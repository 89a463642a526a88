"""IPv4 and IPv6 headers.

Each reader returns the frame's fate so far, the next protocol, where its header starts, and where
the IP packet ends by its own length field, which may be past the end of a frame cut short.
"""

import numpy as np

from ..addresses import IPV4_PREFIX
from ..compiled import Record, step
from .layout import Fate
from .wire import big16, big32, big64, byte

Inside = tuple[Fate, int, int, int]

_LONGEST_PACKET = 65535

_V4_HEADER = 20
_V4_LENGTH, _V4_ID, _V4_FRAGMENT, _V4_PROTOCOL, _V4_SOURCE, _V4_DESTINATION = 2, 4, 6, 9, 12, 16
_V4_FRAGMENT_OFFSET = 0x1FFF

_V6_HEADER = 40
_V6_LENGTH, _V6_NEXT, _V6_SOURCE, _V6_DESTINATION = 4, 6, 8, 24
_V6_FRAGMENT_OFFSET = 0xFFF8
_FRAGMENT, _AUTHENTICATION = 44, 51
# Also hop-by-hop options, routing, destination options and Shim6.
_EXTENSIONS = (0, 43, 60, 140, _FRAGMENT, _AUTHENTICATION)
_SHORTEST_EXTENSION = 8


@step
def read_ipv4(frame: np.ndarray, at: int, frame_length: int, packet: Record) -> Inside:
    fate, protocol, inner = step_over_ipv4(frame, at)
    if fate != Fate.KEPT:
        return fate, 0, 0, 0
    ends = packet.ends
    ends.src_high = ends.dst_high = 0
    ends.src_low = IPV4_PREFIX | big32(frame, at + _V4_SOURCE)
    ends.dst_low = IPV4_PREFIX | big32(frame, at + _V4_DESTINATION)
    packet.fingerprint = big16(frame, at + _V4_ID)
    return fate, protocol, inner, _end(at, big16(frame, at + _V4_LENGTH), frame_length)


@step
def step_over_ipv4(frame: np.ndarray, at: int) -> tuple[Fate, int, int]:
    if at + _V4_HEADER > len(frame):
        return Fate.TRUNCATED, 0, 0
    version, header = byte(frame, at) >> 4, (byte(frame, at) & 0xF) * 4
    if version != 4 or header < _V4_HEADER:
        return Fate.MALFORMED, 0, 0
    if big16(frame, at + _V4_FRAGMENT) & _V4_FRAGMENT_OFFSET:
        return Fate.FRAGMENT, 0, 0
    return Fate.KEPT, byte(frame, at + _V4_PROTOCOL), at + header


@step
def read_ipv6(frame: np.ndarray, at: int, frame_length: int, packet: Record) -> Inside:
    if at + _V6_HEADER > len(frame):
        return Fate.TRUNCATED, 0, 0, 0
    if byte(frame, at) >> 4 != 6:
        return Fate.MALFORMED, 0, 0, 0
    ends = packet.ends
    ends.src_high = big64(frame, at + _V6_SOURCE)
    ends.src_low = big64(frame, at + _V6_SOURCE + 8)
    ends.dst_high = big64(frame, at + _V6_DESTINATION)
    ends.dst_low = big64(frame, at + _V6_DESTINATION + 8)
    packet.fingerprint = 0
    end = _end(at + _V6_HEADER, big16(frame, at + _V6_LENGTH), frame_length)
    fate, protocol, inner = _step_over_extensions(
        frame, byte(frame, at + _V6_NEXT), at + _V6_HEADER
    )
    return fate, protocol, inner, end


@step
def _step_over_extensions(frame: np.ndarray, protocol: int, at: int) -> tuple[Fate, int, int]:
    while protocol in _EXTENSIONS:
        if at + _SHORTEST_EXTENSION > len(frame):
            return Fate.TRUNCATED, 0, 0
        if protocol == _FRAGMENT:
            if big16(frame, at + 2) & _V6_FRAGMENT_OFFSET:
                return Fate.FRAGMENT, 0, 0
            extra = 0
        else:
            extra = byte(frame, at + 1) * (4 if protocol == _AUTHENTICATION else 8)
        protocol = byte(frame, at)
        at += _SHORTEST_EXTENSION + extra
    return Fate.KEPT, protocol, at


@step
def _end(start: int, stated_length: int, frame_length: int) -> int:
    # Segmentation offload leaves the length 0 for the network card to fill in.
    if stated_length == 0:
        return min(frame_length, start + _LONGEST_PACKET)
    return start + stated_length
