"""Packets as bytes: Ethernet, IP and transport headers, with right checksums."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

import numpy as np

from ...shared.errors import InputError
from .containers import blank_records, place
from .dialogue import ICMP, MICROSECONDS, RST, SEGMENT, SERVER, SYN, TCP, UDP, Values
from .payloads import PAYLOADS, Payload

SHORTEST_SNAP_LENGTH = 96  # keeps every header whole

_Fields = list[tuple[str, Values]]  # a header: each field's type and value, in order

_ETHERNET_SIZE, _SHORTEST_FRAME = 14, 60
_ETHERTYPE_IPV4, _ETHERTYPE_IPV6, _ICMPV6 = 0x0800, 0x86DD, 58
_IPV6_PREFIX = 0x2001_0DB8  # set aside for documentation by RFC 3849
_LOCAL_MAC_PREFIX, _DONT_FRAGMENT = 0x0200, 0x4000
_ECHO_TYPES = {False: (8, 0), True: (128, 129)}  # request and reply, by whether it is IPv6
_TCP_PLAIN, _TCP_TIMED, _TCP_OPENING, _UDP_OR_ICMP = 20, 32, 40, 8  # header sizes
_CHECKSUM_FIELD = {TCP: 7, UDP: 3, ICMP: 2}


@dataclass(frozen=True)
class Framing:
    """How a capture is stored. The conversations are the same whichever is chosen."""

    snap_length: int | None = SHORTEST_SNAP_LENGTH  # None keeps whole packets
    pcapng: bool = False
    ipv6: bool = False

    def __post_init__(self) -> None:
        if self.snap_length is not None and self.snap_length < SHORTEST_SNAP_LENGTH:
            raise InputError(f"the snap length must be at least {SHORTEST_SNAP_LENGTH} bytes")

    def network(self, ipv4: str) -> IPv4Network | IPv6Network:
        """Where an IPv4 address or network is in the capture: under IPv6, each host gets a /64."""
        network = IPv4Network(ipv4)
        if not self.ipv6:
            return network
        prefix = _IPV6_PREFIX << 32 | int(network.network_address)
        return IPv6Network((prefix << 64, 32 + network.prefixlen))


def encode(packets: np.ndarray, framing: Framing, epoch: int) -> np.ndarray:
    """The capture file's records for these packets."""
    ip_size = 40 if framing.ipv6 else 20
    header_sizes = _transport_header_sizes(packets)
    lengths = _ETHERNET_SIZE + ip_size + header_sizes + packets["size"]
    lengths = lengths.clip(min=_SHORTEST_FRAME)
    kept = lengths if framing.snap_length is None else lengths.clip(max=framing.snap_length)
    times = packets["time"] + epoch * MICROSECONDS
    records, frames = blank_records(framing.pcapng, times, kept, lengths)
    for chosen in _alike(packets, header_sizes):
        rows = _frame_starts(packets.take(chosen), int(header_sizes[chosen[0]]), framing.ipv6)
        place(records, frames[chosen], rows[:, : framing.snap_length])
    return records


def _transport_header_sizes(packets: np.ndarray) -> np.ndarray:
    flags = packets["flags"]
    is_plain = ~packets["has_options"] | (flags & RST > 0)
    cases = [packets["protocol"] != TCP, is_plain, flags & SYN > 0]
    return np.select(cases, [_UDP_OR_ICMP, _TCP_PLAIN, _TCP_OPENING], _TCP_TIMED)


def _alike(packets: np.ndarray, header_sizes: np.ndarray) -> Iterator[np.ndarray]:
    """The positions of each group of packets that share one layout."""
    layouts = (header_sizes + (packets["protocol"] == UDP)).astype("u2") << 8 | packets["payload"]
    order = np.argsort(layouts, kind="stable")
    yield from np.split(order, 1 + np.flatnonzero(np.diff(layouts[order])))


def _frame_starts(packets: np.ndarray, header_size: int, ipv6: bool) -> np.ndarray:
    """One row of bytes for each of a group of packets, up to where only zeros follow."""
    kind = int(packets["protocol"][0])
    protocol = _ICMPV6 if ipv6 and kind == ICMP else kind
    length = header_size + packets["size"].astype("i8")
    addresses = [
        field for end in ("source", "destination") for field in _address(packets[end], ipv6)
    ]
    transport = _transport(packets, kind, header_size, ipv6)
    transport += _payload(PAYLOADS[packets["payload"][0]], packets["size"])
    pseudo_header = [] if protocol == ICMP else [*addresses, ("u2", protocol), ("u2", length)]
    checksum = _checksum(pseudo_header + transport)
    if kind == UDP:  # where zero would mean that there is no checksum
        checksum = np.where(checksum == 0, 0xFFFF, checksum)
    transport[_CHECKSUM_FIELD[kind]] = ("u2", checksum)
    ip = (_ipv6 if ipv6 else _ipv4)(packets, protocol, length, addresses)
    return _pack(_ethernet(packets, ipv6) + ip + transport, len(packets))


def _ethernet(packets: np.ndarray, ipv6: bool) -> _Fields:
    fields: _Fields = []
    for end in ("destination", "source"):
        fields += [("u2", _LOCAL_MAC_PREFIX), ("u4", packets[end])]
    return [*fields, ("u2", _ETHERTYPE_IPV6 if ipv6 else _ETHERTYPE_IPV4)]


def _address(host: np.ndarray, ipv6: bool) -> _Fields:
    if not ipv6:
        return [("u4", host)]
    interface = host * np.uint32(0x9E3779B1), host * np.uint32(0x85EBCA6B)  # looks random
    return [("u4", word) for word in (_IPV6_PREFIX, host, *interface)]


def _ipv4(packets: np.ndarray, protocol: int, length: np.ndarray, addresses: _Fields) -> _Fields:
    identification = packets["time"] & 0xFFFF
    start = [("u2", 0x4500), ("u2", 20 + length), ("u2", identification), ("u2", _DONT_FRAGMENT)]
    start += [("u1", packets["ttl"]), ("u1", protocol)]
    return [*start, ("u2", _checksum(start + addresses)), *addresses]


def _ipv6(packets: np.ndarray, protocol: int, length: np.ndarray, addresses: _Fields) -> _Fields:
    return [("u4", 6 << 28), ("u2", length), ("u1", protocol), ("u1", packets["ttl"]), *addresses]


def _transport(packets: np.ndarray, kind: int, header_size: int, ipv6: bool) -> _Fields:
    source, destination, no_checksum = (
        packets["source_port"],
        packets["destination_port"],
        ("u2", 0),
    )
    if kind == ICMP:
        echo_type = np.take(_ECHO_TYPES[ipv6], packets["side"])
        identifier = np.where(packets["side"] == SERVER, destination, source)
        number = packets["sequence"] & 0xFFFF
        return [("u1", echo_type), ("u1", 0), no_checksum, ("u2", identifier), ("u2", number)]
    ports = [("u2", source), ("u2", destination)]
    if kind == UDP:
        return [*ports, ("u2", header_size + packets["size"]), no_checksum]
    numbers = [("u4", packets["sequence"]), ("u4", packets["ack"])]
    control = [("u1", header_size // 4 << 4), ("u1", packets["flags"]), ("u2", packets["window"])]
    return [*ports, *numbers, *control, no_checksum, ("u2", 0), *_options(packets, header_size)]


def _options(packets: np.ndarray, header_size: int) -> _Fields:
    """TCP options in the order that Linux sends them."""
    if header_size == _TCP_PLAIN:
        return []
    timestamps = [("u2", 0x080A), ("u4", packets["clock"]), ("u4", packets["echo"])]
    if header_size == _TCP_TIMED:
        return [("u2", 0x0101), *timestamps]
    segment_size = [("u2", 0x0204), ("u2", SEGMENT + _TCP_TIMED - _TCP_PLAIN)]
    selective_acks, window_scale = ("u2", 0x0402), ("u4", 0x01030307)
    return [*segment_size, selective_acks, *timestamps, window_scale]


def _payload(payload: Payload, sizes: np.ndarray) -> _Fields:
    start = payload.start[:-2] if payload.counted else payload.start
    fields: _Fields = [(f"S{len(start)}", start)] if start else []
    return [*fields, ("u2", sizes - len(payload.start))] if payload.counted else fields


def _checksum(fields: _Fields) -> np.ndarray:
    """The Internet checksum (RFC 1071): the bytes as one number, negated modulo 65535."""
    total, offset = np.int64(0), 0
    for kind, value in fields:
        offset += np.dtype(kind).itemsize
        number = int.from_bytes(value) % 0xFFFF if isinstance(value, bytes) else value
        total = total + (np.int64(256) if offset % 2 else np.int64(1)) * number
    return np.asarray(-total % 0xFFFF)


def _pack(fields: _Fields, count: int) -> np.ndarray:
    rows = np.empty(count, [(f"f{n}", ">" + kind) for n, (kind, _) in enumerate(fields)])
    for n, (_, value) in enumerate(fields):
        rows[f"f{n}"] = value
    return rows.view("u1").reshape(count, -1)
