"""Opens the tunnels that carry mirrored traffic, so that their inner packets are metered."""

import numpy as np

from ..compiled import step
from .layout import UDP
from .links import BRIDGED_ETHERNET, CUT_SHORT, IPV4, IPV6, OTHER
from .wire import big16, byte

NO_TUNNEL = -4

_IPV4_IN_IP, _IPV6_IN_IP, _GRE = 4, 41, 47

_GRE_HEADER = 4
_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE = 0x8000, 0x2000, 0x1000  # each adds a word
_GRE_ROUTING_OR_VERSION = 0x4007
_ERSPAN_I_OR_II, _ERSPAN_III = 0x88BE, 0x22EB
_ERSPAN_II_HEADER, _ERSPAN_III_HEADER, _ERSPAN_III_SUBHEADER = 8, 12, 8
_ERSPAN_III_FRAME_TYPE = 0x7C00  # 0 is Ethernet

_UDP_HEADER = _OVERLAY_HEADER = 8
_VXLAN_PORTS = (4789, 8472)  # IANA's and Linux's
_VXLAN_HAS_ID, _VXLAN_GROUP_POLICY = 0x08, 0x80
_GENEVE_PORT = 6081
_SHORTEST_INNER = 28


@step
def open_tunnel(frame: np.ndarray, protocol: int, at: int, end: int) -> tuple[int, int]:
    """The EtherType and start of what the packet carries, or `NO_TUNNEL`."""
    if protocol == UDP:
        return _open_overlay(frame, at, end)
    if protocol == _GRE:
        return _open_gre(frame, at)
    if protocol == _IPV4_IN_IP:
        return IPV4, at
    if protocol == _IPV6_IN_IP:
        return IPV6, at
    return NO_TUNNEL, at


@step
def _open_overlay(frame: np.ndarray, udp: int, end: int) -> tuple[int, int]:
    """VXLAN and Geneve. Other traffic may use their ports, so the header must fit too."""
    at = udp + _UDP_HEADER
    inner = at + _OVERLAY_HEADER
    if inner > len(frame) or inner + _SHORTEST_INNER > end:
        return NO_TUNNEL, udp
    port = big16(frame, udp + 2)
    if (port not in _VXLAN_PORTS and port != _GENEVE_PORT) or byte(frame, inner - 1) != 0:
        return NO_TUNNEL, udp
    first, carried = byte(frame, at), big16(frame, at + 2)
    if port == _GENEVE_PORT:
        version, option_words = first >> 6, first & 0x3F
        if version == 0 and carried in (BRIDGED_ETHERNET, IPV4, IPV6):
            return carried, inner + option_words * 4
    elif first == _VXLAN_HAS_ID | _VXLAN_GROUP_POLICY or (first == _VXLAN_HAS_ID and carried == 0):
        return BRIDGED_ETHERNET, inner
    return NO_TUNNEL, udp


@step
def _open_gre(frame: np.ndarray, at: int) -> tuple[int, int]:
    if at + _GRE_HEADER > len(frame):
        return CUT_SHORT, at
    flags, carried = big16(frame, at), big16(frame, at + 2)
    if flags & _GRE_ROUTING_OR_VERSION:
        return NO_TUNNEL, at
    at += _GRE_HEADER
    for field in (_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE):
        if flags & field:
            at += 4
    if carried == _ERSPAN_I_OR_II:  # only type II has sequence numbers and a header
        return BRIDGED_ETHERNET, at + _ERSPAN_II_HEADER if flags & _GRE_SEQUENCE else at
    if carried == _ERSPAN_III:
        return _open_erspan_iii(frame, at)
    return carried, at


@step
def _open_erspan_iii(frame: np.ndarray, at: int) -> tuple[int, int]:
    at += _ERSPAN_III_HEADER
    if at > len(frame):
        return CUT_SHORT, at
    last_field = big16(frame, at - 2)
    if last_field & _ERSPAN_III_FRAME_TYPE:
        return OTHER, at
    return BRIDGED_ETHERNET, at + _ERSPAN_III_SUBHEADER if last_field & 1 else at
