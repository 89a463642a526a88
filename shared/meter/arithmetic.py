"""The formula of every feature in the catalogue, from a `FLOW` record."""

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Record, RecordArray, kernel, step
from ..features import FEATURES, MICROS, Kind
from ..features.dialects import SHUFFLED_FLAGS, Subflows
from ..intrinsics import CACHE_LINE, prefetch
from ..packets.layout import ICMP, ICMPV6, TCP, TCP_FLAGS
from .layout import ACTIVITY, BACKWARD, BULKS, FLAGS, FLOW, FORWARD, GAPS, HEADERS

VALUES = np.dtype([(name, "f8") for name, each in FEATURES.items() if each.kind != Kind.IDENTITY])

_FIN, _SYN, _RST, _PSH, _ACK, _URG, _ECE, _CWR = range(len(TCP_FLAGS))
_SHUFFLED = tuple(TCP_FLAGS.index(SHUFFLED_FLAGS[heading]) for heading in TCP_FLAGS)
_LOOK_AHEAD, _FLOW_BYTES = 2, FLOW.itemsize


class Series(NamedTuple):
    size: float
    total: float
    least: float
    most: float
    spread: float


@kernel
def compute_features(
    flows: RecordArray,
    chosen: np.ndarray,
    state: RecordArray,
    families: int,
    scratch: RecordArray,
    numbered: np.ndarray,
    wanted: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Fill one row of `columns` for each wanted field of `VALUES`, over the chosen flows.

    `scratch` holds one `VALUES` record, and `numbered` is the same memory as plain numbers.
    """
    values, dialect = scratch[0], state[0]
    for at in range(len(chosen)):
        for offset in range(0, _FLOW_BYTES, CACHE_LINE):
            prefetch(flows, chosen[min(at + _LOOK_AHEAD, len(chosen) - 1)], offset)
        flow = flows[chosen[at]]
        _sizes(values, flow, dialect)
        _rates(values, flow, dialect)
        _protocol_details(values, flow)
        if families & GAPS:
            _gaps(values, flow)
            _subflows(values, flow, dialect)
        if families & FLAGS:
            _flags(values, flow, dialect)
        if families & HEADERS:
            _headers(values, flow, dialect)
        if families & BULKS:
            _bulks(values, flow)
        if families & ACTIVITY:
            _activity(values, flow)
        for column in range(len(wanted)):
            columns[column, at] = numbered[wanted[column]]


@step
def _series(sums: Record, count: int) -> Series:
    return Series(float(max(count, 0)), sums.total, sums.least, sums.most, sums.spread)


@step
def _mean(series: Series) -> float:
    return series.total / max(series.size, 1.0)


@step
def _variance(series: Series) -> float:
    return series.spread / max(series.size - 1, 1.0)


@step
def _figures(series: Series) -> tuple[float, float, float, float]:
    """The mean, standard deviation, maximum and minimum: all 0 for an empty series."""
    most, least = (series.most, series.least) if series.size else (0.0, 0.0)
    return _mean(series), math.sqrt(_variance(series)), most, least


@step
def _joined(one: Series, other: Series) -> Series:
    count, distance = one.size + other.size, _mean(one) - _mean(other)
    spread = one.spread + other.spread + distance * distance * one.size * other.size / count
    least, most = min(one.least, other.least), max(one.most, other.most)
    return Series(count, one.total + other.total, least, most, spread)


@step
def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else 0.0


@step
def _whole_ratio(top: float, bottom: float) -> float:
    return np.trunc(_ratio(float(top), float(bottom))) + 0.0  # the sum turns -0 into 0


@step
def _sizes(v: Record, flow: Record, dialect: Record) -> None:
    forward = _series(flow.lengths[FORWARD], flow.packets[FORWARD])
    backward = _series(flow.lengths[BACKWARD], flow.packets[BACKWARD])
    v.fwd_packets, v.fwd_bytes = forward.size, forward.total
    v.bwd_packets, v.bwd_bytes = backward.size, backward.total
    v.fwd_len_mean, v.fwd_len_std, v.fwd_len_max, v.fwd_len_min = _figures(forward)
    v.bwd_len_mean, v.bwd_len_std, v.bwd_len_max, v.bwd_len_min = _figures(backward)
    v.fwd_segment_size_avg, v.bwd_segment_size_avg = v.fwd_len_mean, v.bwd_len_mean
    both = _joined(forward, backward)
    if dialect.first_payload_twice:
        first = float(flow.first_payload)
        both = _joined(both, Series(1.0, first, first, first, 0.0))
    v.packet_len_mean, v.packet_len_std, v.packet_len_max, v.packet_len_min = _figures(both)
    v.packet_len_var = _variance(both)
    v.packet_size_avg = both.total / (forward.size + backward.size)


@step
def _rates(v: Record, flow: Record, dialect: Record) -> None:
    v.flow_duration = flow.last - flow.origin.start
    seconds = v.flow_duration / MICROS
    v.flow_bytes_per_s = (v.fwd_bytes + v.bwd_bytes) / seconds
    v.flow_packets_per_s = (v.fwd_packets + v.bwd_packets) / seconds
    v.fwd_packets_per_s = v.fwd_packets / seconds if seconds > 0 else 0.0
    v.bwd_packets_per_s = v.bwd_packets / seconds if seconds > 0 else 0.0
    ratio = _ratio(v.bwd_packets, v.fwd_packets)
    v.down_up_ratio = np.trunc(ratio) if dialect.whole_ratio else ratio


@step
def _protocol_details(v: Record, flow: Record) -> None:
    ends = flow.origin.ends

    is_icmp = ends.protocol in (ICMP, ICMPV6)
    v.icmp_type = float(flow.icmp_type) if is_icmp else -1.0
    v.icmp_code = float(flow.icmp_code) if is_icmp else -1.0
    v.total_tcp_flow_time = (flow.last - flow.origin.connection_start) * (ends.protocol == TCP)


@step
def _gaps(v: Record, flow: Record) -> None:
    both = _series(flow.gaps, flow.packets[FORWARD] + flow.packets[BACKWARD] - 1)
    figures = _figures(both) if both.size else (np.nan, np.nan, np.nan, np.nan)
    v.flow_iat_mean, v.flow_iat_std, v.flow_iat_max, v.flow_iat_min = figures
    forward = _series(flow.side_gaps[FORWARD], flow.packets[FORWARD] - 1)
    backward = _series(flow.side_gaps[BACKWARD], flow.packets[BACKWARD] - 1)
    v.fwd_iat_mean, v.fwd_iat_std, v.fwd_iat_max, v.fwd_iat_min = _figures(forward)
    v.bwd_iat_mean, v.bwd_iat_std, v.bwd_iat_max, v.bwd_iat_min = _figures(backward)
    v.fwd_iat_total, v.bwd_iat_total = forward.total, backward.total


@step
def _subflows(v: Record, flow: Record, dialect: Record) -> None:
    subflows = 1.0
    if dialect.subflows == Subflows.LONG_GAPS:
        subflows = float(flow.subflow_gaps)
    elif dialect.subflows == Subflows.PACKETS:
        subflows = v.fwd_packets + v.bwd_packets
    v.subflow_fwd_packets = _whole_ratio(v.fwd_packets, subflows)
    v.subflow_fwd_bytes = _whole_ratio(v.fwd_bytes, subflows)
    v.subflow_bwd_packets = _whole_ratio(v.bwd_packets, subflows)
    v.subflow_bwd_bytes = _whole_ratio(v.bwd_bytes, subflows)


@step
def _flags(v: Record, flow: Record, dialect: Record) -> None:
    v.fin_flag_count = _flag_count(flow, _FIN, dialect)
    v.syn_flag_count = _flag_count(flow, _SYN, dialect)
    v.rst_flag_count = _flag_count(flow, _RST, dialect)
    v.psh_flag_count = _flag_count(flow, _PSH, dialect)
    v.ack_flag_count = _flag_count(flow, _ACK, dialect)
    v.urg_flag_count = _flag_count(flow, _URG, dialect)
    v.ece_flag_count = _flag_count(flow, _ECE, dialect)
    v.cwr_flag_count = _flag_count(flow, _CWR, dialect)
    v.fwd_psh_flags, v.fwd_urg_flags, v.fwd_rst_flags = _side_flags(flow, FORWARD, dialect)
    v.bwd_psh_flags, v.bwd_urg_flags, v.bwd_rst_flags = _side_flags(flow, BACKWARD, dialect)


@step
def _flag_count(flow: Record, heading: int, dialect: Record) -> float:
    if dialect.shuffled_first_flags:
        return float(flow.first_flags >> _SHUFFLED[heading] & 1)
    return float(flow.flag_counts[FORWARD, heading] + flow.flag_counts[BACKWARD, heading])


@step
def _side_flags(flow: Record, side: int, dialect: Record) -> tuple[float, float, float]:
    """Packets with PSH, with URG, and after the first with RST."""
    counts, first = flow.flag_counts[side], flow.first_flags * (flow.first_side == side)
    resets = float(counts[_RST]) - (first >> _RST & 1)
    if dialect.first_direction_flags:
        return float(first >> _PSH & 1), float(first >> _URG & 1), resets
    return float(counts[_PSH]), float(counts[_URG]), resets


@step
def _headers(v: Record, flow: Record, dialect: Record) -> None:
    is_tcp, began_forward = flow.origin.ends.protocol == TCP, flow.first_side == FORWARD
    v.fwd_header_bytes = v.fwd_header_bytes_dup = flow.header_bytes[FORWARD]
    v.bwd_header_bytes, v.fwd_header_min = flow.header_bytes[BACKWARD], flow.least_header
    v.fwd_init_win = flow.first_window if is_tcp and began_forward else dialect.no_window
    v.bwd_init_win = flow.backward_window if is_tcp and v.bwd_packets else dialect.no_window
    v.fwd_data_packets = float(flow.data_packets) - (began_forward and flow.first_payload > 0)


@step
def _bulk_figures(bulk: Record) -> tuple[float, float, float]:
    per_bulk = _whole_ratio(bulk.bytes, bulk.bulks), _whole_ratio(bulk.packets, bulk.bulks)
    return per_bulk[0], per_bulk[1], _whole_ratio(bulk.bytes, bulk.time / MICROS)


@step
def _bulks(v: Record, flow: Record) -> None:
    forward, backward = _bulk_figures(flow.bulk[FORWARD]), _bulk_figures(flow.bulk[BACKWARD])
    v.fwd_bulk_bytes_avg, v.fwd_bulk_packets_avg, v.fwd_bulk_rate_avg = forward
    v.bwd_bulk_bytes_avg, v.bwd_bulk_packets_avg, v.bwd_bulk_rate_avg = backward


@step
def _activity(v: Record, flow: Record) -> None:
    active, idle = _series(flow.active, flow.busy_periods), _series(flow.idle, flow.pauses)
    v.active_mean, v.active_std, v.active_max, v.active_min = _figures(active)
    v.idle_mean, v.idle_std, v.idle_max, v.idle_min = _figures(idle)
