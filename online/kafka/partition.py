"""The meters of one partition: one for each run, on that run's own clock.

What they put out depends only on the partition's messages, so a replay gives the same flows.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ...shared.features import MICROS, Metering
from ...shared.meter import Meter, MeteredBatch, PacketAccount
from ..incidents.evidence import Evidence
from ..judge import Judge, Judged, new_ledger
from .messages import Origin, Packets

log = logging.getLogger(__name__)

ABANDONED_AFTER = 900 * MICROS
REMEMBERED_RUNS = 4096
_SILENCE_S = 1.0

Stream = tuple[int, str]  # a partition and a run
Results = Iterator[tuple[Stream, Judged]]


@dataclass
class OpenRun:
    sensor: str
    meter: Meter
    ledger: np.ndarray
    sent: int  # its last message's, by the publisher's wall clock
    age: int  # the same moment, on the partition's own count of time
    # The clock before a message, and its offset, for as far back as a flow can be open.
    marks: deque[tuple[int, int]] = field(default_factory=deque)
    clock: int = 0
    moved_at: float = field(default_factory=time.monotonic)
    is_silent: bool = False


@dataclass(frozen=True)
class Limits:
    flows: int  # of one run in one partition
    runs: int


class Partition:
    def __init__(self, number: int, metering: Metering | None, limits: Limits) -> None:
        self.number, self.metering, self.limits = number, metering, limits
        self.position: int | None = None  # the offset after the last message that was taken
        self.runs: dict[str, OpenRun] = {}
        self.sequences: dict[str, int] = {}  # the next that is expected, of recent runs
        self._finished = PacketAccount()

    def is_new(self, origin: Origin, events: Counter[str]) -> bool:
        """A producer that retries may deliver a message twice."""
        expected = self.sequences.pop(origin.run, origin.sequence)
        self.sequences[origin.run] = max(expected, origin.sequence + 1)
        if len(self.sequences) > REMEMBERED_RUNS:
            del self.sequences[next(iter(self.sequences))]
        events["repeated_message"] += origin.sequence < expected
        events["missing_message"] += max(origin.sequence - expected, 0)
        return origin.sequence >= expected

    def take(
        self, origin: Origin, batch: Packets, offset: int, judge: Judge, events: Counter[str]
    ) -> Results:
        run = self.runs.get(origin.run) or self._begin(origin)
        run.age += max(origin.sent - run.sent, 0)
        run.sent = origin.sent
        yield from self._give_up_others(origin.run, judge, events)
        self._mark(run, offset)
        self._finished += batch.account
        if len(batch.packets) or batch.clock > run.clock:
            run.moved_at, run.is_silent = time.monotonic(), False
        if len(batch.packets):
            yield from self._judged(origin.run, run.meter.add(batch.packets), judge)
        yield from self._judged(origin.run, run.meter.advance(batch.clock), judge)
        run.clock = run.meter.empty_batch().clock
        yield self._tick(origin.run)
        if batch.is_last:
            yield from self._finish(origin.run, judge)

    def _begin(self, origin: Origin) -> OpenRun:
        assert self.metering
        meter = Meter(self.metering, snapshots=True, max_flows=self.limits.flows)
        age = max((run.age for run in self.runs.values()), default=0)
        run = OpenRun(origin.sensor, meter, new_ledger(meter.max_flows), origin.sent, age)
        self.runs[origin.run] = run
        return run

    def _give_up_others(self, name: str, judge: Judge, events: Counter[str]) -> Results:
        """Only other publishers' heartbeats can show that time has passed without a run."""
        while others := self.runs.keys() - {name}:
            oldest = min(others, key=lambda other: (self.runs[other].age, other))
            if len(self.runs) > self.limits.runs:
                event, why = "sensor_evicted", "there are more sensors than --kafka-max-sensors"
            elif self.runs[name].age - self.runs[oldest].age > ABANDONED_AFTER:
                event, why = "sensor_abandoned", "it went away without a word"
            else:
                return
            events[event] += 1
            if events[event].bit_count() == 1:
                log.warning("finishing the flows of sensor %s: %s", self.runs[oldest].sensor, why)
            yield from self._finish(oldest, judge)

    def _mark(self, run: OpenRun, offset: int) -> None:
        marks, timeout = run.marks, run.meter.metering.flow_timeout * MICROS
        if not run.meter.open_flows:
            marks.clear()
        if not marks or run.clock - marks[-1][0] >= MICROS:
            marks.append((run.clock, offset))
        while len(marks) > 1 and marks[1][0] < run.clock - timeout:
            marks.popleft()

    def _finish(self, name: str, judge: Judge) -> Results:
        run = self.runs[name]
        yield from self._judged(name, run.meter.finish(), judge)
        run.is_silent = True
        yield self._tick(name)
        del self.runs[name]
        self._finished += PacketAccount.of_meter(run.meter)

    def snapshot_silent(self, judge: Judge, everything: bool = False) -> Results:
        """Give provisional verdicts where the clock has stopped. No flow is finished by this."""
        for name, run in self.runs.items():
            if not run.is_silent and (everything or time.monotonic() - run.moved_at > _SILENCE_S):
                run.is_silent = True
                yield from self._judged(name, run.meter.snapshot(), judge)
                yield self._tick(name)

    def _judged(self, name: str, batches: Iterable[MeteredBatch], judge: Judge) -> Results:
        for batch in batches:
            yield (self.number, name), judge.metered(batch, self.runs[name].ledger)

    def _tick(self, name: str) -> tuple[Stream, Judged]:
        run = self.runs[name]
        return (self.number, name), Judged(evidence=Evidence.empty(run.clock, run.is_silent))

    def oldest_needed(self) -> int:
        """An offset at or before the first packet of every open flow."""
        assert self.position is not None
        firsts = [run.marks[0][1] for run in self.runs.values() if run.meter.open_flows]
        return min(firsts, default=self.position)

    def account(self) -> PacketAccount:
        meters = [PacketAccount.of_meter(run.meter) for run in list(self.runs.values())]
        return sum(meters, self._finished + PacketAccount())
