"""A long, busy capture made of many small real ones.

A new copy of every capture starts each few seconds, with addresses of its own. So each such period
holds every real packet once, in the same order, and only times and addresses differ between them.
"""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scapy.error import Scapy_Exception
from scapy.utils import RawPcapReader

from flowsieve.demo.traffic import Traffic, Written
from flowsieve.demo.traffic.containers import blank_records, file_header, place
from flowsieve.demo.traffic.dialogue import MICROSECONDS
from flowsieve.shared.errors import InputError
from flowsieve.shared.files import replacing

SNAP_LENGTH = 128
PACKETS_PER_CAPTURE = 2000  # so that no one capture dominates
PACKETS_PER_SECOND = 11_000  # as in the synthetic workloads

_ETHERNET, _ETHERTYPE_AT, _RECORD_HEADER_SIZE = 1, 12, 16
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8")
_ADDRESSES_AT = {b"\x08\x00": (12, 16), b"\x86\xdd": (8, 24)}  # within IPv4 and IPv6 headers


class _Packet(NamedTuple):
    time: int
    capture: int
    length: int
    addresses_at: tuple[int, int]
    frame: bytes


def stitch(path: Path, folder: Path, packets: int) -> Written:
    """Write about `packets` packets, taken from the IP-over-Ethernet captures under `folder`."""
    files = sorted(file for file in folder.rglob("*") if file.suffix in (".pcap", ".pcapng"))
    real = [packet for number, file in enumerate(files) for packet in _read(file, number)]
    if not real:
        raise InputError(f"{folder}: no captures of IP over Ethernet")
    period = -(-len(real) // PACKETS_PER_SECOND)  # whole seconds
    rng = np.random.default_rng(0)
    captures = np.array([packet.capture for packet in real])
    delays = rng.integers(0, period * MICROSECONDS, len(files))[captures]
    ages, phases = np.divmod([packet.time for packet in real] + delays, period * MICROSECONDS)
    order = np.argsort(phases, kind="stable")
    real, phases = [real[position] for position in order], phases[order]
    first_copies = (rng.integers(0, 0xFFFF, len(files))[captures] - ages)[order]

    records, frames = _one_period(real, phases)
    addresses_at = (frames[:, None] + [packet.addresses_at for packet in real]).ravel()
    addresses = records[addresses_at[:, None] + np.arange(4)].view(">u2").astype("i8")
    periods = -(-packets // len(real))
    with replacing(path) as stream:
        stream.write(file_header(pcapng=False, snap_length=SNAP_LENGTH))
        for number in range(periods):
            seconds = Traffic.epoch + number * period + phases // MICROSECONDS
            place(records, frames - _RECORD_HEADER_SIZE, seconds.astype("<u4"))
            place(records, addresses_at, _moved(addresses, np.repeat(first_copies + number, 2)))
            stream.write(records.data)
    return Written(packets=periods * len(real), seconds=periods * period)


def _moved(addresses: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Add to one 16-bit word what is taken from the next, which keeps every checksum right."""
    return ((addresses + copies[:, None] * [1, -1]) % 0xFFFF).astype(">u2")


def _one_period(real: list[_Packet], phases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = np.array([len(packet.frame) for packet in real])
    lengths = np.array([packet.length for packet in real]).clip(min=kept)
    records, frames = blank_records(False, phases, kept, lengths)
    for start, packet in zip(frames, real, strict=True):
        records[start : start + len(packet.frame)] = np.frombuffer(packet.frame, "u1")
    return records, frames


def _read(file: Path, number: int) -> Iterator[_Packet]:
    """A capture's IP-over-Ethernet packets, timed from the first of them."""
    try:
        reader: Any = RawPcapReader(str(file))
    except Scapy_Exception as error:
        logging.getLogger(__name__).warning("%s: left out: %s", file, error)
        return
    start = None
    with reader:
        for frame, about in islice(reader, PACKETS_PER_CAPTURE):
            link_type, time = _link_type_and_time(reader, about)
            addresses_at = _find_addresses(frame[:SNAP_LENGTH])
            if link_type == _ETHERNET and addresses_at:
                start = time if start is None else start
                yield _Packet(
                    time - start, number, about.wirelen, addresses_at, frame[:SNAP_LENGTH]
                )


def _link_type_and_time(reader: Any, about: Any) -> tuple[int, int]:
    if hasattr(about, "tsresol"):  # pcapng
        ticks = (about.tshigh or 0) << 32 | (about.tslow or 0)
        return about.linktype, ticks * MICROSECONDS // about.tsresol
    return reader.linktype, about.sec * MICROSECONDS + about.usec // (1000 if reader.nano else 1)


def _find_addresses(frame: bytes) -> tuple[int, int] | None:
    at = _ETHERTYPE_AT
    while frame[at : at + 2] in _VLAN_TYPES:
        at += 4
    if frame[at : at + 2] not in _ADDRESSES_AT:
        return None
    source, destination = (at + 2 + offset for offset in _ADDRESSES_AT[frame[at : at + 2]])
    return (source, destination) if destination + 4 <= len(frame) else None
