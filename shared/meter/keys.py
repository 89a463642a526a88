"""Finds a flow by its ends, whichever way a packet faces: a seeded hash and linear probing."""

import numpy as np

from ..compiled import Record, RecordArray, step
from ..hashing import fold
from .layout import Table


@step
def hash_ends(ends: Record, seeds: np.ndarray) -> np.uint32:
    """The same for both directions, and unknown to whoever sends the packets."""
    protocol = np.uint64(ends.protocol) << np.uint64(16)
    source = _hash_end(ends.src_high, ends.src_low, protocol | np.uint64(ends.src_port), seeds)
    target = _hash_end(ends.dst_high, ends.dst_low, protocol | np.uint64(ends.dst_port), seeds)
    return np.uint32(source + target)


@step
def _hash_end(high: np.uint64, low: np.uint64, port: np.uint64, seeds: np.ndarray) -> np.uint64:
    return fold(fold(high ^ seeds[0], low ^ seeds[1]) ^ seeds[2], port ^ seeds[3])


# These use `&` for `and` because a packet's direction is too random for branches.
@step
def same_source(one: Record, other: Record) -> bool:
    return (one.src_low == other.src_low) & (one.src_high == other.src_high)


@step
def same_way(one: Record, other: Record) -> bool:
    addresses = (one.dst_low == other.dst_low) & (one.dst_high == other.dst_high)
    ports = (one.src_port == other.src_port) & (one.dst_port == other.dst_port)
    return same_source(one, other) & addresses & ports


@step
def _sent_to_source(one: Record, other: Record) -> bool:
    return (one.dst_low == other.src_low) & (one.dst_high == other.src_high)


@step
def talks_to_itself(ends: Record) -> bool:
    return _sent_to_source(ends, ends)


@step
def _same_key(one: Record, other: Record, sorted_key: bool) -> bool:
    ports = (one.src_port == other.dst_port) & (one.dst_port == other.src_port)
    opposite = _sent_to_source(one, other) & _sent_to_source(other, one) & ports
    if sorted_key:  # sorting equal addresses leaves each direction with a key of its own
        opposite &= not talks_to_itself(one)
    return (same_way(one, other) | opposite) & (one.protocol == other.protocol)


@step
def home(index: RecordArray, hashed: int) -> int:
    return np.int64(hashed) & (len(index) - 1)  # pyright: ignore[reportReturnType]


@step
def find(table: Table, ends: Record, hashed: int) -> int:
    """The position in the index of the entry for these ends, or of the gap where it belongs."""
    index, sorted_key = table.index, table.state[0].sorted_key
    at = home(index, hashed)
    while index[at].slot != 0:
        if index[at].hash == hashed:
            slot = index[at].slot
            origin = table.flows[slot].origin if slot > 0 else table.stubs[-slot]
            if _same_key(origin.ends, ends, sorted_key):
                break
        at = home(index, at + 1)
    return at


@step
def locate(index: RecordArray, hashed: int, slot: int) -> int:
    """The position of an entry that is known to be there."""
    at = home(index, hashed)
    while index[at].slot != slot:
        at = home(index, at + 1)
    return at


@step
def forget(index: RecordArray, hashed: int, slot: int) -> None:
    """Remove an entry, and move up those that had to step over it."""
    gap = locate(index, hashed, slot)
    at = home(index, gap + 1)
    while index[at].slot != 0:
        if home(index, at - home(index, index[at].hash)) >= home(index, at - gap):
            index[gap] = index[at]
            gap = at
        at = home(index, at + 1)
    index[gap].slot = 0
