"""Runs one report through the sequential tests."""

from typing import NamedTuple

import numpy as np

from ...shared.address_words import is_ipv4
from ...shared.compiled import Record, step
from ...shared.features.dialects import MICROS
from ...shared.hashing import digest
from ...shared.intrinsics import CACHE_LINE, prefetch
from ...shared.meter.layout import BACKWARD, FORWARD
from . import weights
from .evidence import DIALOGUE, FLAGGED, HELD, PROBE, SEEN
from .state import (
    FLOOD,
    GUESSES,
    HOLDING,
    LOGINS,
    MODEL,
    PORT_SCAN,
    PROBED,
    REQUESTS,
    SOURCE_TESTS,
    SWEEP,
    UNTRIED,
    USED,
    Book,
)
from .tracks import (
    FORGOTTEN_AFTER_S,
    NOWHERE,
    accumulate,
    bucket_of,
    keep,
    key_of,
    look_up,
    make_place,
    near,
    seconds_since,
    weakest_place,
    weigh,
)

_IPV4_HOST_BITS = 8
_PROBED_WORTH = 5  # forgetting a failed contact would let it count again
_LARGEST_SIZE = (1 << 32) - 1


class Keys(NamedTuple):
    """Digests of a flow's addresses, and of each subject that it is evidence about."""

    source: np.uint64
    target: np.uint64
    service: np.uint64
    port_scan: np.uint64
    subnet_sweep: np.uint64
    wide_sweep: np.uint64
    flood: np.uint64
    model: np.uint64


class Finding(NamedTuple):
    suspicion: int  # the tests for which this flow is evidence
    passed: int  # those of them that are now over the threshold
    since: int  # when their evidence began


@step
def keys_of(ends: Record) -> Keys:
    source, target = digest(ends.src_high, ends.src_low), digest(ends.dst_high, ends.dst_low)
    pair, port = digest(source, target), np.int64(ends.protocol) << 16 | ends.dst_port
    return Keys(
        source,
        target,
        key_of(pair, port),
        near(source, key_of(pair, -PORT_SCAN)),
        near(source, key_of(source ^ _subnet(ends), port)),
        near(source, key_of(source, port)),
        key_of(target, -np.int64(ends.protocol)),
        near(source, key_of(pair, -MODEL)),
    )


@step
def prefetch_buckets(book: Book, keys: Keys) -> None:
    """Waiting for memory would be most of a report's cost."""
    bucket = bucket_of(book.service_buckets, keys.service)
    prefetch(book.service_buckets, bucket, 0)
    prefetch(book.service_buckets, bucket, CACHE_LINE)
    for key in (keys.port_scan, keys.subnet_sweep, keys.wide_sweep, keys.flood, keys.model):
        prefetch(book.track_buckets, bucket_of(book.track_buckets, key), 0)


@step
def prefetch_service(book: Book, keys: Keys) -> None:
    """For a little later, when the bucket has come."""
    at = look_up(book.service_buckets, keys.service)
    prefetch(
        book.services, weakest_place(book.service_buckets, keys.service) if at == NOWHERE else at, 0
    )


@step
def find_service(book: Book, report: Record, keys: Keys) -> Record:
    """The source's dealings with this port, aged to the present."""
    at = look_up(book.service_buckets, keys.service)
    if at == NOWHERE:
        at = make_place(book.service_buckets, keys.service)
        book.services[at].time = report.time - 2 * FORGOTTEN_AFTER_S * MICROS
    service = book.services[at]
    seconds = seconds_since(service.time, report.time)
    if seconds >= FORGOTTEN_AFTER_S:
        service.contact, service.probes, service.is_polling = UNTRIED, 0, False
        service.trust = 0
        service.last_bytes[FORWARD] = service.last_bytes[BACKWARD] = service.last_start = 0
    service.requests = max(service.requests - weights.REQUESTS_LEAK * seconds, 0)
    service.logins = max(service.logins - weights.LOGINS_LEAK * seconds, 0)
    service.guesses = max(service.guesses - weights.GUESSES_LEAK * seconds, 0)
    service.holding = max(service.holding - weights.HOLDING_LEAK * seconds, 0)
    if _highest_level(service) == 0:
        service.since = report.time
    service.time = report.time
    keep(
        book.service_buckets,
        at,
        _highest_level(service) + _PROBED_WORTH * (service.probes > 0),
        report.time,
    )
    return service


@step
def _highest_level(service: Record) -> float:
    return max(max(service.requests, service.logins), max(service.guesses, service.holding))


@step
def test_scanning(book: Book, report: Record, keys: Keys, service: Record) -> Finding:
    """Only the first contact with a port counts, so retrying and reuse say nothing."""
    is_probe = report.traits & PROBE != 0
    service.probes += is_probe and not report.earlier_traits & PROBE
    is_suspect = is_probe and service.probes <= weights.MOST_SCAN_RETRIES and not report.new_repeats
    suspicion = SOURCE_TESTS if is_suspect and service.contact != USED else 0
    contact = PROBED if is_probe else USED
    if service.contact in (contact, USED):
        return Finding(suspicion, 0, report.time)
    # A probe that turns into a conversation takes its evidence back.
    sign, against = (1, 0.0) if is_probe else (-(service.contact == PROBED), weights.REAL_CONTACT)
    service.contact = contact

    ends, now = report.ends, report.time
    is_home = _is_home(book.home, ends.dst_high, ends.dst_low)
    weight = sign * weights.port_scan(report) + against
    scans, scan_since = weigh(book, keys.port_scan, weight, weights.SCAN_LEAK, now)
    weight = sign * weights.subnet_sweep(report, is_home) + against
    sweeps, sweep_since = weigh(book, keys.subnet_sweep, weight, weights.SCAN_LEAK, now)
    weight = sign * weights.wide_sweep(report, is_home) + against / 2
    roams, roam_since = weigh(book, keys.wide_sweep, weight, weights.WIDE_SWEEP_LEAK, now)
    passed = (PORT_SCAN if scans else 0) | (SWEEP if sweeps or roams else 0)
    return Finding(suspicion, passed if is_probe else 0, min(scan_since, sweep_since, roam_since))


@step
def _subnet(ends: Record) -> np.uint64:
    """A /24, or a /64 of IPv6."""
    is_short = is_ipv4(ends.dst_high, ends.dst_low)
    return digest(ends.dst_high, np.int64(ends.dst_low) >> _IPV4_HOST_BITS if is_short else 0)


@step
def _is_home(networks: np.ndarray, high: np.uint64, low: np.uint64) -> bool:
    for at in range(len(networks)):
        network_high, network_low, mask_high, mask_low = networks[at]
        if high & mask_high == network_high and low & mask_low == network_low:
            return True
    return False


@step
def test_flooding(book: Book, report: Record, keys: Keys) -> Finding:
    protocol = report.ends.protocol
    own_weight = weights.flood(report.traits, protocol)
    weight = own_weight - weights.flood(report.earlier_traits, protocol)
    weight += weights.FLOOD_REPEAT * report.new_repeats if report.traits & PROBE else 0
    passed, since = weigh(book, keys.flood, weight, weights.FLOOD_LEAK, report.time)
    is_suspect = own_weight > 0
    return Finding(FLOOD if is_suspect else 0, FLOOD if passed and is_suspect else 0, since)


@step
def test_repetition(book: Book, report: Record, service: Record) -> Finding:
    """Floods of requests, guessing, and connections held open."""
    requests = 0.0 if report.traits & PROBE else weights.REPEATED_REQUEST * report.new_repeats
    logins = guesses = 0.0
    held = np.int64(report.traits & HELD != 0) - np.int64(report.earlier_traits & HELD != 0)
    holding = weights.HELD_CONNECTION * held
    if report.traits & ~report.earlier_traits & DIALOGUE:
        if weights.takes_logins(report):
            logins = weights.login(report, service)
        elif requests == 0:
            requests, guesses = weights.request(report, service), weights.guess(report, service)
    if not report.earlier_traits & SEEN:
        service.is_polling = weights.is_polling(report, service)
        service.last_interval, service.last_start = report.start - service.last_start, report.start
    if report.traits & DIALOGUE or not weights.takes_logins(report):
        for side in (FORWARD, BACKWARD):
            service.last_bytes[side] = min(report.bytes[side], _LARGEST_SIZE)

    threshold = book.state[0].threshold
    service.requests = accumulate(service.requests, 0, requests, threshold)
    service.logins = accumulate(service.logins, 0, logins, threshold)
    service.guesses = accumulate(service.guesses, 0, guesses, threshold)
    service.holding = accumulate(service.holding, 0, holding, threshold)
    suspicion = _tests(requests > 0, logins > 0, guesses > 0, holding > 0)
    passed = _tests(
        service.requests >= threshold,
        service.logins >= threshold,
        service.guesses >= threshold,
        service.holding >= threshold,
    )
    return Finding(suspicion, passed & suspicion, service.since)


@step
def _tests(requests: bool, logins: bool, guesses: bool, holding: bool) -> int:
    return REQUESTS * requests | LOGINS * logins | GUESSES * guesses | HOLDING * holding


@step
def test_model(book: Book, report: Record, keys: Keys, service: Record) -> Finding:
    now = weights.model(report.traits, report.odds)
    suspicion = MODEL if now > 0 and report.traits & FLAGGED else 0
    weight = now - weights.model(report.earlier_traits, report.earlier_odds)
    if service.is_polling and weight > 0:
        return Finding(suspicion, 0, report.time)
    # Among very many flows, a run of false positives is bound to come.
    trust = service.trust
    service.trust = min(max(trust - weight, 0), weights.MOST_TRUST)
    weight = max(weight - trust, 0) if weight > 0 else weight
    if weight == 0:
        return Finding(suspicion, 0, report.time)
    passed, since = weigh(book, keys.model, weight, weights.MODEL_LEAK, report.time)
    return Finding(suspicion, suspicion if passed else 0, since)
