"""Late labels from a topic. Every member reads them all, since any may hold the flow."""

import time
from collections.abc import Iterator

from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.structs import TopicPartition

from ..feedback import REMEMBERED_LABELS
from .cluster import Consumer, cluster_of
from .group import is_passing
from .settings import KafkaSettings, parse_topic
from .topics import await_topic

_REQUEST_MS = 2000
_LAST_WAIT_S = 5


class FeedbackTopic:
    """Starts as far back as labels are remembered, so that a restart misses none."""

    def __init__(self, address: str, settings: KafkaSettings) -> None:
        self._topic = parse_topic(address)
        self._cluster = cluster_of(self._topic, settings)
        self._search: Iterator[int | None] | None = None
        self._places: list[TopicPartition] = []
        self._consumer: Consumer | None = None
        self._ends: dict[TopicPartition, int] = {}

    def lines(self, is_last: bool) -> Iterator[bytes]:
        deadline = time.monotonic() + _LAST_WAIT_S * is_last
        with self._cluster.naming_errors(self._topic):
            yield from self._poll(0)
            while time.monotonic() < deadline and not self._is_at_end():
                yield from self._poll(100)
        if is_last and self._consumer:
            self._consumer.close()

    def _poll(self, patience_ms: int) -> Iterator[bytes]:
        try:
            consumer = self._consumer = self._consumer or self._open()
            found = consumer.poll(patience_ms, REMEMBERED_LABELS) if consumer else {}
        except KafkaError as error:
            if not is_passing(error):
                raise
            return
        for messages in found.values():
            for message in messages:
                value = (message.value or b"").strip()
                # An indented JSON object is one label, not several lines.
                yield from [value] if value.endswith(b"\n}") else value.splitlines()

    def _open(self) -> Consumer | None:
        if not self._places:
            self._cluster.connect()
            self._search = self._search or await_topic(self._cluster, self._topic, 0.01)
            count = next(self._search) or 0
            self._places = [TopicPartition(self._topic.name, number) for number in range(count)]
            if not count:
                return None
        consumer = self._cluster.consumer()
        try:
            consumer.assign(self._places)
            firsts = consumer.beginning_offsets(self._places, _REQUEST_MS)
            for place, end in consumer.end_offsets(self._places, _REQUEST_MS).items():
                consumer.seek(place, max(firsts[place], end - REMEMBERED_LABELS))
        except KafkaError:
            consumer.close()
            raise
        return consumer

    def _is_at_end(self) -> bool:
        consumer = self._consumer
        if consumer is None:
            return False
        try:
            self._ends = self._ends or consumer.end_offsets(self._places, _REQUEST_MS)
        except KafkaTimeoutError:
            return True
        return all((consumer.position(place, 0) or 0) >= end for place, end in self._ends.items())
