"""Each fault must end, once repeats are removed, in the verdicts of an undisturbed run."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import pytest
from kafka.structs import OffsetAndMetadata, TopicPartition
from kafka_rig import eventually, incidents_in, lines_in, packet_messages, verdicts_in

from flowsieve.online.kafka.envelope import Envelope
from flowsieve.shared.model import load_bundle, save_bundle

OFTEN = ("--kafka-commit-every", 0.2)


class Feeder:
    """Publishes the day's capture a part at a time."""

    def __init__(self, broker, topic, day):
        self._broker, self._topic, self._count = broker, topic, broker.create(topic)
        self._messages = packet_messages(day.capture, self._count, rounds=60)
        self._at = self.packets = 0

    def send_until(self, share):
        until = round(len(self._messages) * share) // self._count * self._count
        part, self._at = self._messages[self._at : until], until
        self._broker.send(self._topic, part)
        self.packets += sum(Envelope(value).get("rows", int) for _, value in part)

    def is_committed(self):
        commits = self._broker.commits(self._topic) or {}
        return sum(json.loads(each.metadata)["resume"] for each in commits.values()) == self._at


def has_read(watcher, packets):
    watcher.until(lambda: watcher.metric("packets_total") == packets)


def test_kill_and_restart(real_broker, topic, watch, day):
    feeder = Feeder(real_broker, topic, day)
    feeder.send_until(0.5)
    first = watch(real_broker, topic, "--kafka-until-end").ends()
    assert first.summary["flows_open"] > 100
    feeder.send_until(0.6)
    second = watch(real_broker, topic, *OFTEN)
    second.until(feeder.is_committed)
    second.kill()
    before = feeder.packets
    feeder.send_until(0.8)
    third = watch(real_broker, topic, "--kafka-commit-every", 3600)
    has_read(third, feeder.packets - before)
    third.kill()
    feeder.send_until(1)
    last = watch(real_broker, topic, "--kafka-until-end").ends()

    assert verdicts_in(third.verdicts).keys() & verdicts_in(last.verdicts).keys()
    assert verdicts_in(*(each.verdicts for each in (first, second, third, last))) == day.verdicts
    assert last.summary["kafka"] == {}


def test_a_second_member_joins_and_leaves_and_the_sweep_is_one_incident(
    real_broker, topic, watch, day
):
    feeder = Feeder(real_broker, topic, day)
    feeder.send_until(0.3)
    first = watch(real_broker, topic, "--labels", day.rules)
    has_read(first, feeder.packets)
    second = watch(real_broker, topic, "--labels", day.rules)
    second.says("reading partitions")
    for share in range(32, 55, 2):  # the sweep begins in here, and outlasts the second member
        feeder.send_until(share / 100)
    first.until(lambda: first.metric("group_packets_total") == feeder.packets)
    assert second.metric("packets_total") > 0
    assert (first.metric("group_members"), second.metric("kafka_leader")) == (2, 0)
    second.stop()
    feeder.send_until(1)
    first.until(lambda: first.metric("group_confusion_total") == len(day.verdicts))
    first.stop()

    assert verdicts_in(first.verdicts, second.verdicts) == day.verdicts
    assert len(lines_in(first.verdicts + second.verdicts)) == len(day.verdicts)
    sweeps = [
        [
            each["flows"]
            for each in incidents_in(text, "closed")
            if "203.0.113.30" in each["sources"]
        ]
        for text in (first.events + second.events, day.events)
    ]
    assert len(sweeps[0]) == 1
    assert int(sweeps[0][0][0]) == pytest.approx(int(sweeps[1][0][0]), rel=0.05)


def test_the_broker_goes_down_and_comes_back(broker, topic, watch, day):
    if broker.down is None:
        pytest.skip("FLOWSIEVE_TEST_KAFKA_CONTROL does not say how to stop this broker")
    feeder = Feeder(broker, topic, day)
    feeder.send_until(0.5)
    watcher = watch(broker, topic, *OFTEN)
    has_read(watcher, feeder.packets)
    broker.down()
    try:
        watcher.says("waiting for the broker")
    finally:
        broker.up()
    feeder.send_until(1)
    watcher.until(lambda: len(verdicts_in(watcher.verdicts)) >= len(day.verdicts))
    assert verdicts_in(watcher.stop().verdicts) == day.verdicts


def test_a_publisher_outlasts_an_outage(flowsieve, mock_broker, topic, watch, day):
    arguments = "publish", day.capture, "--speed", 100, "--to", mock_broker.url(topic)
    with ThreadPoolExecutor() as pool:
        published = pool.submit(flowsieve, *arguments, *mock_broker.flags)
        eventually(lambda: published.done() or mock_broker.read(topic))
        mock_broker.down()
        wait([published], timeout=2)
        mock_broker.up()
        published.result()
    watcher = watch(mock_broker, topic, "--kafka-until-end").ends()
    assert verdicts_in(watcher.verdicts) == day.verdicts


def test_bad_and_repeated_messages_and_a_model_swap(broker, topic, watch, day, tmp_path):
    model, bundle = tmp_path / "model.fsm", load_bundle()
    save_bundle(bundle, model)
    messages = packet_messages(day.capture, broker.create(topic), rounds=60)
    half = len(messages) // 2
    damaged = [(number, value[:-20] + bytes(20)) for number, value in messages[half : half + 3]]
    broker.send(topic, messages[:half] + damaged + messages[half - 5 : half])
    watcher = watch(broker, topic, "--model", model)
    watcher.until(lambda: watcher.metric("verdicts_total"))

    jumpy = replace(bundle, threshold=1e-12)  # flags everything
    save_bundle(jumpy, model)
    watcher.process.send_signal(signal.SIGUSR2)
    broker.send(topic, messages[half : half + 40])
    watcher.says(f"now serving model {jumpy.model_id}")
    broker.send(topic, messages[half + 40 :])
    watcher.until(lambda: watcher.metric("verdicts_total") == len(day.verdicts))
    watcher.stop()

    found = verdicts_in(watcher.verdicts)
    scores = [{id: each[0] for id, each in table.items()} for table in (found, day.verdicts)]
    assert scores[0] == scores[1]
    assert found != day.verdicts
    assert watcher.summary["records_rejected"] == {"malformed": 3}
    assert watcher.summary["kafka"] == {"repeated_message": 5}


def test_no_offset_passes_output_that_was_not_written(broker, topic, watch, day):
    Feeder(broker, topic, day).send_until(1)
    piped = watch(broker, topic, "--kafka-commit-every", 3600, verdicts="-")
    piped.process.stdout.close()
    assert "standard output: cannot write: Broken pipe" in piped.ends(exit_code=1).log
    assert not broker.commits(topic)
    if os.path.exists("/dev/full"):
        full = watch(broker, topic, *OFTEN, "--flow-events", out="/dev/full").ends(exit_code=1)
        assert "No space left" in full.log
    assert verdicts_in(watch(broker, topic, "--kafka-until-end").ends().verdicts) == day.verdicts


def test_without_its_checkpoint_a_member_loses_no_flow_and_says_so(real_broker, topic, watch, day):
    feeder = Feeder(real_broker, topic, day)
    feeder.send_until(0.7)
    first = watch(real_broker, topic, "--kafka-until-end").ends()
    commits = {}
    for number, commit in real_broker.commits(topic).items():
        note = json.loads(commit.metadata)
        assert 0 < commit.offset < note["resume"]
        note["state"][1:3] = 10**9, 10**9
        place = TopicPartition(topic, number)
        commits[place] = OffsetAndMetadata(commit.offset, json.dumps(note), -1)
    with real_broker.cluster.consumer(group_id=topic) as consumer:
        consumer.commit(commits)
    feeder.send_until(1)
    second = watch(real_broker, topic, "--kafka-until-end").ends()

    assert second.summary["kafka"] == {"checkpoint_lost": len(commits)}
    found = verdicts_in(second.verdicts) | verdicts_in(first.verdicts)
    # A flow that resumes one of before the replay may face the other way, under another id.
    assert len(day.verdicts.items() - found.items()) < 0.05 * len(day.verdicts)
    assert len(found) >= len(day.verdicts)
