"""Steps over link headers, tags and labels. Each step gives an EtherType and where it starts."""

from enum import IntEnum

import numpy as np

from ..compiled import step
from .wire import big16, byte


class Link(IntEnum):
    """The link types that are decoded, by their numbers in capture files."""

    BSD_LOOPBACK = 0
    ETHERNET = 1
    PPP = 9
    RAW_IP_BSD = 12
    RAW_IP_OPENBSD = 14
    RAW_IP = 101
    CISCO_HDLC = 104
    OPENBSD_LOOPBACK = 108
    LINUX_COOKED = 113
    RAW_IPV4 = 228
    RAW_IPV6 = 229
    LINUX_COOKED_V2 = 276


_WELL_KNOWN_OTHERS = {
    6: "Token Ring",
    10: "FDDI",
    105: "802.11",
    117: "pflog",
    119: "802.11 with Prism header",
    127: "802.11 with radiotap header",
    187: "Bluetooth HCI",
    189: "USB",
    192: "PPI",
    195: "802.15.4",
    197: "ERF",
    201: "Bluetooth HCI",
    220: "USB",
    227: "SocketCAN",
    239: "NFLOG",
    249: "USB",
    258: "PKTAP",
}


def is_supported(link: int) -> bool:
    return link in Link.__members__.values()


def describe_link(link: int) -> str:
    name = _WELL_KNOWN_OTHERS.get(link)
    return f"link type {link} ({name})" if name else f"link type {link}"


IPV4, IPV6, BRIDGED_ETHERNET = 0x0800, 0x86DD, 0x6558
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
_MPLS = (0x8847, 0x8848)
_PPPOE = 0x8864
# Not EtherTypes, but answers in their place.
OTHER, CUT_SHORT, UNKNOWN_LINK = -1, -2, -3

_ETHERNET_HEADER, _COOKED_HEADER, _COOKED_V2_HEADER, _HDLC_HEADER = 14, 16, 20, 4
_LOOPBACK_HEADER, _VLAN_TAG, _MPLS_LABEL, _PPPOE_HEADER = 4, 4, 4, 6
_PPP_IPV4, _PPP_IPV6, _PPP_ADDRESS_AND_CONTROL = 0x0021, 0x0057, 0xFF03
_FAMILY_IPV4 = 2
_FAMILIES_IPV6 = (10, 23, 24, 28, 30)  # each system has its own number


@step
def enter_link(frame: np.ndarray, link: int) -> tuple[int, int]:
    if link == Link.ETHERNET:
        return BRIDGED_ETHERNET, 0
    if link == Link.LINUX_COOKED:
        return _type_ends_header(frame, _COOKED_HEADER)
    if link == Link.LINUX_COOKED_V2:
        return big16(frame, 0) if len(frame) >= _COOKED_V2_HEADER else CUT_SHORT, _COOKED_V2_HEADER
    if link == Link.CISCO_HDLC:
        return _type_ends_header(frame, _HDLC_HEADER)
    if link in (Link.BSD_LOOPBACK.value, Link.OPENBSD_LOOPBACK.value):
        return _loopback(frame)
    if link == Link.PPP:
        framed = len(frame) >= 2 and big16(frame, 0) == _PPP_ADDRESS_AND_CONTROL
        return _ppp(frame, 2 if framed else 0)
    if link in _RAW_LINKS:
        return _bare_ip(frame, 0)
    return UNKNOWN_LINK, 0


_RAW_LINKS = tuple(link.value for link in Link if link.name.startswith("RAW_"))


@step
def reach_network(frame: np.ndarray, ether_type: int, at: int) -> tuple[int, int]:
    """Strip an Ethernet header, any VLAN tags, and then MPLS labels or PPPoE."""
    if ether_type == BRIDGED_ETHERNET:
        ether_type, at = _type_ends_header(frame, at + _ETHERNET_HEADER)
    if ether_type == IPV4:
        return ether_type, at
    while ether_type in _VLAN_TAGS:
        ether_type, at = _type_ends_header(frame, at + _VLAN_TAG)
    if ether_type in _MPLS:
        return _mpls(frame, at)
    if ether_type == _PPPOE:
        return _ppp(frame, at + _PPPOE_HEADER)
    return ether_type, at


@step
def _type_ends_header(frame: np.ndarray, end: int) -> tuple[int, int]:
    return big16(frame, end - 2) if end <= len(frame) else CUT_SHORT, end


@step
def _bare_ip(frame: np.ndarray, at: int) -> tuple[int, int]:
    if at >= len(frame):
        return CUT_SHORT, at
    version = byte(frame, at) >> 4
    return IPV4 if version == 4 else IPV6 if version == 6 else OTHER, at


@step
def _loopback(frame: np.ndarray) -> tuple[int, int]:
    if len(frame) < _LOOPBACK_HEADER:
        return CUT_SHORT, 0
    family = byte(frame, 0) | byte(frame, _LOOPBACK_HEADER - 1)  # in either byte order
    if family == _FAMILY_IPV4:
        return IPV4, _LOOPBACK_HEADER
    return IPV6 if family in _FAMILIES_IPV6 else OTHER, _LOOPBACK_HEADER


@step
def _mpls(frame: np.ndarray, at: int) -> tuple[int, int]:
    while at + _MPLS_LABEL <= len(frame):
        is_bottom = byte(frame, at + 2) & 1
        at += _MPLS_LABEL
        if is_bottom:
            return _bare_ip(frame, at)
    return CUT_SHORT, at


@step
def _ppp(frame: np.ndarray, at: int) -> tuple[int, int]:
    protocol, at = _type_ends_header(frame, at + 2)
    if protocol == CUT_SHORT:
        return CUT_SHORT, at
    return IPV4 if protocol == _PPP_IPV4 else IPV6 if protocol == _PPP_IPV6 else OTHER, at
