"""TCP, UDP and ICMP headers, read as the datasets' meters read them.

Lengths come from the IP header, never from the frame, so framing and snap length change nothing.
`room` is the number of bytes from the transport header to the end of the IP packet.
"""

import numpy as np

from ..compiled import Record, step
from .layout import ICMP, TCP, UDP, Fate
from .network import step_over_ipv4
from .wire import big16, big32, byte

_TCP_HEADER, _UDP_HEADER, _ICMP_HEADER = 20, 8, 8
_TCP_SEQUENCE, _TCP_ACKNOWLEDGED, _TCP_OFFSET, _TCP_FLAGS, _TCP_WINDOW = 4, 8, 12, 13, 14
_PORTS = 4
_QUOTING_ERRORS = (3, 12)  # destination unreachable, parameter problem


@step
def read_ported(
    frame: np.ndarray, protocol: int, at: int, room: int, padding: int, packet: Record
) -> Fate:
    if protocol == TCP:
        fate = _read_tcp(frame, at, room, padding, packet)
    elif protocol == UDP:
        fate = _read_udp(frame, at, room, packet)
    else:
        fate = Fate.OTHER_PROTOCOL
    if fate == Fate.KEPT:
        packet.payload = room + padding - packet.header
        packet.has_data = room > packet.header
        packet.icmp_type = packet.icmp_code = 0
        packet.ends.protocol = protocol
        packet.ends.src_port = big16(frame, at)
        packet.ends.dst_port = big16(frame, at + 2)
    return fate


@step
def _read_tcp(frame: np.ndarray, at: int, room: int, padding: int, packet: Record) -> Fate:
    if room < _TCP_HEADER:
        return Fate.MALFORMED
    if at + _TCP_WINDOW + 2 > len(frame):
        return Fate.TRUNCATED
    header = (byte(frame, at + _TCP_OFFSET) >> 4) * 4
    if header < _TCP_HEADER or room == _TCP_HEADER < header:
        return Fate.MALFORMED
    packet.header = min(header, room + padding)
    packet.flags = byte(frame, at + _TCP_FLAGS)
    packet.window = big16(frame, at + _TCP_WINDOW)
    packet.fingerprint += big32(frame, at + _TCP_SEQUENCE) ^ big32(frame, at + _TCP_ACKNOWLEDGED)
    return Fate.KEPT


@step
def _read_udp(frame: np.ndarray, at: int, room: int, packet: Record) -> Fate:
    if room < _UDP_HEADER:
        return Fate.MALFORMED
    if at + _PORTS > len(frame):
        return Fate.TRUNCATED
    packet.header = _UDP_HEADER
    packet.flags = packet.window = 0
    _fingerprint_datagram(frame, at, packet)
    return Fate.KEPT


@step
def read_icmp(frame: np.ndarray, protocol: int, at: int, room: int, packet: Record) -> Fate:
    if room < _ICMP_HEADER:
        return Fate.MALFORMED
    if at + 2 > len(frame):
        return Fate.TRUNCATED
    packet.ends.protocol = protocol
    packet.ends.src_port = packet.ends.dst_port = 0
    packet.header = packet.payload = packet.flags = packet.window = 0
    packet.has_data = False
    packet.icmp_type, packet.icmp_code = byte(frame, at), byte(frame, at + 1)
    _fingerprint_datagram(frame, at, packet)
    return Fate.KEPT


@step
def find_quote(frame: np.ndarray, protocol: int, at: int, room: int) -> tuple[Fate, int, int]:
    """The protocol and start of the transport header that an ICMP error quotes."""
    if room < _ICMP_HEADER:
        return Fate.MALFORMED, 0, 0
    if at >= len(frame):
        return Fate.TRUNCATED, 0, 0
    if protocol != ICMP or byte(frame, at) not in _QUOTING_ERRORS:
        return Fate.OTHER_PROTOCOL, 0, 0
    fate, quoted, inner = step_over_ipv4(frame, at + _ICMP_HEADER)
    # Most errors quote too little of TCP to pass for it; that is no fault of the packet.
    if quoted == TCP and at + room - inner < _TCP_HEADER:
        return Fate.OTHER_PROTOCOL, 0, 0
    return fate, quoted, inner


@step
def _fingerprint_datagram(frame: np.ndarray, at: int, packet: Record) -> None:
    """UDP has its checksum, and ICMP its sequence number, in the header's second word."""
    if at + _UDP_HEADER <= len(frame):
        packet.fingerprint += big32(frame, at + 4) << 8
