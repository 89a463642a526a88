"""Interleaving all conversations in time order, a stretch at a time."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from .attacks import Attack
from .dialogue import MICROSECONDS, PACKET
from .ordinary import ordinary_packets

_CONVERSATIONS_AT_ONCE = 4096

_Block = tuple[float, np.ndarray]  # a time, and all packets of some conversations that start later


@dataclass(frozen=True)
class Traffic:
    """What a capture holds. Attacks leave the ordinary traffic of a seed as it is."""

    seed: int = 0
    seconds: float = 600.0  # the capture stops here, whatever is still going on
    rate: float = 20.0  # ordinary conversations that start each second, of about 25 packets each
    hosts: int = 200  # desks on the local network
    attacks: tuple[Attack, ...] = ()
    epoch: int = 1_767_603_600  # when the capture starts: 2026-01-05 09:00 UTC

    def packets(self) -> Iterator[np.ndarray]:
        """Arrays of `PACKET` in time order. Only open conversations are kept in memory."""
        streams = [self._ordinary(), *(self._attack(n) for n in range(len(self.attacks)))]
        blocks = heapq.merge(*streams, key=lambda block: block[0])
        waiting: list[np.ndarray] = []
        for begins, block in chain(blocks, [(self.seconds, np.empty(0, PACKET))]):
            now = int(min(begins, self.seconds) * MICROSECONDS)
            parts = [np.split(held, [np.searchsorted(held["time"], now)]) for held in waiting]
            if any(len(due) for due, _ in parts):
                yield _by_time(np.concatenate([due for due, _ in parts]))
            if begins >= self.seconds:
                return
            waiting = [later.copy() for _, later in parts if len(later)] + [_by_time(block)]

    def _ordinary(self) -> Iterator[_Block]:
        if self.rate <= 0:
            return
        rng = np.random.default_rng([self.seed, 0])
        stretch = _CONVERSATIONS_AT_ONCE / self.rate
        for begins in count(0.0, stretch):
            starts = begins + np.sort(rng.uniform(0, stretch, _CONVERSATIONS_AT_ONCE))
            yield begins, ordinary_packets(rng, starts, self.hosts)

    def _attack(self, number: int) -> Iterator[_Block]:
        attack, rng = self.attacks[number], np.random.default_rng([self.seed, 1 + number])
        at_once = 4 * _CONVERSATIONS_AT_ONCE  # attempts are short
        for first in range(0, attack.size, at_once):
            attempts = np.arange(first, min(first + at_once, attack.size))
            yield attack.time_of(first), attack.script(rng, attempts).packets()


def _by_time(packets: np.ndarray) -> np.ndarray:
    return packets.take(np.argsort(packets["time"], kind="stable"))
