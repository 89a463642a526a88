"""Finds the frames in a buffer of pcap records or pcapng blocks.

Each kernel fills `frames` and returns how many it found, where it stopped, and why. Headers are
rare, so they are left to `capture`.
"""

from enum import IntEnum

import numpy as np

from ..compiled import Record, RecordArray, kernel, step
from ..features.dialects import MICROS
from .wire import ordered16, ordered32

LONGEST_FRAME = 1 << 20  # twice the largest that offloading makes
LONGEST_BLOCK = 16 << 20
LATEST_SECOND = 253_402_300_799  # the end of the year 9999

INTERFACE = np.dtype(
    [("ticks_per_second", "u8"), ("offset_seconds", "i8"), ("snap_length", "i8"), ("link", "i8")]
)

SECTION_BLOCK, INTERFACE_BLOCK = 0x0A0D0D0A, 1
_OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _PACKET_BLOCK = 2, 3, 6
_EMPTY_BLOCK = 12  # the type and the length, and the length again at the end
_BLOCK_LENGTH, _BLOCK_BODY = 4, 8
_TIME_HIGH, _TIME_LOW, _CAPTURED, _LENGTH, _PACKET_DATA, _SIMPLE_DATA = 12, 16, 20, 24, 28, 12
_TRAILER = 4

_RECORD_FRACTION, _RECORD_CAPTURED, _RECORD_LENGTH = 4, 8, 12
_PCAP_MAGIC_HIGH = 0xA1B2
_PCAP_VERSION_WORDS = (0x00040002, 0x00020004, 0x04000200, 0x02000400)


class Stop(IntEnum):
    FRAMES_FULL = 0
    NEEDS_BYTES = 1
    HEADER = 2
    BAD_PACKET_LENGTH = 3
    BAD_BLOCK_LENGTH = 4
    UNKNOWN_INTERFACE = 5
    ZEROS = 6


Found = tuple[int, int, Stop]


@kernel
def find_pcap_frames(
    data: np.ndarray,
    at: int,
    frames: RecordArray,
    big_endian: bool,
    nanoseconds: bool,
    record_header: int,
    link: int,
) -> Found:
    for count in range(len(frames)):
        if at + record_header > len(data):
            return count, at, Stop.NEEDS_BYTES
        seconds = ordered32(data, at, big_endian)
        fraction = ordered32(data, at + _RECORD_FRACTION, big_endian)
        captured = ordered32(data, at + _RECORD_CAPTURED, big_endian)
        length = ordered32(data, at + _RECORD_LENGTH, big_endian)
        if captured > LONGEST_FRAME:
            return count, at, Stop.BAD_PACKET_LENGTH
        if length == 0 and captured == 0:
            if seconds >= LONGEST_FRAME and fraction in _PCAP_VERSION_WORDS:
                return count, at, Stop.HEADER  # of a further file, joined on with `cat`
            if seconds == 0:
                return count, at, Stop.ZEROS
        if at + record_header + captured > len(data):
            return count, at, Stop.NEEDS_BYTES
        frame = frames[count]
        frame.time = seconds * MICROS + (fraction // 1000 if nanoseconds else fraction)
        frame.offset = at + record_header
        frame.captured, frame.length, frame.link = captured, length, link
        at += record_header + captured
    return len(frames), at, Stop.FRAMES_FULL


@kernel
def find_pcapng_frames(
    data: np.ndarray,
    at: int,
    frames: RecordArray,
    big_endian: bool,
    interfaces: RecordArray,
    last_time: int,
) -> Found:
    count = 0
    while count < len(frames):
        if at + _EMPTY_BLOCK > len(data):
            return count, at, Stop.NEEDS_BYTES
        kind = ordered32(data, at, big_endian)
        size = ordered32(data, at + _BLOCK_LENGTH, big_endian)
        if kind == SECTION_BLOCK or (
            kind >> 16 == _PCAP_MAGIC_HIGH and size in _PCAP_VERSION_WORDS
        ):
            return count, at, Stop.HEADER
        if size < _EMPTY_BLOCK or size > LONGEST_BLOCK or size % 4:
            return count, at, Stop.BAD_BLOCK_LENGTH
        if at + size > len(data):
            return count, at, Stop.NEEDS_BYTES
        if ordered32(data, at + size - _TRAILER, big_endian) != size:
            return count, at, Stop.BAD_BLOCK_LENGTH
        if kind == INTERFACE_BLOCK:
            return count, at, Stop.HEADER
        if kind in (_PACKET_BLOCK, _OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK):
            frame = frames[count]
            frame.offset, frame.time = at, last_time
            problem = _read_packet_block(data[at : at + size], kind, big_endian, interfaces, frame)
            if problem != Stop.FRAMES_FULL:
                return count, at, problem
            last_time = frame.time
            count += 1
        at += size
    return count, at, Stop.FRAMES_FULL


@step
def _read_packet_block(
    block: np.ndarray, kind: int, big_endian: bool, interfaces: RecordArray, frame: Record
) -> Stop:
    """Fill in `frame`. A simple block has no time, and keeps that of the packet before."""
    start = _SIMPLE_DATA if kind == _SIMPLE_PACKET_BLOCK else _PACKET_DATA
    room = len(block) - start - _TRAILER
    if room < 0:
        return Stop.BAD_BLOCK_LENGTH
    number = _interface_number(block, kind, big_endian)
    if number >= len(interfaces):
        return Stop.UNKNOWN_INTERFACE
    interface = interfaces[number]
    if kind == _SIMPLE_PACKET_BLOCK:
        length = ordered32(block, _BLOCK_BODY, big_endian)
        captured = min(length, interface.snap_length)
    else:
        length = ordered32(block, _LENGTH, big_endian)
        captured = ordered32(block, _CAPTURED, big_endian)
        high = ordered32(block, _TIME_HIGH, big_endian)
        ticks = np.uint64(high << 32 | ordered32(block, _TIME_LOW, big_endian))
        frame.time = _microseconds(ticks, interface)
    if captured > min(room, LONGEST_FRAME):
        return Stop.BAD_PACKET_LENGTH
    frame.offset += start
    frame.captured, frame.length, frame.link = captured, length, interface.link
    return Stop.FRAMES_FULL


@step
def _interface_number(block: np.ndarray, kind: int, big_endian: bool) -> int:
    if kind == _PACKET_BLOCK:
        return ordered32(block, _BLOCK_BODY, big_endian)
    return ordered16(block, _BLOCK_BODY, big_endian) if kind == _OLD_PACKET_BLOCK else 0


@step
def _microseconds(ticks: np.uint64, interface: Record) -> int:
    """Round down to microseconds, within the years that a date can be written for."""
    per_second, micros = interface.ticks_per_second, np.uint64(MICROS)
    if per_second == micros and interface.offset_seconds == 0:  # the usual case needs no division
        return np.int64(min(ticks, np.uint64(LATEST_SECOND * MICROS)))  # pyright: ignore[reportReturnType]
    seconds = np.int64(min(ticks // per_second, np.uint64(LATEST_SECOND)))
    seconds = min(max(seconds + interface.offset_seconds, 0), LATEST_SECOND)
    fraction = ticks % per_second
    if per_second != micros:
        if per_second % micros == 0:
            fraction //= per_second // micros
        else:  # a power of two, or coarser than microseconds
            fraction = np.uint64(fraction / per_second * MICROS)
    return seconds * MICROS + np.int64(fraction)
