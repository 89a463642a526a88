"""How flows leave the table: time-outs, snapshots and eviction, all on packet time."""

from ..compiled import Record, RecordArray, kernel, routine, step
from ..features.dialects import MICROS
from ..intrinsics import CACHE_LINE, prefetch
from ..packets.layout import ACK, TCP
from .keys import forget, home, locate, talks_to_itself
from .layout import BACKWARD, FLOW, FORWARD, Event, Table
from .timers import first_due, first_slot, start_timer, stop_timer

# The datasets' meters notice a time-out only at the key's next packet, however late, and the new
# flow inherits from the old. A stub keeps that inheritance; 98% of restarts come within the hour.
STUB_LIFE = 3600 * MICROS

REVIEW_EVERY = MICROS
QUIET_AFTER = MICROS // 2
FIRST_BUSY_SNAPSHOT = 2 * MICROS  # later ones come as the flow's age doubles

ROWS_PER_STEP = 2  # the most that one packet or timer can put out
_FLOW_BYTES, _BRIEF_BYTES = FLOW.itemsize, 2 * CACHE_LINE
_SHORTEST_CONNECTION = 4


@step
def has_room(table: Table) -> bool:
    return table.state[0].rows + ROWS_PER_STEP <= len(table.rows)


@step
def set_timer(table: Table, timers: RecordArray, slot: int, due: int) -> None:
    state = table.state[0]
    start_timer(timers, slot, due)
    state.next_due = min(state.next_due, due)


@step
def note_change(table: Table, flow: Record) -> None:
    state = table.state[0]
    if state.takes_snapshots and not flow.changed:
        flow.changed = True
        flow.judged_at = state.clock + max(FIRST_BUSY_SNAPSHOT, state.clock - flow.origin.start)
        set_timer(table, table.reviews, flow.slot, state.clock + REVIEW_EVERY)


@step
def _put_out(table: Table, slot: int, event: Event) -> bool:
    state, flow = table.state[0], table.flows[slot]
    if flow.packets[FORWARD] + flow.packets[BACKWARD] < state.min_packets:
        return False
    row = table.rows[state.rows]
    if state.is_brief and not flow.changed:
        row.origin, row.slot, row.changed = flow.origin, flow.slot, False
    else:
        table.rows[state.rows] = table.flows[slot]
    row.event, row.judged_at = event.value, state.now
    state.rows += 1
    state.events[event.value] += 1
    return True


@routine
def finish(table: Table, slot: int, event: Event) -> None:
    """Put out a flow's row and free its slot. The caller sees to its index entry."""
    state, flow = table.state[0], table.flows[slot]
    if not _put_out(table, slot, event):
        state.lone_packets += 1
    _count_directions(state, flow)
    stop_timer(table.timeouts, slot)
    if flow.changed:
        stop_timer(table.reviews, slot)
    state.flows -= 1
    table.free_flows[state.flows] = slot


@step
def _count_directions(state: Record, flow: Record) -> None:
    """TCP that acknowledges must have been answered, so a missing direction is the sensor's."""
    ends, packets = flow.origin.ends, flow.packets[FORWARD] + flow.packets[BACKWARD]
    acknowledges = (flow.flags_seen[FORWARD] | flow.flags_seen[BACKWARD]) & ACK
    if ends.protocol == TCP and acknowledges and packets >= _SHORTEST_CONNECTION:
        state.connected_packets += packets
        if min(flow.packets[FORWARD], flow.packets[BACKWARD]) == 0 and not talks_to_itself(ends):
            state.one_way_packets += packets


@step
def close(table: Table, slot: int, event: Event) -> None:
    forget(table.index, table.flows[slot].origin.hash, slot)
    finish(table, slot, event)


@step
def release_stub(table: Table, stub: int) -> None:
    state = table.state[0]
    stop_timer(table.stub_timeouts, stub)
    state.stubs -= 1
    table.free_stubs[state.stubs] = stub


@step
def _drop_oldest_stub(table: Table) -> None:
    stub = first_slot(table.stub_timeouts)
    forget(table.index, table.stubs[stub].hash, -stub)
    release_stub(table, stub)
    prefetch(table.index, home(table.index, table.stubs[first_slot(table.stub_timeouts)].hash), 0)


@routine
def make_room(table: Table) -> None:
    state = table.state[0]
    if state.stubs:
        _drop_oldest_stub(table)
        state.stubs_dropped += 1
    else:
        close(table, first_slot(table.timeouts), Event.EVICTED)
        _prefetch_next(table, table.timeouts)


@step
def _time_out_oldest(table: Table) -> None:
    state, slot = table.state[0], first_slot(table.timeouts)
    origin = table.flows[slot].origin
    stub = table.free_stubs[state.stubs]
    state.stubs += 1
    table.stubs[stub] = origin
    start_timer(table.stub_timeouts, stub, origin.start + state.flow_timeout + STUB_LIFE)
    table.index[locate(table.index, origin.hash, slot)].slot = -stub
    finish(table, slot, Event.TIMEOUT)
    _prefetch_next(table, table.timeouts)


@step
def _prefetch_next(table: Table, timers: RecordArray) -> None:
    """The oldest flows have long left the cache."""
    oldest = first_slot(timers)
    prefetch(table.index, home(table.index, table.flows[oldest].origin.hash), 0)
    prefetch(timers, timers[oldest].after, 0)
    _prefetch_flow(
        table, timers[oldest].after, _BRIEF_BYTES if table.state[0].is_brief else _FLOW_BYTES
    )


@step
def _prefetch_flow(table: Table, slot: int, size: int) -> None:
    for offset in range(0, size, CACHE_LINE):
        prefetch(table.flows, slot, offset)


@step
def _review_oldest(table: Table, at_once: bool) -> None:
    state, slot = table.state[0], first_slot(table.reviews)
    flow = table.flows[slot]
    stop_timer(table.reviews, slot)
    _prefetch_flow(table, table.reviews[first_slot(table.reviews)].after, _FLOW_BYTES)
    if at_once or state.now - flow.last >= QUIET_AFTER or state.now >= flow.judged_at:
        flow.had_snapshot |= _put_out(table, slot, Event.SNAPSHOT)
        flow.changed = False
    else:
        start_timer(table.reviews, slot, state.now + REVIEW_EVERY)


# These kernels return False if they stop because the output is full, and go on when called again.
@kernel
def fire_timers(table: Table) -> bool:
    """Fire, in the order of their times, the timers that the clock has passed."""
    state = table.state[0]
    while True:
        timeout, review = first_due(table.timeouts), first_due(table.reviews)
        state.next_due = min(timeout, review, first_due(table.stub_timeouts))
        if state.next_due >= state.clock:
            return True
        if not has_room(table):
            return False
        state.now = max(state.now, state.next_due)
        if state.next_due == timeout:
            _time_out_oldest(table)
        elif state.next_due == review:
            _review_oldest(table, False)
        else:
            _drop_oldest_stub(table)


@kernel
def snapshot_changed(table: Table) -> bool:
    while first_slot(table.reviews) and has_room(table):
        _review_oldest(table, True)
    return first_slot(table.reviews) == 0


@kernel
def empty_table(table: Table, event: Event) -> bool:
    state = table.state[0]
    while state.flows and has_room(table):
        close(table, first_slot(table.timeouts), event)
        _prefetch_next(table, table.timeouts)
    while state.stubs and event == Event.NEW_RECORDING:
        _drop_oldest_stub(table)
    return state.flows == 0
