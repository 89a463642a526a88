"""The publisher's clock. A partition sees only some packets, so it cannot judge their times."""

from collections.abc import Iterator

import numpy as np

from ...shared.compiled import RecordArray, kernel
from ...shared.hashing import digest
from ...shared.packets.layout import PACKET, PacketBatch
from .messages import LATEST_TIME

_BEFORE_ANY_PACKET = -(1 << 60)


class Recordings:
    """Treats jumps in time as a meter would that saw every packet."""

    def __init__(self, flow_timeout: int) -> None:
        self._flow_timeout = flow_timeout
        self._held = np.zeros(0, PACKET)
        self.clock = _BEFORE_ANY_PACKET
        self.wrong_times = 0

    def add(self, packets: PacketBatch, is_last: bool = False) -> Iterator[PacketBatch | None]:
        """Yield packets with lone wrong times put right, and None where a recording ends."""
        if len(self._held):
            packets = np.concatenate([self._held, packets], dtype=PACKET)
        times = packets["time"].clip(0, LATEST_TIME)
        at = 0
        while at < len(times):
            jump = at + _first_jump(times[at:], self.clock, self._flow_timeout)
            if jump > at:
                packets["time"][at:jump] = times[at:jump]
                self.clock = max(self.clock, int(times[at:jump].max()))
                yield packets[at:jump]
            at, has_next = jump, jump + 1 < len(times)
            if at == len(times) or not (has_next or is_last):
                break
            if has_next and abs(times[at + 1] - self.clock) <= self._flow_timeout:
                times[at] = self.clock
                self.wrong_times += 1
            else:
                if times[at] < self.clock:
                    yield None
                self.clock = int(times[at])
        self._held = packets[at:]

    def release(self) -> Iterator[PacketBatch | None]:
        """Take the time of a packet that waits for the next one at its word."""
        return self.add(self._held[:0], is_last=True)


@kernel
def _first_jump(times: np.ndarray, clock: int, flow_timeout: int) -> int:
    for at in range(len(times)):
        if abs(times[at] - clock) > flow_timeout:
            return at
        clock = max(clock, times[at])
    return len(times)


def split_by_hosts(packets: PacketBatch, parts: int) -> list[PacketBatch]:
    """All that passes between two addresses, either way, lands in one part, in its order."""
    chosen, places = np.empty(len(packets), np.int32), np.zeros(parts + 1, np.int64)
    grouped = np.empty_like(packets)
    _group(packets, chosen, places, grouped)
    return np.split(grouped, places[: parts - 1])


@kernel
def _group(
    packets: RecordArray, chosen: np.ndarray, places: np.ndarray, grouped: RecordArray
) -> None:
    """A counting sort, which leaves in `places` where each part ends."""
    parts = len(places) - 1
    for at in range(len(packets)):
        ends = packets[at].ends
        pair = digest(ends.src_high, ends.src_low) + digest(ends.dst_high, ends.dst_low)
        chosen[at] = np.int64(pair >> np.uint64(32)) * parts >> 32
        places[chosen[at] + 1] += 1
    for part in range(parts):
        places[part + 1] += places[part]
    for at in range(len(packets)):
        grouped[places[chosen[at]]] = packets[at]
        places[chosen[at]] += 1
