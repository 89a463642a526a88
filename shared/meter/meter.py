"""The meter: batches of packets in, batches of flows out."""

import secrets
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..batch import FlowBatch
from ..errors import InputError
from ..features import MICROS, Metering, features_of
from ..features.dialects import DEFAULT_MAX_FLOWS
from ..intrinsics import aligned_zeros
from ..packets.layout import PacketBatch
from .assembly import hash_packets, meter_packets
from .columns import FlowColumns, families_for
from .layout import COUNTS, ENTRY, FLOW, ORIGIN, STATE, SWITCHES, Event, Family, Table
from .lifetime import ROWS_PER_STEP, empty_table, fire_timers, snapshot_changed
from .statistics import blank_flow
from .timers import NEVER, new_timers

MOST_FLOWS = 100_000_000
BATCH_ROWS = 8192
_MOST_SPARE = 8
_BEFORE_ANY_PACKET = -(1 << 60)


@dataclass(frozen=True)
class MeteredBatch(FlowBatch):
    """Flows and snapshots in the order in which they left the table, with their `FLOW` records."""

    rows: np.ndarray = field(kw_only=True)
    clock: int = field(kw_only=True)  # every row due before this time has been put out
    silent: bool = field(default=False, kw_only=True)  # time stands still, so wait for nothing

    def take(self, rows: np.ndarray, names: Sequence[str]) -> FlowBatch:
        assert isinstance(self.columns, FlowColumns)
        labels = None if self.labels is None else self.labels[rows]
        return FlowBatch(len(rows), self.columns.compute(rows, names), labels)


class Meter:
    """A bounded flow table on packet time: its rows never depend on how packets are batched.

    `features` names the columns that are wanted; what none of them needs is not computed. With
    `snapshots`, open flows that have gone quiet or run for a while are put out too; with `brief`
    as well, a final row that repeats its snapshot has only its identity.
    """

    def __init__(
        self,
        metering: Metering,
        features: Iterable[str] | None = None,
        *,
        snapshots: bool = False,
        brief: bool = False,
        max_flows: int = DEFAULT_MAX_FLOWS,
        batch_rows: int = BATCH_ROWS,
    ) -> None:
        if not 1 <= max_flows <= MOST_FLOWS:
            raise InputError(f"the flow table holds 1 to {MOST_FLOWS:,} flows, not {max_flows:,}")
        self.metering = metering
        offered = [feature.name for feature in features_of(metering.dialect)]
        families = families_for(offered if features is None else features)
        self._names = [name for name in offered if families_for([name]) in families]
        self._table = _new_table(max_flows, batch_rows)
        self._state = self._table.state[0]
        self._configure(families, snapshots, max_flows)
        self._state["is_brief"] = brief and snapshots
        self._spare: list[np.ndarray] = []
        self._held: PacketBatch | None = None

    def _configure(self, families: Family, snapshots: bool, max_flows: int) -> None:
        state, dialect = self._state, self.metering.switches
        state["clock"] = state["now"] = _BEFORE_ANY_PACKET
        state["next_due"] = NEVER
        state["seeds"] = [secrets.randbits(64) for _ in state["seeds"]]
        state["flow_timeout"] = round(self.metering.flow_timeout * MICROS)
        state["idle_gap"] = round(self.metering.idle_gap * MICROS)
        state["families"], state["takes_snapshots"], state["limit"] = families, snapshots, max_flows
        for switch in SWITCHES:
            state[switch] = getattr(dialect, switch)

    def add(self, packets: PacketBatch, is_last: bool = False) -> Iterator[MeteredBatch]:
        """Meter packets, and yield the batches that fill up. `drain` gives the rest."""
        if self._held is not None:
            packets = np.concatenate([self._held, packets], dtype=packets.dtype)
        hashes = np.empty(len(packets), np.uint32)
        hash_packets(packets, self._state["seeds"], hashes)
        while True:
            taken = meter_packets(self._table, packets, hashes, is_last)
            packets, hashes = packets[taken:], hashes[taken:]
            if self._state["rows"] + ROWS_PER_STEP <= len(self._table.rows):
                break
            yield from self.drain()
        self._held = packets if len(packets) else None

    def drain(self) -> Iterator[MeteredBatch]:
        """Yield the rows that are waiting for their batch to fill."""
        if self._state["rows"]:
            rows = self._table.rows[: self._state["rows"]]
            self._table = self._table._replace(rows=self._fresh_rows())
            self._state["rows"] = 0
            yield self._batch(rows)

    def _fresh_rows(self) -> np.ndarray:
        """Reuse the memory of a batch that has been dropped: new pages cost more than metering."""
        memory = self._spare.pop() if self._spare else np.empty(self._table.rows.nbytes, np.uint8)
        rows = np.frombuffer(memory.data, FLOW)
        weakref.finalize(rows, _keep_spare, self._spare, memory)
        return rows

    def empty_batch(self) -> MeteredBatch:
        return self._batch(self._table.rows[:0])

    def computes(self, features: Iterable[str]) -> bool:
        return set(features) <= set(self._names)

    def _batch(self, rows: np.ndarray) -> MeteredBatch:
        columns = FlowColumns(rows, self._table.state, self._names)
        return MeteredBatch(
            len(rows),
            columns,
            None,
            self.metering.dialect,
            rows=rows,
            clock=int(self._state["now"]),
        )

    def advance(self, time: int) -> Iterator[MeteredBatch]:
        """Move the clock without a packet. Only for a source that knows that none was missed."""
        yield from self._release_held()
        self._state["clock"] = max(self._state["clock"], time)
        yield from self._until_done(fire_timers)
        self._state["now"] = self._state["clock"]

    def snapshot(self) -> Iterator[MeteredBatch]:
        """Put out every flow that has changed, for when the source falls silent."""
        yield from self._until_done(snapshot_changed)

    def finish(self) -> Iterator[MeteredBatch]:
        """Finish every open flow at the end of input."""
        yield from self._release_held()
        yield from self._until_done(lambda table: empty_table(table, Event.SHUTDOWN))

    def run(self, batches: Iterable[PacketBatch]) -> Iterator[MeteredBatch]:
        for packets in batches:
            yield from self.add(packets)
        yield from self.finish()

    def _release_held(self) -> Iterator[MeteredBatch]:
        if self._held is not None:
            yield from self.add(self._held[:0], is_last=True)

    def _until_done(self, work: Callable[[Table], bool]) -> Iterator[MeteredBatch]:
        while not work(self._table):
            yield from self.drain()
        yield from self.drain()

    @property
    def max_flows(self) -> int:
        return int(self._state["limit"])

    @property
    def open_flows(self) -> int:
        return int(self._state["flows"])

    @property
    def finished(self) -> dict[str, int]:
        """Rows so far, by why their flows ended."""
        events = self._state["events"]
        return {each.name.lower(): int(events[each]) for each in Event if each != Event.SNAPSHOT}

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(self._state[name]) for name in COUNTS}


def _keep_spare(spare: list[np.ndarray], memory: np.ndarray) -> None:
    if len(spare) < _MOST_SPARE:
        spare.append(memory)


def _new_table(limit: int, batch_rows: int) -> Table:
    """The system commits zeroed memory only as it is touched, so a small job stays small."""
    flows = aligned_zeros(limit + 1, FLOW)
    flows[0] = blank_flow()
    return Table(
        state=np.zeros(1, STATE),
        index=np.zeros(1 << (2 * limit).bit_length(), ENTRY),
        flows=flows,
        free_flows=np.arange(1, limit + 1, dtype=np.int32),
        timeouts=new_timers(limit),
        reviews=new_timers(limit),
        stubs=aligned_zeros(limit + 1, ORIGIN),
        free_stubs=np.arange(1, limit + 1, dtype=np.int32),
        stub_timeouts=new_timers(limit),
        rows=np.empty(max(batch_rows, ROWS_PER_STEP), FLOW),
    )
