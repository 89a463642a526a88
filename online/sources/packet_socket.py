"""Opens Linux packet sockets with a ring, a kernel filter and fan-out (see packet(7))."""

import ctypes
import mmap
import socket
import struct
import sys
from typing import NamedTuple

from ...shared.errors import InputError
from ...shared.packets.links import IPV4, IPV6, Link
from .ring import HARDWARE_ETHERNET, HARDWARE_LOOPBACK

BLOCK_BYTES = 1 << 20
BLOCK_TIMEOUT_MS = 100
ANY = "any"
SNAP_LENGTH = 512  # ample for headers, even inside tunnels; payloads are never read

_SOL_PACKET, _ATTACH_FILTER, _TIMESTAMP, _ALL_PROTOCOLS = 263, 26, 29, 3
_ADD_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION, _FANOUT, _FANOUT_DATA = 1, 5, 6, 10, 18, 22
_TPACKET_V3, _PROMISCUOUS = 2, 1
_FANOUT_BY_PROGRAM, _FANOUT_NEW_GROUP = 6, 0x2000
_NOMINAL_FRAME = 2048

_INSTRUCTION = struct.Struct("HBBI")
_LOAD, _TO_X, _IF_EQUAL, _JUMP, _XOR_X, _MULTIPLY, _SHIFT_RIGHT = 0x20, 7, 0x15, 5, 0xAC, 0x24, 0x74
_RETURN, _RETURN_A = 0x06, 0x16
_ETHER_TYPE, _NETWORK = 0xFFFFF000, 0xFFF00000  # the kernel's special offsets


def _program(*instructions: tuple[int, int, int, int]) -> bytes:
    return b"".join(_INSTRUCTION.pack(*each) for each in instructions)


# The kernel's own hash uses ports, which would part fragments from their flows and the two
# directions of a tunnel from each other. This one uses the pair of addresses.
_BY_ADDRESS_PAIR = _program(
    (_LOAD, 0, 0, _ETHER_TYPE),
    (_IF_EQUAL, 0, 4, IPV4),
    (_LOAD, 0, 0, _NETWORK + 12),
    (_TO_X, 0, 0, 0),
    (_LOAD, 0, 0, _NETWORK + 16),
    (_JUMP, 0, 0, 4),
    (_IF_EQUAL, 0, 7, IPV6),
    (_LOAD, 0, 0, _NETWORK + 20),
    (_TO_X, 0, 0, 0),
    (_LOAD, 0, 0, _NETWORK + 36),
    (_XOR_X, 0, 0, 0),
    (_MULTIPLY, 0, 0, 0x9E3779B1),
    (_SHIFT_RIGHT, 0, 0, 16),
    (_RETURN_A, 0, 0, 0),
    (_RETURN, 0, 0, 0),
)


class Tap(NamedTuple):
    socket: socket.socket
    ring: mmap.mmap

    def drops(self) -> int:
        """Packets lost to a full ring since the last call."""
        return struct.unpack("III", self.socket.getsockopt(_SOL_PACKET, _STATISTICS, 12))[1]


def link_of(interface: str) -> Link:
    """Check that capture can work. Other links than Ethernet are read from the IP header on."""
    if sys.platform != "linux":
        raise InputError(
            "-i needs Linux; elsewhere, `tcpdump -U -i IFACE -w - | flowsieve watch -`"
        )
    names = [name for _, name in socket.if_nameindex()]
    if interface not in (*names, ANY):
        raise InputError(f"{interface}: no such interface; there are {', '.join([*names, ANY])}")
    with _new_socket(socket.SOCK_RAW) as probe:
        if interface == ANY:
            return Link.RAW_IP
        probe.bind((interface, 0))
        is_ethernet = probe.getsockname()[3] in (HARDWARE_ETHERNET, HARDWARE_LOOPBACK)
    return Link.ETHERNET if is_ethernet else Link.RAW_IP


def filter_program(expression: str | None, link: Link) -> bytes:
    if not expression:
        return _program((_RETURN, 0, 0, SNAP_LENGTH))
    from ...shared.packets.bpf import compile_filter

    program = compile_filter(expression, link, SNAP_LENGTH)
    return ctypes.string_at(program.instructions, program.length * _INSTRUCTION.size)


def open_taps(interface: str, link: Link, program: bytes, count: int, blocks: int) -> list[Tap]:
    """Sockets that share an interface's packets, each flow going to one of them."""
    taps, group = [], None
    for _ in range(count):
        tap = _open_tap(interface, link, blocks)
        taps.append(tap)
        if count > 1:
            mode = _FANOUT_BY_PROGRAM | (_FANOUT_NEW_GROUP if group is None else 0)
            tap.socket.setsockopt(_SOL_PACKET, _FANOUT, struct.pack("I", mode << 16 | (group or 0)))
            group = tap.socket.getsockopt(_SOL_PACKET, _FANOUT) & 0xFFFF
    if count > 1:
        _attach(taps[0].socket, _SOL_PACKET, _FANOUT_DATA, _BY_ADDRESS_PAIR)
    for tap in taps:
        _attach(tap.socket, socket.SOL_SOCKET, _ATTACH_FILTER, program)
    return taps


def _open_tap(interface: str, link: Link, blocks: int) -> Tap:
    kind = socket.SOCK_RAW if link == Link.ETHERNET else socket.SOCK_DGRAM
    tap = _new_socket(kind, _ALL_PROTOCOLS if interface == ANY else 0)
    # Take nothing until every socket has joined, or each would see the first packets.
    _attach(tap, socket.SOL_SOCKET, _ATTACH_FILTER, _program((_RETURN, 0, 0, 0)))
    # Stamp each packet once, on arrival, and not each time that a socket copies it.
    tap.setsockopt(socket.SOL_SOCKET, _TIMESTAMP, 1)
    tap.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
    frames = BLOCK_BYTES * blocks // _NOMINAL_FRAME
    request = struct.pack("7I", BLOCK_BYTES, blocks, _NOMINAL_FRAME, frames, BLOCK_TIMEOUT_MS, 0, 0)
    tap.setsockopt(_SOL_PACKET, _RX_RING, request)
    ring = mmap.mmap(tap.fileno(), BLOCK_BYTES * blocks)
    if interface != ANY:
        tap.bind((interface, _ALL_PROTOCOLS))
        membership = struct.pack("iHH8x", socket.if_nametoindex(interface), _PROMISCUOUS, 0)
        tap.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)
    return Tap(tap, ring)


def _new_socket(kind: int, protocol: int = 0) -> socket.socket:
    try:
        return socket.socket(socket.AF_PACKET, kind, socket.htons(protocol))
    except PermissionError:
        raise InputError(
            "live capture needs the capability CAP_NET_RAW: run as root, set "
            "AmbientCapabilities=CAP_NET_RAW in a systemd unit, give a container "
            "--cap-add NET_RAW, or pipe from `sudo tcpdump -U -w -`"
        ) from None


def _attach(tap: socket.socket, level: int, option: int, program: bytes) -> None:
    instructions = ctypes.create_string_buffer(program)
    length = len(program) // _INSTRUCTION.size
    tap.setsockopt(level, option, struct.pack("HP", length, ctypes.addressof(instructions)))
