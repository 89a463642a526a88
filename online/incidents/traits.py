"""Turns the meter's rows into evidence, and remembers each open flow's last verdict."""

import numpy as np

from ...shared.address_words import is_ipv4
from ...shared.compiled import Record, RecordArray, kernel, step
from ...shared.features.dialects import MICROS
from ...shared.hashing import flow_id
from ...shared.intrinsics import prefetch
from ...shared.meter.layout import BACKWARD, FORWARD
from ...shared.packets.layout import ACK, FIN, RST, SYN, TCP, UDP
from .evidence import (
    DIALOGUE,
    FLAGGED,
    HELD,
    PROBE,
    REFUSED,
    SEEN,
    SERVER_FIRST,
    STRAY,
    UNFINISHED,
)
from .ports import FIRST_HIGH_PORT, is_traceroute, is_web

# One entry for each slot of the flow table.
LEDGER = np.dtype(
    [("score", "f8"), ("packets", "i8"), ("repeats", "i8"), ("odds", "f4"), ("traits", "u2")],
    align=True,
)

_ICMP_REQUESTS = (8, 13, 15, 17, 128)  # echo, timestamp, information, mask; ICMPv6 echo
_LONGEST_UDP_PROBE, _LONGEST_STRAY = 10, 3  # in packets
_LOOK_AHEAD = 8
_HELD_AFTER = MICROS // 2
_MOST_HELD_BYTES = 8192
_RAPID_PROBES_PER_S, _RAPID_REQUESTS_PER_S, _FEWEST_REPEATS = 200, 10, 10
_FIRST_MULTICAST_OCTET, _BROADCAST_OCTET, _IPV6_MULTICAST = 224, 255, 0xFF


@kernel
def report_flows(
    rows: RecordArray,
    fresh_scores: np.ndarray,
    fresh_odds: np.ndarray,
    threshold: float,
    ledger: RecordArray,
    scores: np.ndarray,
    flagged: np.ndarray,
    reports: RecordArray,
) -> None:
    """Fill `reports` for the rows that changed, and `scores` and `flagged` for all rows."""
    changed = 0
    for at in range(len(rows)):
        prefetch(ledger, rows[min(at + _LOOK_AHEAD, len(rows) - 1)].slot, 0)
        flow = rows[at]
        entry = ledger[flow.slot]
        if flow.changed:
            if not flow.had_snapshot:
                entry.traits = entry.packets = entry.repeats = entry.odds = 0
            report = reports[changed]
            report.earlier_traits, report.earlier_odds = entry.traits, entry.odds
            entry.score, entry.odds = fresh_scores[changed], fresh_odds[changed]
            entry.traits = SEEN | _traits(flow) | (FLAGGED if entry.score > threshold else 0)
            _fill_report(report, flow, entry)
            changed += 1
        scores[at], flagged[at] = entry.score, entry.traits & FLAGGED != 0


@step
def _fill_report(report: Record, flow: Record, entry: Record) -> None:
    report.ends, report.time = flow.origin.ends, flow.judged_at
    report.id = flow_id(flow.origin.ends, flow.origin.start)
    report.start, report.last = flow.origin.start, flow.last
    report.icmp_type, report.icmp_code = flow.icmp_type, flow.icmp_code
    report.score, report.odds, report.traits = entry.score, entry.odds, entry.traits
    for side in (FORWARD, BACKWARD):
        report.packets[side], report.bytes[side] = flow.packets[side], flow.lengths[side].total
    packets, repeats = flow.packets[FORWARD] + flow.packets[BACKWARD], _repeats(flow, entry.traits)
    report.new_packets, entry.packets = packets - entry.packets, packets
    report.new_repeats, entry.repeats = max(repeats - entry.repeats, 0), max(repeats, entry.repeats)


@step
def _traits(flow: Record) -> int:
    ends, answered = flow.origin.ends, flow.packets[BACKWARD] > 0
    if ends.protocol == TCP:
        return _tcp_traits(flow)
    if ends.protocol != UDP:
        is_request = flow.icmp_type in _ICMP_REQUESTS
        return (PROBE if answered else PROBE | UNFINISHED) if is_request else 0
    if answered or flow.packets[FORWARD] > _LONGEST_UDP_PROBE or _is_for_many(ends):
        return 0
    if ends.src_port < FIRST_HIGH_PORT <= ends.dst_port:
        return STRAY
    return 0 if is_traceroute(ends.dst_port) else PROBE | UNFINISHED


@step
def _is_for_many(ends: Record) -> bool:
    high, low = int(np.int64(ends.dst_high)), int(np.int64(ends.dst_low))
    if is_ipv4(high, low):
        return low >> 24 & 0xFF >= _FIRST_MULTICAST_OCTET or low & 0xFF == _BROADCAST_OCTET
    return high >> 56 & 0xFF == _IPV6_MULTICAST


@step
def _tcp_traits(flow: Record) -> int:
    sent, got = flow.flags_seen[FORWARD], flow.flags_seen[BACKWARD]
    if flow.first_side != FORWARD or flow.origin.connection_start != flow.origin.start:
        return 0
    refused = got & (SYN | RST) == RST
    if flow.first_flags & (ACK | RST):  # begun in mid-connection, or forged
        if flow.turns or sent & FIN or flow.packets[FORWARD] > _LONGEST_STRAY:
            return 0
        if refused and sent == ACK:
            return PROBE | REFUSED
        return 0 if flow.packets[BACKWARD] else STRAY
    if not sent & ACK:
        return PROBE | (REFUSED if refused else UNFINISHED)
    traits = 0 if flow.turns else PROBE
    if (sent | got) & (FIN | RST):
        if flow.turns >= 2:
            server_spoke_last = flow.talker == BACKWARD + 1
            traits |= DIALOGUE | (SERVER_FIRST if server_spoke_last == flow.turns & 1 else 0)
    elif got & SYN and _keeps_server_waiting(flow):
        traits |= HELD
    return traits


@step
def _keeps_server_waiting(flow: Record) -> bool:
    return (
        flow.talker != BACKWARD + 1
        and flow.judged_at - flow.origin.start >= _HELD_AFTER
        and flow.lengths[FORWARD].total + flow.lengths[BACKWARD].total <= _MOST_HELD_BYTES
    )


@step
def _repeats(flow: Record, traits: int) -> int:
    """A flood can hide in a few flows: on fixed ports, or over kept-alive connections."""
    if traits & PROBE:
        count, rapid = flow.packets[FORWARD], _RAPID_PROBES_PER_S
    else:
        count, rapid = flow.turns // 2, _RAPID_REQUESTS_PER_S
    if count < _FEWEST_REPEATS or count * MICROS < rapid * (flow.last - flow.origin.start):
        return 0
    if traits & PROBE:
        return count
    # Equal messages add up to a whole multiple of their number.
    asked, answered = int(flow.lengths[FORWARD].total), int(flow.lengths[BACKWARD].total)
    are_equal = asked % ((flow.turns + 1) // 2) == 0 and answered % count == 0
    ends = flow.origin.ends
    return count if are_equal and ends.protocol == TCP and is_web(ends.dst_port) else 0
