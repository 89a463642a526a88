"""Turns frames into the packets that the meter takes."""

import numpy as np

from ..compiled import Record, RecordArray, kernel, step
from ..features import Dialect
from .copies import Copies
from .layout import ICMP, ICMPV6, PACKET, TCP, Fate, PacketBatch
from .links import CUT_SHORT, IPV4, IPV6, UNKNOWN_LINK, enter_link, reach_network
from .network import read_ipv4, read_ipv6
from .transport import find_quote, read_icmp, read_ported
from .tunnels import NO_TUNNEL, open_tunnel

DEEPEST_TUNNEL = 4
FILTERED_OUT = -1  # in place of a frame's link type
_SMALLEST_ETHERNET_PAYLOAD = 46


class Decoder:
    """Decodes frames for one dialect, and counts what becomes of them."""

    def __init__(self, dialect: Dialect) -> None:
        self._padded_to = _SMALLEST_ETHERNET_PAYLOAD if dialect.padding_is_payload else 0
        self._icmp_has_flows = dialect.icmp_has_flows
        self._fates = np.zeros(len(Fate), np.int64)
        self.bytes_seen = 0
        self.copies = Copies()

    def decode(self, data: np.ndarray, frames: RecordArray) -> PacketBatch:
        packets = np.empty(len(frames), PACKET)
        kept, wire_bytes = _decode_frames(
            data, frames, packets, self._fates, self._padded_to, self._icmp_has_flows
        )
        self.bytes_seen += wire_bytes
        self.copies.sample(packets[:kept])
        return packets[:kept]

    def skip(self, count: int, reason: Fate) -> None:
        """Count as skipped some packets that had been decoded."""
        self._fates[Fate.KEPT] -= count
        self._fates[reason] += count

    @property
    def packets_seen(self) -> int:
        return int(self._fates.sum())

    @property
    def skipped(self) -> dict[str, int]:
        return {fate.name.lower(): int(self._fates[fate]) for fate in Fate if fate != Fate.KEPT}


@kernel
def _decode_frames(
    data: np.ndarray,
    frames: RecordArray,
    packets: RecordArray,
    fates: np.ndarray,
    padded_to: int,
    icmp_has_flows: bool,
) -> tuple[int, int]:
    kept = wire_bytes = 0
    for place in frames:
        frame = data[place.offset : place.offset + place.captured]
        packet = packets[kept]
        packet.time = place.time
        fate = _decode(frame, place, packet, padded_to, icmp_has_flows)
        wire_bytes += place.length
        if fate == Fate.KEPT:
            kept += 1
        else:
            fates[fate.value] += 1
    fates[Fate.KEPT.value] += kept
    return kept, wire_bytes


@step
def _decode(
    frame: np.ndarray, place: Record, packet: Record, padded_to: int, icmp_has_flows: bool
) -> Fate:
    if place.link == FILTERED_OUT:
        return Fate.FILTERED
    ether_type, at = enter_link(frame, place.link)
    for _ in range(DEEPEST_TUNNEL + 1):
        ether_type, start = reach_network(frame, ether_type, at)
        if ether_type == IPV4:
            fate, protocol, at, end = read_ipv4(frame, start, place.length, packet)
        elif ether_type == IPV6:
            fate, protocol, at, end = read_ipv6(frame, start, place.length, packet)
        else:
            return _why_not_ip(ether_type)
        if fate != Fate.KEPT:
            return fate
        if protocol != TCP:
            ether_type, inner = open_tunnel(frame, protocol, at, end)
            if ether_type != NO_TUNNEL:
                at = inner
                continue
        if protocol in (ICMP, ICMPV6):
            if icmp_has_flows:
                return read_icmp(frame, protocol, at, end - at, packet)
            fate, protocol, at = find_quote(frame, protocol, at, end - at)
            if fate != Fate.KEPT:
                return fate
        return read_ported(frame, protocol, at, end - at, max(0, padded_to - (end - start)), packet)
    return Fate.MALFORMED


@step
def _why_not_ip(ether_type: int) -> Fate:
    if ether_type == CUT_SHORT:
        return Fate.TRUNCATED
    return Fate.UNSUPPORTED_LINK if ether_type == UNKNOWN_LINK else Fate.NON_IP
