"""How much one flow says for or against each kind of attack.

Weights are log-likelihood ratios, set from how the attacks and their benign look-alikes work. A
test passes at `THRESHOLD`. Evidence leaks away with time, so a leak over a weight is the least
rate that can ever alert.
"""

import numpy as np

from ...shared.compiled import Record, step
from ...shared.features.dialects import MICROS
from ...shared.meter.layout import BACKWARD, FORWARD
from ...shared.packets.layout import TCP, UDP
from .evidence import FLAGGED, HELD, PROBE, REFUSED, SEEN, SERVER_FIRST, STRAY, UNFINISHED
from .ports import FIRST_HIGH_PORT, is_busy_login, is_remote_login, is_secure_web

THRESHOLD = 10.0

SCAN_LEAK, WIDE_SWEEP_LEAK, FLOOD_LEAK, MODEL_LEAK = 0.02, 0.1, 2.5, 0.02
REQUESTS_LEAK, LOGINS_LEAK, GUESSES_LEAK, HOLDING_LEAK = 1.5, 0.05, 0.1, 0.01

REAL_CONTACT = -2.0  # against a scan: a new port or host that was really used
MOST_SCAN_RETRIES = 5  # more probes of one port are no longer a scan
_FLAGGED_PROBE = 1.25


@step
def port_scan(report: Record) -> float:
    """For each new port probed on one host. Calls and games try many high UDP ports."""
    ends = report.ends
    if ends.dst_port < FIRST_HIGH_PORT:
        return _with_model(1.0, report)
    return _with_model(0.5 if ends.protocol == TCP else 0.2, report)


@step
def subnet_sweep(report: Record, is_home: bool) -> float:
    """For each new neighbour probed on one port. Outside, neighbours are often one service."""
    weight = 1.5 if is_home else 0.3
    return _with_model(weight / 2 if report.ends.protocol == UDP else weight, report)


@step
def wide_sweep(report: Record, is_home: bool) -> float:
    """For each new host anywhere that fails on one port, as peer-to-peer software's also do."""
    if not report.traits & (UNFINISHED | REFUSED):
        return 0.0
    return (0.4 if is_home else 0.1) / (2 if report.ends.protocol == UDP else 1)


@step
def _with_model(weight: float, report: Record) -> float:
    return weight * _FLAGGED_PROBE if report.traits & FLAGGED else weight


@step
def flood(traits: int, protocol: int) -> float:
    """For each flow to one target. A refusal costs the target little, and retrying earns them."""
    if traits & REFUSED:
        return 0.002
    if traits & (UNFINISHED | STRAY):
        return 0.05 if protocol == TCP and traits & UNFINISHED else 0.01
    if traits & HELD or not traits & SEEN:
        return 0.0
    if traits & PROBE:
        return 0.005
    return 0.05 if traits & FLAGGED else -0.01


FLOOD_REPEAT = 0.01
REPEATED_REQUEST = 0.05
HELD_CONNECTION = 0.3
_SIGNATURE_SLACK = 3  # bytes by which TLS handshakes differ


@step
def same_answer(report: Record, service: Record) -> bool:
    slack = _SIGNATURE_SLACK if is_secure_web(report.ends.dst_port) else 0
    return abs(report.bytes[BACKWARD] - service.last_bytes[BACKWARD]) <= slack


@step
def request(report: Record, service: Record) -> float:
    """For each connection. A crawler waits for each answer, and a flood seldom does."""
    if not same_answer(report, service):
        return -0.2
    overlaps = report.last - report.start > 2 * abs(report.start - service.last_start)
    return REPEATED_REQUEST if overlaps else REPEATED_REQUEST / 4


_LONGEST_LOGIN = 16_384
_LONGEST_BUSY_LOGIN = 4096


@step
def takes_logins(report: Record) -> bool:
    port = report.ends.dst_port
    return is_remote_login(port) or is_busy_login(port) or report.traits & SERVER_FIRST != 0


@step
def login(report: Record, service: Record) -> float:
    """For each short session that is much like the one before."""
    port, size = report.ends.dst_port, report.bytes[FORWARD] + report.bytes[BACKWARD]
    if is_remote_login(port):
        weight, longest = 1.5, _LONGEST_LOGIN
    elif is_busy_login(port):
        weight, longest = 0.25, _LONGEST_BUSY_LOGIN
    else:
        weight, longest = 0.75, _LONGEST_LOGIN
    is_first = service.last_bytes[FORWARD] == 0
    is_alike = _is_near(report, service, FORWARD) and _is_near(report, service, BACKWARD)
    return weight if size <= longest and (is_first or is_alike) else -weight


@step
def guess(report: Record, service: Record) -> float:
    """For each request that differs a little from the last, yet gets the very same answer."""
    if not (same_answer(report, service) and _is_near(report, service, FORWARD)):
        return -2.0
    return 0.0 if report.bytes[FORWARD] == service.last_bytes[FORWARD] else 0.8


@step
def _is_near(report: Record, service: Record, side: int) -> bool:
    size = report.bytes[side]
    return abs(size - service.last_bytes[side]) <= max(64, size // 5)


_SHORTEST_POLL = MICROS / 50


@step
def is_polling(report: Record, service: Record) -> bool:
    """The same exchange on a timer, as from a health check: one observation, however often."""
    interval = report.start - service.last_start
    on_time = interval >= _SHORTEST_POLL and abs(interval - service.last_interval) <= interval / 2
    same_request = report.bytes[FORWARD] == service.last_bytes[FORWARD]
    return on_time and same_request and same_answer(report, service)


_SUREST_ATTACK, _BARELY_FLAGGED, _SUREST_BENIGN = 2.2, 1.5, -1.5
MOST_TRUST = 15.0


@step
def model(traits: int, odds: float) -> float:
    """The flow's own odds, limited because a model is too sure of itself on a new network."""
    if traits & (PROBE | STRAY):  # too short to tell a scan from a server that is down
        return 0.0
    if traits & FLAGGED:
        return min(_BARELY_FLAGGED + np.float64(odds), _SUREST_ATTACK)
    return max(np.float64(odds), _SUREST_BENIGN)
