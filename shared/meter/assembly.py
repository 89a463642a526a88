"""Assigns packets to flows: when a flow opens, restarts or is closed, in each dialect."""

import numpy as np

from ..compiled import Record, RecordArray, kernel, routine, step
from ..features.dialects import FlowEnd
from ..intrinsics import CACHE_LINE, prefetch
from ..packets.layout import ACK, FIN, RST, SYN, TCP
from .keys import find, hash_ends, home, same_source, same_way
from .layout import BOTH_FINS, BULKS, DONE, FLOW, FORWARD, HEADERS, ONE_FIN, OPEN, Event, Table
from .lifetime import (
    close,
    empty_table,
    finish,
    fire_timers,
    has_room,
    make_room,
    note_change,
    release_stub,
    set_timer,
)
from .statistics import add_packet, note_first_packet

_LOOK_AHEAD = 8
_BUSY_BYTES = FLOW.fields["header_bytes"][1]  # pyright: ignore[reportOptionalSubscript]
_BOTH_SIDES = 0b11
_ADD, _CLOSE, _DISCARD = range(3)


@kernel
def hash_packets(packets: RecordArray, seeds: np.ndarray, hashes: np.ndarray) -> None:
    for at in range(len(packets)):
        hashes[at] = hash_ends(packets[at].ends, seeds)


@kernel
def meter_packets(table: Table, packets: RecordArray, hashes: np.ndarray, is_last: bool) -> int:
    """Return how many packets were taken.

    That is fewer than all if the output is full, or if the last packet jumps in time: only the
    packet after it can tell a wrong time from a real one.
    """
    state = table.state[0]
    for at in range(len(packets)):
        _prefetch_ahead(table, hashes, at)
        packet = packets[at]
        if abs(packet.time - state.clock) > state.flow_timeout:
            has_next = at + 1 < len(packets)
            if has_next and abs(packets[at + 1].time - state.clock) <= state.flow_timeout:
                packet.time = state.clock
                state.wrong_times += 1
            elif not (has_next or is_last):
                return at
            elif packet.time < state.clock:
                if not empty_table(table, Event.NEW_RECORDING):
                    return at
                state.clock = packet.time
                state.new_recordings += 1
        state.clock = max(state.clock, packet.time)
        if (state.next_due < state.clock and not fire_timers(table)) or not has_room(table):
            return at
        state.now = state.clock
        _meter_packet(table, packet, hashes[at])
    return len(packets)


@step
def _prefetch_ahead(table: Table, hashes: np.ndarray, at: int) -> None:
    """Load a later packet's index entry, and a nearer packet's flow, while this one is metered."""
    if at + 2 * _LOOK_AHEAD < len(hashes):
        index = table.index
        prefetch(index, home(index, hashes[at + 2 * _LOOK_AHEAD]), 0)
        slot = max(index[home(index, hashes[at + _LOOK_AHEAD])].slot, 0)
        for offset in range(0, _BUSY_BYTES, CACHE_LINE):
            prefetch(table.flows, slot, offset)
        if table.state[0].families & (HEADERS | BULKS):
            prefetch(table.flows, slot, _BUSY_BYTES)
            prefetch(table.flows, slot, _BUSY_BYTES + CACHE_LINE)


@step
def _meter_packet(table: Table, packet: Record, hashed: int) -> None:
    state = table.state[0]
    slot = table.index[find(table, packet.ends, hashed)].slot
    action = _ADD
    if slot > 0 and not _needs_restart(table.flows[slot], packet, state):
        flow = table.flows[slot]
        side = _side_of(packet, flow)
        if packet.flags & (FIN | RST) or flow.origin.goodbye == BOTH_FINS:
            action = _follow_goodbye(flow, packet.flags, side, state.end)
        if action == _DISCARD:
            state.repeated_fins += 1
            return
    else:
        flow = table.flows[_open_flow(table, packet, hashed)]
        side = np.int64(flow.first_side)
    add_packet(flow, packet, side, action == _CLOSE, state)
    note_change(table, flow)
    if action == _CLOSE:
        close(table, flow.slot, Event.FIN if packet.flags & FIN else Event.RST)


@step
def _side_of(packet: Record, flow: Record) -> int:
    # Ports are not looked at, so a host that talks to itself only ever sends forward.
    return 1 - same_source(packet.ends, flow.origin.ends)


@step
def _has_timed_out(origin: Record, state: Record) -> bool:
    return state.clock - origin.start > state.flow_timeout


@step
def _needs_restart(flow: Record, packet: Record, state: Record) -> bool:
    reconnects = (flow.origin.goodbye == DONE) & (packet.flags & SYN != 0)
    other_message = (packet.icmp_type != flow.icmp_type) & (packet.icmp_code != flow.icmp_code)
    return _has_timed_out(flow.origin, state) | reconnects | other_message


@step
def _follow_goodbye(flow: Record, flags: int, side: int, end: int) -> int:
    if end == FlowEnd.FIRST_FIN:
        return _CLOSE if flags & FIN else _ADD
    earlier_fins = flow.fin_sides
    if flags & FIN:
        flow.fin_sides |= 1 << side
    if end == FlowEnd.BACKWARD_FIN_OR_RST:
        if flags & FIN and side == FORWARD:
            return _DISCARD if earlier_fins else _ADD
        return _CLOSE
    origin = flow.origin
    if flags & FIN:
        if origin.goodbye == OPEN:
            origin.goodbye = ONE_FIN
        elif origin.goodbye == ONE_FIN and flow.fin_sides == _BOTH_SIDES:
            origin.goodbye = BOTH_FINS
    elif flags & (RST | ACK):  # a bare ACK comes here only after both FINs
        origin.goodbye = DONE
    return _ADD


@routine
def _open_flow(table: Table, packet: Record, hashed: int) -> int:
    """Begin a flow with this packet, in place of whatever holds its key."""
    state = table.state[0]
    entry = table.index[find(table, packet.ends, hashed)]
    if entry.slot == 0 and state.flows + state.stubs == state.limit:
        make_room(table)
        entry = table.index[find(table, packet.ends, hashed)]
    inherited = table.stubs[0]
    if entry.slot > 0:
        table.stubs[0] = table.flows[entry.slot].origin
        timed_out = _has_timed_out(inherited, state)
        finish(table, entry.slot, Event.TIMEOUT if timed_out else Event.REUSED)
    elif entry.slot < 0:
        table.stubs[0] = table.stubs[-entry.slot]
        release_stub(table, -entry.slot)

    slot = table.free_flows[state.flows]
    state.flows += 1
    table.flows[slot] = table.flows[0]
    flow = table.flows[slot]
    origin = flow.origin
    origin.ends, origin.hash = packet.ends, hashed
    origin.start = origin.connection_start = packet.time
    if entry.slot != 0:
        _inherit(origin, inherited, packet, state)
    entry.hash = hashed
    entry.slot = flow.slot = slot
    note_first_packet(
        flow, packet, FORWARD if state.restart_counts_forward else _side_of(packet, flow)
    )
    set_timer(table, table.timeouts, slot, packet.time + state.flow_timeout)
    return slot


@step
def _inherit(origin: Record, old: Record, packet: Record, state: Record) -> None:
    if _has_timed_out(old, state) and packet.time - old.start <= state.flow_timeout:
        state.late_packets += 1
    reconnects = old.goodbye == DONE and packet.flags & (SYN | ACK) == SYN
    if state.restart_counts_forward or (packet.ends.protocol == TCP and not reconnects):
        origin.ends, origin.connection_start = old.ends, old.connection_start
    origin.id_reversed = old.id_reversed == same_way(origin.ends, old.ends)
