"""Packets, framings and capture files, built from the formats' specifications."""

import struct
from ipaddress import ip_address
from typing import NamedTuple

FIN, SYN, RST, PSH, ACK, URG = (1 << bit for bit in range(6))
EPOCH = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "10.0.0.2"
MACS = bytes(range(2, 14))


class Frame(NamedTuple):
    seconds: float  # since EPOCH
    data: bytes
    link: int = 1
    length: int | None = None

    @property
    def micros(self):
        return EPOCH * 10**6 + round(self.seconds * 10**6)


def ip(src, dst, protocol, body, *, fragment=0, length=None, ident=0):
    src, dst = ip_address(src), ip_address(dst)
    if src.version == 6:
        header = struct.pack(
            ">IHBB", 6 << 28, len(body) if length is None else length, protocol, 64
        )
    else:
        length = 20 + len(body) if length is None else length
        header = struct.pack(">BxHHHBBxx", 0x45, length, ident, fragment, 64, protocol)
    return header + src.packed + dst.packed + body


def tcp_segment(src_port, dst_port, flags, payload=0, window=1000, sequence=0):
    header = struct.pack(">HHI4xBBH4x", src_port, dst_port, sequence, 5 << 4, flags, window)
    return header + bytes(payload)


def udp_datagram(src_port, dst_port, payload):
    body = bytes(payload)
    return struct.pack(">HHHxx", src_port, dst_port, 8 + len(body)) + body


def tcp(flags, payload=0, *, back=False, ends=(CLIENT, 40000, SERVER, 80), **fields):
    src, src_port, dst, dst_port = ends[2:] + ends[:2] if back else ends
    return ip(src, dst, 6, tcp_segment(src_port, dst_port, flags, payload, **fields))


def udp(payload=10, *, back=False, ends=(CLIENT, 40000, SERVER, 53)):
    src, src_port, dst, dst_port = ends[2:] + ends[:2] if back else ends
    return ip(src, dst, 17, udp_datagram(src_port, dst_port, payload))


def icmp(kind, code=0, *, src=CLIENT, dst=SERVER, body=b""):
    return ip(src, dst, 58 if ":" in src else 1, struct.pack(">BB6x", kind, code) + body)


def _type(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def _ppp(packet):
    return (b"\x00\x57" if packet[0] >> 4 == 6 else b"\x00\x21") + packet


def ethernet(packet):
    return (MACS + _type(packet) + packet).ljust(60, b"\0")


def _mirrored(protocol, body, outer=("192.0.2.1", "192.0.2.2")):
    return 1, ethernet(ip(*outer, protocol, body))


def _family(packet, order):
    return struct.pack(f"{order}I", 30 if packet[0] >> 4 == 6 else 2) + packet


_VXLAN = b"\x08\0\0\0\0\0\x2a\0"

FRAMINGS = {
    "ethernet": lambda p: (1, ethernet(p)),
    "unpadded": lambda p: (1, MACS + _type(p) + p),
    "trailer": lambda p: (1, ethernet(p) + b"\xde\xad\xbe\xef"),
    "vlan": lambda p: (1, MACS + b"\x81\x00\x00\x05" + _type(p) + p),
    "qinq": lambda p: (1, MACS + b"\x88\xa8\0\x01\x91\x00\0\x02\x81\x00\0\x03" + _type(p) + p),
    "mpls": lambda p: (1, MACS + b"\x88\x47\0\x01\x00\x40\0\x02\x01\x40" + p),
    "pppoe": lambda p: (1, MACS + b"\x81\x00\0\x07\x88\x64\x11\0\0\x01\0\0" + _ppp(p)),
    "ppp": lambda p: (9, b"\xff\x03" + _ppp(p)),
    "hdlc": lambda p: (104, b"\x0f\0" + _type(p) + p),
    "cooked": lambda p: (113, bytes(14) + _type(p) + p),
    "cooked2": lambda p: (276, _type(p) + bytes(18) + p),
    "raw": lambda p: (101, p),
    "loopback": lambda p: (0, _family(p, "<")),
    "openbsd_loopback": lambda p: (108, _family(p, ">")),
    "ip_in_ip": lambda p: _mirrored(41 if p[0] >> 4 == 6 else 4, p),
    "gre": lambda p: _mirrored(47, b"\xb0\0" + _type(p) + bytes(12) + p),
    "gre_bridge": lambda p: _mirrored(47, b"\0\0\x65\x58" + ethernet(p)),
    "erspan1": lambda p: _mirrored(47, b"\0\0\x88\xbe" + ethernet(p)),
    "erspan2": lambda p: _mirrored(47, b"\x10\0\x88\xbe" + bytes(4 + 8) + ethernet(p)),
    "erspan3": lambda p: _mirrored(
        47, b"\x10\0\x22\xeb" + bytes(4 + 11) + b"\x01" + bytes(8) + ethernet(p)
    ),
    "vxlan": lambda p: _mirrored(17, udp_datagram(5000, 4789, _VXLAN + ethernet(p))),
    "vxlan_over_ipv6": lambda p: _mirrored(
        17, udp_datagram(5000, 4789, _VXLAN + ethernet(p)), ("2001:db8::1", "2001:db8::2")
    ),
    "geneve": lambda p: _mirrored(
        17, udp_datagram(5000, 6081, b"\x02\0\x65\x58\0\0\x2a\0" + bytes(8) + ethernet(p))
    ),
}


def framed(packets, framing="ethernet"):
    """`packets` are pairs of seconds and an IP packet."""
    return [Frame(seconds, *FRAMINGS[framing](packet)[::-1]) for seconds, packet in packets]


def pcap(frames, order="<", nanoseconds=False):
    magic = 0xA1B23C4D if nanoseconds else 0xA1B2C3D4
    parts = [struct.pack(f"{order}IHH8xII", magic, 2, 4, 262144, frames[0].link if frames else 1)]
    for frame in frames:
        seconds, micros = divmod(frame.micros, 10**6)
        fraction = micros * 1000 + 999 if nanoseconds else micros
        sizes = len(frame.data), frame.length or len(frame.data)
        parts += [struct.pack(f"{order}4I", seconds, fraction, *sizes), frame.data]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def pcapng(frames, order="<", resolution=6, offset=0):
    """One section, with an interface for each link type."""
    parts, links = [section(order), block(4, bytes(4), order)], []
    per_second = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    for frame in frames:
        if frame.link not in links:
            links.append(frame.link)
            options = struct.pack(f"{order}HHB3xHHq4x", 9, 1, resolution, 14, 8, offset)
            parts.append(block(1, struct.pack(f"{order}H2xI", frame.link, 0) + options, order))
        ticks = -(-(frame.micros - offset * 10**6) * per_second // 10**6)
        sizes = len(frame.data), frame.length or len(frame.data)
        head = struct.pack(f"{order}5I", links.index(frame.link), *divmod(ticks, 1 << 32), *sizes)
        parts.append(block(6, head + frame.data, order))
    return b"".join(parts)


def connection(start, ends, talk=(100, 1000), pace=0.002, closes=True):
    """A TCP connection. `talk` is the payload of each turn, the client's first; 0 skips one."""
    steps = [(SYN, 0, False), (SYN | ACK, 0, True), (ACK, 0, False)]
    steps += [(PSH | ACK, size, turn % 2 == 1) for turn, size in enumerate(talk) if size]
    steps += [(FIN | ACK, 0, False), (FIN | ACK, 0, True), (ACK, 0, False)] * closes
    return [
        (start + at * pace, tcp(flags, size, back=back, ends=ends, sequence=at))
        for at, (flags, size, back) in enumerate(steps)
    ]


def write_pcap(path, packets, framing="ethernet"):
    path.write_bytes(pcap(framed(sorted(packets, key=lambda each: each[0]), framing)))
    return path
