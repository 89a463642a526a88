"""Opens incidents when a test passes, and adds each suspect flow to the one it belongs to."""

import numpy as np

from ...shared.compiled import Record, RecordArray, kernel, routine, step
from ...shared.features.dialects import MICROS
from ...shared.hashing import digest
from ...shared.intrinsics import trailing_zeros
from ...shared.packets.layout import TCP, UDP
from .evidence import FLAGGED, PROBE, REFUSED, SEEN, STRAY, UNFINISHED
from .state import (
    HOLDING,
    LOGINS,
    MODEL,
    PAIR_TESTS,
    SAMPLES,
    SKETCH_BITS,
    SOURCE_TESTS,
    TARGET_TESTS,
    Book,
    Subject,
)
from .suspicion import (
    Finding,
    Keys,
    find_service,
    keys_of,
    test_flooding,
    test_model,
    test_repetition,
    test_scanning,
)
from .tracks import key_of

SOURCE, TARGET, PAIR = map(int, Subject)
_FAILED = UNFINISHED | REFUSED | STRAY
_NOT_FLOODS = LOGINS | HOLDING
_LARGE = 1000
_LULL = 5 * MICROS
_LEAD_IN = 2 * MICROS  # an attack's first flows may precede its evidence


@kernel
def take_reports(book: Book, reports: RecordArray, inputs: np.ndarray, at: int, until: int) -> int:
    """Take reports until one is later than `until` or there is news. Return where to go on."""
    state = book.state[0]
    while at < len(reports) and reports[at].time <= until and not state.news:
        report = reports[at]
        slot = _take(book, report)
        if slot:
            _join(book, slot, report)
            _keep_inputs(book, slot, report, inputs[:, at])
        at += 1
    return at


@step
def _take(book: Book, report: Record) -> int:
    """The slot of the incident that this flow belongs to, or 0."""
    keys = keys_of(report.ends)
    scan, flood = _find(book, SOURCE, keys), _find(book, TARGET, keys)
    flooding = Finding(0, 0, report.time)
    # A flood under way takes its flows at once, so that forged sources crowd out no other track.
    is_early = flood and not scan and report.traits & (UNFINISHED | STRAY)
    if is_early:
        flooding = test_flooding(book, report, keys)
        if flooding.passed:
            return _open_or_widen(book, flood, TARGET, report, keys, flooding)

    service = find_service(book, report, keys)
    scanning = test_scanning(book, report, keys, service)
    if scanning.passed or (scanning.suspicion and _is_under_way(book, scan, report)):
        return _open_or_widen(book, scan, SOURCE, report, keys, scanning)
    repeating = test_repetition(book, report, service)
    talking = _both(repeating, test_model(book, report, keys, service))
    pair = _find(book, PAIR, keys)
    if pair and book.incidents[pair].tests & _NOT_FLOODS and talking.suspicion & PAIR_TESTS:
        return _open_or_widen(book, pair, PAIR, report, keys, talking)

    found = _both(talking, flooding if is_early else test_flooding(book, report, keys))
    adds_to_flood = found.passed and _is_under_way(book, flood, report)
    if (found.passed & TARGET_TESTS or adds_to_flood) and not found.passed & _NOT_FLOODS:
        if pair and not flood and talking.suspicion:  # what looked like one attacker is a flood
            flood = _refile(book, pair, TARGET, keys)
        return _open_or_widen(book, flood, TARGET, report, keys, found)
    if found.passed or (pair and found.suspicion & (book.incidents[pair].tests | MODEL)):
        return _open_or_widen(book, pair, PAIR, report, keys, found)
    _remember(book, report, keys, found.suspicion | scanning.suspicion)
    return 0


@step
def _is_under_way(book: Book, slot: int, report: Record) -> bool:
    """After a lull, everyday failures must not join an incident and keep it open."""
    return slot != 0 and report.time - book.incidents[slot].active_at <= _LULL


@step
def _both(one: Finding, other: Finding) -> Finding:
    since = min(one.since, other.since)
    if (one.passed == 0) != (other.passed == 0):
        since = one.since if one.passed else other.since
    return Finding(one.suspicion | other.suspicion, one.passed | other.passed, since)


@step
def _remember(book: Book, report: Record, keys: Keys, suspicion: int) -> None:
    if suspicion:
        state = book.state[0]
        at = state.recent & (len(book.recent) - 1)
        entry = book.recent[at]
        entry.time, entry.suspicion = report.time, suspicion
        entry.source, entry.target = keys.source, keys.target
        book.recent_reports[at] = report
        state.recent += 1


@step
def _subject_key(subject: int, keys: Keys) -> np.uint64:
    source = keys.source if subject != TARGET else np.uint64(0)
    return key_of(source, keys.target if subject != SOURCE else np.uint64(0))


@step
def _position(book: Book, key: np.uint64) -> int:
    listed = book.directory_keys
    at = np.int64(key) & (len(listed) - 1)
    while listed[at] != 0 and listed[at] != key:
        at = (at + 1) & (len(listed) - 1)
    return at  # pyright: ignore[reportReturnType]


@step
def _find(book: Book, subject: int, keys: Keys) -> int:
    if book.state[0].open == 0:
        return 0
    return int(book.directory[_position(book, _subject_key(subject, keys))])


@step
def _list(book: Book, key: np.uint64, slot: int) -> None:
    at = _position(book, key)
    book.directory_keys[at], book.directory[at] = key, slot


@kernel
def unlist(book: Book, slot: int) -> None:
    """Take an incident out of the directory, and list afresh those that had stepped over it."""
    at, is_first = _position(book, book.incidents[slot].key), True
    while book.directory_keys[at] != 0:
        key, other = book.directory_keys[at], book.directory[at]
        book.directory_keys[at] = book.directory[at] = 0
        if not is_first:
            _list(book, key, other)
        at, is_first = (at + 1) & (len(book.directory) - 1), False


@step
def _file(book: Book, slot: int, subject: int, keys: Keys) -> None:
    incident = book.incidents[slot]
    incident.subject, incident.key = subject, _subject_key(subject, keys)
    _list(book, incident.key, slot)


@step
def _refile(book: Book, slot: int, subject: int, keys: Keys) -> int:
    unlist(book, slot)
    _file(book, slot, subject, keys)
    return slot


@routine
def _open_or_widen(
    book: Book, slot: int, subject: int, report: Record, keys: Keys, found: Finding
) -> int:
    state = book.state[0]
    tests = SOURCE_TESTS if subject == SOURCE else TARGET_TESTS if subject == TARGET else PAIR_TESTS
    if not slot:
        slot = book.free_slots[state.open]
        state.open += 1
        state.opened += 1
        book.incidents[slot] = book.incidents[0]
        incident = book.incidents[slot]
        incident.serial, incident.ends = state.opened, report.ends
        incident.first, incident.last = report.start, report.last
        _file(book, slot, subject, keys)
    incident = book.incidents[slot]
    if found.passed & tests & ~incident.tests:
        incident.tests |= found.passed & tests
        state.news = slot
        claimed = tests if subject == SOURCE else incident.tests | MODEL
        _join_recent(book, slot, claimed, found.since - _LEAD_IN, report.ends.protocol)
    return slot


@step
def _join_recent(book: Book, slot: int, tests: int, since: int, protocol: int) -> None:
    """The flows that built up the evidence are part of the incident too."""
    incident, newest, wrap = book.incidents[slot], book.state[0].recent, len(book.recent) - 1
    oldest = newest
    while oldest > max(newest - wrap, 0) and book.recent[oldest - 1 & wrap].time >= since:
        oldest -= 1
    for at in range(oldest, newest):
        entry, report = book.recent[at & wrap], book.recent_reports[at & wrap]
        is_about = entry.suspicion & tests and _subject_key(incident.subject, entry) == incident.key
        if is_about and (incident.subject != TARGET or report.ends.protocol == protocol):
            entry.suspicion = 0
            _join(book, slot, report)


@routine
def _join(book: Book, slot: int, report: Record) -> None:
    incident, ends = book.incidents[slot], report.ends
    incident.active_at = max(incident.active_at, report.time)
    incident.first = min(incident.first, report.start)
    incident.last = max(incident.last, report.last)
    incident.packets += report.new_packets
    incident.flagged += report.traits & FLAGGED != 0
    incident.failed += report.traits & _FAILED != 0
    mark, place = digest(report.id, incident.serial), report.id & (len(book.counted) - 1)
    # In a large flood the marks are soon overwritten, but a probe has joined from the start.
    was_probe = report.earlier_traits & report.traits & PROBE and incident.flows > _LARGE
    if report.earlier_traits & SEEN and (book.counted[place] == mark or was_probe):
        incident.flagged -= report.earlier_traits & FLAGGED != 0
        incident.failed -= report.earlier_traits & _FAILED != 0
        return
    book.counted[place] = mark
    incident.flows += 1
    incident.packets += report.packets[0] + report.packets[1] - report.new_packets
    incident.protocols[ends.protocol] = 1
    first = incident.ends
    _note_host(incident.sources, ends.src_high, ends.src_low, first.src_high, first.src_low)
    _note_host(incident.targets, ends.dst_high, ends.dst_low, first.dst_high, first.dst_low)
    _vote_for_leader(incident, report)
    if ends.protocol in (TCP, UDP):
        byte, bit = ends.dst_port >> 3, 1 << (ends.dst_port & 7)
        incident.port_count += incident.ports[byte] & bit == 0
        incident.ports[byte] |= bit
    if incident.sample_count < SAMPLES:
        incident.samples[incident.sample_count] = report
        incident.sample_count += 1


@step
def _vote_for_leader(incident: Record, report: Record) -> None:
    """Boyer and Moore's vote finds the source of most flows, if one source has most."""
    if incident.lead == 0:
        incident.leader = report
    ends, leader = report.ends, incident.leader.ends
    is_same = ends.src_high == leader.src_high and ends.src_low == leader.src_low
    incident.lead += 1 if is_same else -1


@step
def _note_host(
    hosts: Record, high: np.uint64, low: np.uint64, first_high: np.uint64, first_low: np.uint64
) -> None:
    """Widen the network that holds them all, and update a HyperLogLog sketch."""
    hosts.differing[0] |= high ^ first_high
    hosts.differing[1] |= low ^ first_low
    mark = np.int64(digest(digest(high, low), SKETCH_BITS))
    register = mark & (1 << SKETCH_BITS) - 1
    rank = trailing_zeros(mark >> SKETCH_BITS | 1 << 62 - SKETCH_BITS) + 1
    hosts.sketch[register] = max(hosts.sketch[register], rank)


@step
def _keep_inputs(book: Book, slot: int, report: Record, inputs: np.ndarray) -> None:
    incident = book.incidents[slot]
    if report.traits & FLAGGED and incident.explained_count < SAMPLES and len(inputs):
        for at in range(len(inputs)):
            book.explained[slot, incident.explained_count, at] = inputs[at]
        incident.explained_count += 1
