"""Messages and checkpoints, with no broker."""

import json
from collections import Counter, namedtuple
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka_rig import packet_messages

from flowsieve.demo import traffic as synthetic
from flowsieve.online.judge import Judge
from flowsieve.online.kafka import messages
from flowsieve.online.kafka.checkpoints import freeze, thaw
from flowsieve.online.kafka.envelope import BadMessage, Envelope, fields_of, pack
from flowsieve.online.kafka.json_cells import Cutter, Texts
from flowsieve.online.kafka.json_records import JsonRecords
from flowsieve.online.kafka.messages import Origin, Packets, read_packets
from flowsieve.online.kafka.partition import ABANDONED_AFTER, Limits, Partition
from flowsieve.online.kafka.recordings import Recordings, split_by_hosts
from flowsieve.online.settings import WatchSettings
from flowsieve.shared.batch import Categories, FlowBatch
from flowsieve.shared.features import DIALECTS, FEATURES, MICROS, Metering
from flowsieve.shared.meter import Meter, PacketAccount, checkpoint
from flowsieve.shared.model import load_bundle
from flowsieve.shared.packets.layout import PACKET

BUNDLE = load_bundle()
START = 1_700_000_000 * MICROS
Message = namedtuple("Message", "value")


def packets_of(rows):
    """From (seconds after the start, source, target, TCP flags)."""
    packets = np.zeros(len(rows), PACKET)
    ends = packets["ends"]
    seconds, ends["src_low"], ends["dst_low"], packets["flags"] = np.array(rows).reshape(-1, 4).T
    packets["time"], ends["protocol"], packets["payload"] = START + seconds * MICROS, 6, 10
    return packets


def talks(steps):
    host, flags = st.integers(1, 3), st.sampled_from([0x02, 0x12, 0x10, 0x11, 0x04])
    rows = st.lists(st.tuples(st.sampled_from(steps), host, host, flags), min_size=1, max_size=40)

    def in_time(rows):
        rows = np.array(rows)
        rows[:, 0] = rows[:, 0].cumsum()
        return packets_of(rows)

    return rows.map(in_time)


def rows_of(batches):
    fields = [dict(fields_of(batch.rows, "")) for batch in batches]
    names = [name for name in fields[0] if name not in (".slot", ".origin.hash")] if fields else []
    return {name: np.concatenate([each[name] for each in fields]).tolist() for name in names}


@given(
    talks([0, 0, 1, 3, 70, 4000]),
    st.integers(1, 40),
    st.sampled_from(list(DIALECTS)),
    st.sampled_from([2, 50]),
)
def test_a_restored_meter_carries_on_as_if_nothing_had_happened(packets, cut, dialect, limit):
    metering = Metering(dialect)
    meter = Meter(metering, snapshots=True, max_flows=limit)
    [*meter.add(packets[:cut].copy()), *meter.advance(START)]
    restored = checkpoint.restore(checkpoint.save(meter)[0], metering, limit)
    assert rows_of(restored.run([packets[cut:].copy()])) == rows_of(meter.run([packets[cut:]]))


@given(talks([0, 1, 1, 50, 1000, -1000]), st.integers(0, 40))
def test_the_publisher_treats_jumps_in_time_as_the_meter_does(packets, cut):
    recordings, runs = Recordings(120 * MICROS), [[]]
    parts = [packets[:cut].copy(), packets[cut:].copy()]
    for piece in [*recordings.add(parts[0]), *recordings.add(parts[1]), *recordings.release()]:
        runs.append([]) if piece is None else runs[-1].append(piece)
    through = rows_of(batch for run in runs for batch in Meter(Metering(), max_flows=50).run(run))
    direct = rows_of(Meter(Metering(), max_flows=50).run([packets]))
    for name in (".origin.start", ".last", ".packets"):
        assert through[name] == direct[name]


@given(talks([1]), st.integers(1, 9))
def test_a_pair_of_hosts_stays_in_one_partition_and_in_order(packets, count):
    parts, places = split_by_hosts(packets, count), {}
    assert (len(parts), sum(map(len, parts))) == (count, len(packets))
    for number, part in enumerate(parts):
        assert (np.diff(part["time"]) > 0).all()
        for pair in part["ends"][["src_low", "dst_low"]].tolist():
            assert places.setdefault(frozenset(pair), number) == number


def test_every_field_that_the_meter_reads_is_sent():
    names = {name.rpartition(".")[2] for name, _ in fields_of(np.zeros(0, PACKET), "")}
    assert names - {"fingerprint"} == messages.PACKET_COLUMNS.keys()


@pytest.fixture(scope="module")
def message(tmp_path_factory):
    capture = tmp_path_factory.mktemp("short") / "short.pcap"
    synthetic.write_capture(capture, synthetic.Traffic(seconds=1))
    return packet_messages(capture, 1)[0][1]


@settings(max_examples=400)
@given(st.data())
def test_a_damaged_message_is_refused_or_can_be_metered(message, data):
    damaged = bytearray(message)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(message) - 1))
        damaged[at] = data.draw(st.sampled_from(b'0159-.[]{}",fu\x00\xff'))
    with suppress(BadMessage):
        envelope = Envelope(bytes(damaged))
        origin, batch = Origin.of(envelope), read_packets(envelope, BUNDLE.metering.switches)
        partition = Partition(0, BUNDLE.metering, Limits(100, 1))
        list(partition.take(origin, batch, 0, Judge(BUNDLE), Counter()))
        assert partition.account().counts["packets"] >= len(batch.packets)


@pytest.mark.parametrize(
    ("header", "columns", "reason"),
    [
        ({"dialect": "cic2017"}, {}, "wrong_dialect"),
        ({"rows": 10**9}, {}, "too_large"),
        ({"rows": 2}, {}, "malformed"),
        ({"clock": -1}, {}, "malformed"),
        ({"skipped": {"non_ip": "many"}}, {}, "malformed"),
        ({}, {"time": np.array([-5])}, "malformed"),
        ({}, {"protocol": np.array([47], "u1")}, "malformed"),
        ({}, {"payload": np.array([1.5])}, "malformed"),
        ({}, {"bomb": np.zeros(65 << 20, "u1")}, "too_large"),
    ],
)
def test_impossible_packets_are_refused(header, columns, reason):
    usual = {"dialect": "fixed2022", "rows": 1, "clock": START}
    data = pack(usual | header, messages.packet_columns(packets_of([0, 1, 2, 2])) | columns)
    with pytest.raises(BadMessage) as raised:
        read_packets(Envelope(data), DIALECTS["fixed2022"])
    assert raised.value.reason == reason


def test_records_keep_their_text_labels_and_gaps():
    service = Categories(np.array([2, -1, 0]), ["http", "unused", "ssh"])
    columns = {"service": service, "count": np.array([1, np.nan, 1e300])}
    sent = FlowBatch(3, columns, Categories(np.array([-1, 0, 0]), ["BENIGN"]))
    batch = messages.read_records(Envelope(pack(*messages.record_parts(sent))), columns)
    assert batch.columns["service"].equals("ssh").tolist() == [True, False, False]
    assert batch.labels.equals("BENIGN").tolist() == [False, True, True]
    np.testing.assert_equal(batch["count"], [1, np.nan, np.inf])


class Sensors:
    def __init__(self, most=10):
        self.partition, self.events = Partition(0, BUNDLE.metering, Limits(100, most)), Counter()

    def hear(self, run, second, sent=0, is_last=False):
        """Return how many flows a packet at this second finishes."""
        batch = Packets(
            packets_of([second, 1, 2, 2]), START + second * MICROS, is_last, PacketAccount()
        )
        taken = self.partition.take(Origin(run, run, 0, sent), batch, 0, Judge(BUNDLE), self.events)
        return sum(len(judged.verdicts or ()) for _, judged in taken)


def test_a_sensor_that_runs_ahead_finishes_no_flow_of_another():
    sensors = Sensors()
    assert [sensors.hear("slow", 0), sensors.hear("fast", 10**6, sent=10**15)] == [0, 0]
    assert sensors.hear("slow", 121) == 1


def test_sensors_are_given_up_when_gone_or_too_many():
    sensors = Sensors(most=2)
    assert [sensors.hear(run, 0) for run in "abc"] == [0, 0, 1]
    assert sensors.hear("c", 1, sent=ABANDONED_AFTER + 1) == 1
    assert sensors.events == {"sensor_evicted": 1, "sensor_abandoned": 1}
    assert list(sensors.partition.runs) == ["c"]


def test_a_checkpoint_of_other_time_outs_is_refused():
    sensors = Sensors()
    sensors.hear("a", 0)
    other = Partition(0, Metering(flow_timeout=60), Limits(100, 10))
    with pytest.raises(BadMessage, match="time-outs"):
        thaw(freeze(sensors.partition), other)
    assert not other.runs


def parse(*records):
    faults, rows = [], []
    reader = JsonRecords(BUNDLE, WatchSettings(), lambda _, fault: faults.append(fault.reason))
    for batch, kept in reader.parse([Message(json.dumps(each).encode()) for each in records]):
        assert len(batch) == len(kept)
        labels = batch.labels or Categories(np.full(len(batch), -1), [])
        names = [[*labels.names, None][code] for code in labels.codes]
        rows += zip(batch[BUNDLE.features[0]].tolist(), names, strict=True)
    return rows, faults


def record(first=1, **more):
    return dict.fromkeys(BUNDLE.features, 1) | {BUNDLE.features[0]: first} | more


def test_json_in_any_spelling_and_with_odd_values():
    spelled = {FEATURES[name].headings["fixed2022"]: 4 for name in BUNDLE.features}
    rows, faults = parse(
        *(record(), record("2"), record(float("inf")), record("lots"), record([1])),
        *(spelled, record(5, Label="normal"), record(6, Label="DDoS"), record(7, Label="3")),
        *(record(8, extra={"nested": []}), record(9, **{'a"b': 1}), record(10**400)),
    )
    assert sorted(rows, key=lambda row: row[0]) == [
        *((1, None), (2, None), (4, None), (5, "BENIGN"), (6, "DDoS"), (7, None), (8, None)),
        *((9, None), (np.inf, None), (np.inf, None)),
    ]
    assert sorted(faults) == ["bad_value", "malformed"]


KEYS = st.sampled_from([*BUNDLE.features[:2], "label", "Src IP", "dst_ip", "timestamp", "at0", ""])
VALUES = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12)
)


@given(st.dictionaries(KEYS | st.text(max_size=5), VALUES | st.sampled_from(["Label", [], {}])))
def test_no_json_message_costs_its_neighbours(changes):
    rows, faults = parse(record(123456), record() | changes, record(654321))
    assert {(123456, None), (654321, None)} <= set(rows)
    assert len(rows) + len(faults) == 3


@given(
    st.lists(st.lists(VALUES, min_size=3, max_size=3), min_size=1),
    st.sampled_from([None, 1]),
    st.integers(0, 60),
)
def test_the_cutter_agrees_with_a_real_parser_or_declines(rows, indent, cut):
    keys = ["a", "a longer key", "b"]
    values = [json.dumps(dict(zip(keys, row, strict=True)), indent=indent).encode() for row in rows]
    values.append(values[0][:-1][:cut])
    fits, cells = Cutter(keys, [0, 2]).cut(Texts(values), np.arange(len(values)))
    assert fits.tolist() == [b"\\" not in value for value in values[:-1]] + [False]
    for at, column in cells.items():
        kept = [row[at] for row, is_kept in zip(rows, fits, strict=False) if is_kept]
        assert column.to_pylist() == ["" if v is None else json.dumps(v).strip('"') for v in kept]
