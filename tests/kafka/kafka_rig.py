"""A broker, and `watch` processes that read from it."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cached_property, partial
from urllib.request import ProxyHandler, build_opener

import numpy as np
from kafka.errors import KafkaError
from kafka.structs import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from flowsieve.online.kafka.cluster import Cluster
from flowsieve.online.kafka.publisher import PacketInput, Run
from flowsieve.online.kafka.sender import Sender
from flowsieve.online.kafka.settings import KafkaSettings, Topic
from flowsieve.shared.model import load_bundle
from flowsieve.shared.packets import CaptureFiles
from flowsieve.shared.packets.layout import PACKET

PATIENCE_S = 180  # only a failing test waits this long, or one that must compile


def eventually(condition, explain=str):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)
    return result


def lines_in(text):
    """Without a line that a kill has cut short."""
    return [json.loads(line) for line in text.splitlines() if line.endswith("}")]


def verdicts_in(*texts):
    """By flow id. Repeats must agree."""
    found = {}
    for row in (row for text in texts for row in lines_in(text)):
        verdict = row["score"], row["verdict"], row["class"], row.get("src_ip")
        assert found.setdefault(row["flow_id"], verdict) == verdict
    return found


def incidents_in(text, state="open"):
    alerts = [event["alert"]["metadata"] for event in lines_in(text) if "alert" in event]
    return [alert for alert in alerts if alert["incident_state"] == [state]]


class Recorder:
    """Takes the place of a `Sender`, so that a test can choose when each message is sent."""

    def __init__(self, partitions):
        self.partitions, self.messages = lambda topic: partitions, []

    def send(self, topic, partition, value):
        self.messages.append((partition, value))


class InRounds(CaptureFiles):
    rounds = 1

    def __iter__(self):
        return iter(
            np.array_split(np.concatenate([*super().__iter__()], dtype=PACKET), self.rounds)
        )


def packet_messages(capture, partitions, rounds=1):
    """What `publish` would send, as (partition, value), if the packets came in so many rounds."""
    recorder, metering = Recorder(partitions), load_bundle().metering
    source = InRounds([capture], metering.switches)
    packets = PacketInput(source, metering, threading.Event())
    source.rounds, packets.round_size = rounds, 0
    packets.publish(lambda: Run(recorder, None, {"sensor": "test", **packets.header}), str)
    return recorder.messages


class Broker:
    def __init__(self, servers, version, down=None, up=None):
        self.servers, self.down, self.up = servers, down, up
        self.flags = ["--kafka-api-version", version] if version else []
        settings = KafkaSettings(kafka_api_version=version)
        self.cluster = Cluster(tuple(servers.split(",")), settings)

    @classmethod
    def from_environment(cls):
        control = os.environ.get("FLOWSIEVE_TEST_KAFKA_CONTROL")
        switches = [partial(subprocess.check_call, [control, to]) for to in ("stop", "start")]
        version = os.environ.get("FLOWSIEVE_KAFKA_API_VERSION")
        return cls(os.environ["FLOWSIEVE_TEST_KAFKA"], version, *(switches if control else ()))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if "_sender" in vars(self):
            self._sender.close()

    @cached_property
    def _sender(self):
        return Sender(self.cluster, threading.Event())

    def url(self, topic):
        return f"kafka://{self.servers}/{topic}"

    def create(self, topic):
        return self._sender.partitions(Topic((self.servers,), topic))

    def send(self, topic, messages):
        count = self.create(topic)
        for partition, value in messages:
            self._sender.send(Topic((self.servers,), topic), partition % count, value)
        self._sender.flush()

    def read(self, topic):
        places = [TopicPartition(topic, number) for number in range(self.create(topic))]
        with self.cluster.consumer() as consumer:
            consumer.assign(places)
            ends, found = consumer.end_offsets(places), []
            while any(consumer.position(place) < end for place, end in ends.items()):
                found += [each for part in consumer.poll(100).values() for each in part]
        return found

    def text(self, topic):
        return "\n".join(message.value.decode() for message in self.read(topic))

    def commits(self, topic):
        places = [TopicPartition(topic, number) for number in range(self.create(topic))]
        with self.cluster.consumer(group_id=topic) as consumer, suppress(KafkaError):
            found = {place.partition: consumer.committed(place, True) for place in places}
            return {number: commit for number, commit in found.items() if commit}


class Watcher:
    def __init__(self, broker, topic, folder, arguments, outputs):
        folder.mkdir()
        self._folder = folder
        names = {"out": "eve.json", "verdicts": "verdicts.jsonl", "summary": "summary.json"}
        outputs = {flag: folder / name for flag, name in names.items()} | outputs
        command = [sys.executable, "-m", "flowsieve", "watch", broker.url(topic), *broker.flags]
        command += ["--metrics", "0", "--kafka-group", topic, "--kafka-session-timeout", "6"]
        command += [word for flag, to in outputs.items() for word in (f"--{flag}", to)]
        with (folder / "log").open("w") as log:
            words = [*map(str, command), *map(str, arguments)]
            self.process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log)

    def _text(self, name):
        return (self._folder / name).read_text() if (self._folder / name).exists() else ""

    log = property(lambda self: self._text("log"))
    events = property(lambda self: self._text("eve.json"))
    verdicts = property(lambda self: self._text("verdicts.jsonl"))
    summary = property(lambda self: json.loads(self._text("summary.json")))

    def until(self, condition):
        def check():
            result = condition()
            assert result or self.process.poll() is None, self.log
            return result

        return eventually(check, lambda: self.log)

    def says(self, words, times=1):
        self.until(lambda: self.log.count(words) >= times)

    def get(self, path):
        address = self.until(lambda: re.search(r"metrics at (\S+)/metrics", self.log))[1]
        with build_opener(ProxyHandler({})).open(address + path, timeout=PATIENCE_S) as answer:
            return answer.read().decode()

    def metric(self, name, **labels):
        """The sum of the matching series, or None."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == f"flowsieve_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def ends(self, exit_code=0):
        assert self.process.wait(PATIENCE_S) == exit_code, self.log
        assert "Traceback" not in self.log, self.log
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.ends()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
