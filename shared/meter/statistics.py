"""Adds one packet to a flow's running statistics."""

import numpy as np

from ..compiled import Record, step
from ..features.dialects import MICROS, Bulk
from ..packets.layout import TCP_FLAGS
from .layout import ACTIVITY, BACKWARD, BULKS, FLAGS, FLOW, FORWARD, GAPS, HEADERS

SUBFLOW_GAP = BULK_GAP = MICROS
BULK_PACKETS = 4

_FLAG_BITS = len(TCP_FLAGS)


def blank_flow() -> np.ndarray:
    flow = np.zeros((), FLOW)
    for series in ("lengths", "gaps", "side_gaps", "active", "idle"):
        flow[series]["least"], flow[series]["most"] = np.inf, -np.inf
    return flow


@step
def note_first_packet(flow: Record, packet: Record, side: int) -> None:
    flow.last = flow.active_start = packet.time
    flow.first_side, flow.first_flags = side, packet.flags
    flow.first_payload, flow.first_window = packet.payload, packet.window
    flow.icmp_type, flow.icmp_code = packet.icmp_type, packet.icmp_code
    flow.least_header = packet.header if side == FORWARD else 0


@step
def add_packet(flow: Record, packet: Record, side: int, closes: bool, settings: Record) -> None:
    wanted = settings.families
    _observe(flow.lengths[side], flow.packets[side], packet.payload)
    flow.flags_seen[side] |= packet.flags
    talker = side + 1 if packet.has_data else flow.talker
    flow.turns += talker != flow.talker
    flow.talker = talker
    if wanted & GAPS:
        _add_gaps(flow, packet.time, side)
    if wanted & FLAGS:
        for bit in range(_FLAG_BITS):
            flow.flag_counts[side, bit] += packet.flags >> bit & 1
    if wanted & HEADERS:
        _add_header(flow, packet, side)
    if wanted & BULKS and settings.bulk != Bulk.NONE:
        booked = side if settings.bulk == Bulk.PER_DIRECTION else BACKWARD
        _add_bulk(flow.bulk[booked], flow.bulk[1 - booked], packet.time, packet.payload)
    pauses = wanted & ACTIVITY and packet.time - flow.last > settings.idle_gap
    if pauses and (settings.closing_packet_ends_idle or not closes):
        _add_pause(flow, packet.time)
    flow.packets[side] += 1
    flow.last = packet.time


@step
def _observe(series: Record, earlier: int, whole_value: int) -> None:
    """Youngs and Cramer's update: as stable as Welford's, and the total stays exact."""
    value, count = float(whole_value), float(earlier)
    distance = count * value - series.total
    series.spread += distance * distance / max(count * (count + 1), 1.0)
    series.total += value
    series.least = min(series.least, value)
    series.most = max(series.most, value)


@step
def _add_gaps(flow: Record, time: int, side: int) -> None:
    earlier = flow.packets[FORWARD] + flow.packets[BACKWARD]
    if earlier:
        _observe(flow.gaps, earlier - 1, time - flow.last)
        flow.subflow_gaps += time - flow.last > SUBFLOW_GAP
    if flow.packets[side]:
        _observe(flow.side_gaps[side], flow.packets[side] - 1, time - flow.side_last[side])
    flow.side_last[side] = time


@step
def _add_header(flow: Record, packet: Record, side: int) -> None:
    is_forward = side == FORWARD
    flow.header_bytes[side] += packet.header
    flow.data_packets += is_forward & (packet.payload > 0)
    flow.least_header = min(flow.least_header, packet.header if is_forward else flow.least_header)
    flow.backward_window = flow.backward_window if is_forward else packet.window


@step
def _add_pause(flow: Record, time: int) -> None:
    if flow.last > flow.active_start:
        _observe(flow.active, flow.busy_periods, flow.last - flow.active_start)
        flow.busy_periods += 1
    _observe(flow.idle, flow.pauses, time - flow.last)
    flow.pauses += 1
    flow.active_start = time


@step
def _add_bulk(bulk: Record, other_side: Record, time: int, payload: int) -> None:
    if other_side.seen > bulk.run_start:
        bulk.run_packets = 0
    if payload == 0:
        return
    if bulk.run_packets == 0 or time - bulk.seen > BULK_GAP:
        bulk.run_start, bulk.run_packets, bulk.run_bytes = time, 1, payload
    elif bulk.run_packets == BULK_PACKETS:  # the run is a bulk already, and grows
        bulk.packets += 1
        bulk.bytes += payload
        bulk.time += time - bulk.seen
    else:
        bulk.run_packets += 1
        bulk.run_bytes += payload
        if bulk.run_packets == BULK_PACKETS:
            bulk.bulks += 1
            bulk.packets += BULK_PACKETS
            bulk.bytes += bulk.run_bytes
            bulk.time += time - bulk.run_start
    bulk.seen = time
