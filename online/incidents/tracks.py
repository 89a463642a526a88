"""Bounded tables of evidence. A full bucket forgets its weakest entry.

Look-ups take constant time whatever the traffic, so the hash needs no secret seed, and a replay
always raises the same incidents.
"""

import numpy as np

from ...shared.compiled import RecordArray, kernel, step
from ...shared.features.dialects import MICROS
from ...shared.hashing import digest
from .state import WAYS, Book

NOWHERE = -1
FORGOTTEN_AFTER_S = 1800
_AGEING_PER_S = 0.02
_NEW_RECORDING_S = -60


@step
def key_of(first: int, second: int, third: int) -> np.uint64:
    return digest(digest(first, second), third) | np.uint64(1 << 63)  # never 0, which is empty


@step
def _bucket(keys: np.ndarray, key: np.uint64) -> int:
    return np.int64(key) & (len(keys) - WAYS)  # pyright: ignore[reportReturnType]


@step
def look_up(keys: np.ndarray, key: np.uint64) -> int:
    bucket, found = _bucket(keys, key), NOWHERE
    for at in range(bucket, bucket + WAYS):
        found = at if keys[np.uint64(at)] == key else found
    return found


@kernel
def make_place(keys: np.ndarray, entries: RecordArray, key: np.uint64, now: int) -> int:
    """The caller clears the entry."""
    bucket = _bucket(keys, key)
    weakest, least = bucket, np.inf
    for at in range(bucket, bucket + WAYS):
        if keys[at] == 0:
            weakest = at
            break
        worth = entries[at].level - _AGEING_PER_S * abs(now - entries[at].time) / MICROS
        if worth < least:
            weakest, least = at, worth
    keys[weakest] = key
    return weakest


@step
def seconds_since(then: int, now: int) -> float:
    """Workers' reports may cross by a little. A long step back starts everything afresh."""
    seconds = (now - then) / MICROS
    return FORGOTTEN_AFTER_S if seconds < _NEW_RECORDING_S else max(seconds, 0.0)


@step
def accumulate(level: float, leaked: float, weight: float, threshold: float) -> float:
    """One step of a cumulative-sum test. The cap lets a test fall soon after an attack ends."""
    return min(max(max(level - leaked, 0.0) + weight, 0.0), 2 * threshold)


@kernel
def weigh(book: Book, key: np.uint64, weight: float, leak: float, now: int) -> tuple[bool, int]:
    """Add evidence. Return whether it now passes the threshold, and since when it has grown."""
    at = look_up(book.track_keys, key)
    if at == NOWHERE:
        if weight <= 0:
            return False, now
        at = make_place(book.track_keys, book.tracks, key, now)
        book.tracks[at].level, book.tracks[at].time = 0, now
    track, threshold = book.tracks[at], book.state[0].threshold
    leaked = leak * seconds_since(track.time, now)
    if track.level <= leaked:
        track.since = now
    track.level, track.time = accumulate(track.level, leaked, weight, threshold), now
    return weight > 0 and track.level >= threshold, track.since
