"""`publish` and `watch`, through a broker."""

import csv
import json
import os
from urllib.error import HTTPError

import pytest
from kafka_rig import incidents_in, lines_in, packet_messages, verdicts_in

from flowsieve.demo import traffic as synthetic


def headlines(events):
    return sorted(each["summary"] + each["flows"] for each in incidents_in(events, "closed"))


def test_a_published_capture_gives_the_verdicts_and_incidents_of_the_file(
    flowsieve, broker, topic, watch, day
):
    flowsieve("publish", day.capture, "--to", broker.url(topic), *broker.flags)
    outputs = {name: broker.url(f"{topic}-{name}") for name in ("out", "verdicts")}
    watcher = watch(broker, topic, "--kafka-until-end", **outputs).ends()

    assert verdicts_in(broker.text(f"{topic}-verdicts")) == day.verdicts
    assert (watcher.summary["packets"], watcher.summary["flows"]) == (
        day.packets,
        len(day.verdicts),
    )
    events = broker.text(f"{topic}-out")
    assert len(headlines(events)) >= 2
    assert headlines(events) == headlines(day.events)
    ids = [each["alert"]["metadata"]["event_id"][0] for each in lines_in(events) if "alert" in each]
    assert len(set(ids)) == len(ids)


def test_batches_and_json_give_the_verdicts_of_the_file_and_bad_messages_are_set_aside(
    flowsieve, broker, topic, watch, day, tmp_path
):
    table = tmp_path / "file.jsonl"
    flowsieve("watch", day.records, "--verdicts", table)
    flowsieve("publish", day.records, "--to", broker.url(topic), *broker.flags)
    with day.records.open() as file:
        objects = [json.dumps(row).encode() for row in csv.DictReader(file)][:400]
    bad = [b"", b"\xff\x00", b"[1]", b'{"Flow Duration": 1}', b"\x89FSV\x09....", objects[0][:-9]]
    broker.send(topic, enumerate(objects[:200] + bad + objects[200:]))
    dead = f"{topic}-dead"
    watcher = watch(broker, topic, "--kafka-until-end", "--kafka-dead-letters", dead).ends()

    expected = verdicts_in(table.read_text())
    assert verdicts_in(watcher.verdicts) == expected
    assert watcher.summary["flows"] == watcher.summary["flows_labelled"] == len(expected) + 400
    reasons = {"malformed": 4, "missing_column": 1, "unknown_version": 1}
    assert watcher.summary["records_rejected"] == reasons
    assert sorted(message.value for message in broker.read(dead)) == sorted(bad)
    assert f"{topic}, partition" in watcher.log


def test_a_missing_topic_is_named_then_a_silent_scan_alerts_and_feedback_gives_accuracy(
    broker, topic, watch, tmp_path
):
    labels = f"{topic}-labels"
    watcher = watch(broker, topic, "--feedback", broker.url(labels))
    watcher.says("no such topic", times=2)
    with pytest.raises(HTTPError, match="503"):
        watcher.get("/readyz")

    scan = synthetic.HostSweep("203.0.113.9", "10.1.0.0/24", size=256, seconds=0.3)
    capture = tmp_path / "scan.pcap"
    synthetic.write_capture(capture, synthetic.Traffic(rate=0, seconds=1, attacks=(scan,)))
    count = broker.create(topic)
    messages = packet_messages(capture, count, rounds=2)
    broker.send(topic, messages[:-count])  # the publisher dies before it can say goodbye
    watcher.until(lambda: incidents_in(watcher.events))
    assert "200" in watcher.get("/readyz")
    assert not watcher.verdicts  # the wall clock finishes no flow

    broker.send(topic, messages[-count:])
    watcher.until(lambda: len(lines_in(watcher.verdicts)) == 256)
    rows = lines_in(watcher.verdicts)[:10]
    told = [json.dumps({"flow_id": row["flow_id"], "label": "PortScan"}) for row in rows[:5]]
    told += [f"{row['community_id']},PortScan" for row in rows[5:]]
    broker.send(labels, enumerate(map(str.encode, [*told, "nonsense"])))
    watcher.until(lambda: watcher.metric("confusion_total") == 10)
    caught = sum(row["verdict"] == "attack" for row in rows)
    assert watcher.metric("accuracy_ratio") == watcher.metric("group_accuracy_ratio") == caught / 10
    watcher.until(lambda: watcher.metric("kafka_consumer_lag_records", topic=topic) == 0)
    assert watcher.stop().summary["records_rejected"] == {"bad_feedback": 1}
    assert len(incidents_in(watcher.events)) == 1


def test_the_protocol_version_is_found_without_being_told(flowsieve, mock_broker, topic, day):
    environment = {name: value for name, value in os.environ.items() if "KAFKA" not in name}
    flowsieve("publish", day.capture, "--to", mock_broker.url(topic), env=environment)
    assert mock_broker.read(topic)


def test_a_refused_delivery_fails_the_publisher(flowsieve, mock_broker, mock, topic, day):
    produce, message_too_large = 0, 10
    mock.fail_next(produce, message_too_large)
    to = mock_broker.url(topic)
    done = flowsieve("publish", day.capture, "--to", to, *mock_broker.flags, exit_code=1)
    assert f"{topic}: a message was not delivered" in done.stderr
