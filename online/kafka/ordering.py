"""Puts the evidence of all partitions into one order of time, without repeats."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from ...shared.features import MICROS
from ..incidents import Merger
from ..incidents.evidence import Evidence
from .partition import REMEMBERED_RUNS, Stream

_MOST_LEAD = 5 * MICROS
_PATIENCE_S = 2.0
_NOT_YET_A_NEW_RECORDING = 30 * MICROS


@dataclass
class _Run:
    clocks: dict[int, int]  # by partition
    awaited: dict[bool, tuple[int, float]] = field(default_factory=dict)  # what, and since when


class Ordering:
    """A run's partitions all hear every heartbeat, so one whose clock trails is lagging."""

    def __init__(self, partitions: int) -> None:
        self._partitions = partitions
        self._merger = Merger()
        self._runs: dict[str, _Run] = {}
        self._latest: dict[bool, _Run] = {}  # by whether the evidence was our own
        self._released = 0
        self.own: Collection[int] = ()

    def add(self, stream: Stream, evidence: Evidence) -> Evidence | None:
        """Return what the incident stage may take now."""
        number, name = stream
        if not evidence.in_order:
            return evidence
        run = self._runs[name] = self._runs.pop(name, None) or self._begin(name)
        if len(self._runs) > REMEMBERED_RUNS:
            del self._runs[next(iter(self._runs))]
        self._latest[number in self.own] = run
        # A member that takes over a partition repeats what came after the last commit.
        earlier = run.clocks.get(number, 0)
        evidence = evidence.part(slice(evidence.reports["time"].searchsorted(earlier), None))
        clock = run.clocks[number] = max(earlier, evidence.clock)
        floor = min(max(run.clocks.values()), self._released) - _NOT_YET_A_NEW_RECORDING
        self._merger.add(stream, evidence._replace(clock=max(clock, floor)))
        return self.release()

    def _begin(self, name: str) -> _Run:
        for number in range(self._partitions):
            self._merger.expect((number, name))
        return _Run(dict.fromkeys(range(self._partitions), 0))

    def release(self, everything: bool = False) -> Evidence | None:
        evidence = self._merger.release(everything)
        self._released = evidence.clock if evidence else self._released
        return evidence

    def is_ahead(self, own: bool) -> bool:
        """Whether our own partitions, or the other members', should wait for the rest.

        Evidence that comes late is taken as if it had all happened at once, which looks hostile.
        """
        run = self._latest.get(own)
        sides: dict[bool, list[int]] = {True: [], False: []}
        for number, clock in run.clocks.items() if run else ():
            sides[number in self.own].append(clock)
        if not (run and sides[own] and sides[not own]):
            return False
        theirs, now = min(sides[not own]), time.monotonic()
        if min(sides[own]) - theirs <= _MOST_LEAD:
            return False
        if run.awaited.get(own, (None,))[0] != theirs:
            run.awaited[own] = theirs, now
        return now - run.awaited[own][1] < _PATIENCE_S
