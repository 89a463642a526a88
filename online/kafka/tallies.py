"""The counters of a whole group, which its members report to the one with the incident stage."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ...shared.confusion import Confusion
from ..totals import Totals

_ALIVE_S = 10
_MOST_MEMBERS = 1024


class _Report(NamedTuple):
    counts: Counter[str]
    came: float
    is_last: bool


def tally(totals: Totals, packets: int) -> Counter[str]:
    counts = Counter(packets=packets, flows=totals.flows, flagged=totals.flagged)
    for prefix, confusion in (("", totals.confusion), ("recent_", totals.recent_confusion())):
        counts.update({prefix + cell: count for cell, count in vars(confusion).items()})
    return counts


def confusion_of(counts: Mapping[str, int], prefix: str = "") -> Confusion:
    return Confusion(**{cell: counts[prefix + cell] for cell in vars(Confusion())})


class Tallies:
    """Members that have left stay in the totals, so that no counter falls."""

    def __init__(self, window_seconds: float) -> None:
        self._window_seconds = window_seconds
        self._reports: dict[str, _Report] = {}
        self._forgotten = Counter[str]()

    def add(self, member: str, counts: Counter[str], is_last: bool) -> None:
        self._reports.pop(member, None)
        self._reports[member] = _Report(counts, time.monotonic(), is_last)
        if len(self._reports) > _MOST_MEMBERS:
            self._forgotten += _lasting(self._reports.pop(next(iter(self._reports))).counts)

    def total(self, own: Counter[str]) -> Counter[str]:
        total, now = own + self._forgotten + Counter(members=1), time.monotonic()
        for counts, came, is_last in list(self._reports.values()):
            total += counts if now - came < self._window_seconds else _lasting(counts)
            total["members"] += not is_last and now - came < _ALIVE_S
        return total


def _lasting(counts: Counter[str]) -> Counter[str]:
    return Counter({name: n for name, n in counts.items() if not name.startswith("recent_")})
