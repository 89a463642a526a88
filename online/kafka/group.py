"""Membership of the consumer group, and the messages of the partitions that it gives us."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import AsyncConsumerRebalanceListener  # pyright: ignore[reportAttributeAccessIssue]
from kafka.consumer.fetcher import RecordTooLargeError
from kafka.errors import (
    CommitFailedError,
    IllegalGenerationError,
    KafkaError,
    OffsetOutOfRangeError,
    RebalanceInProgressError,
    UnknownMemberIdError,
)
from kafka.structs import OffsetAndMetadata, TopicPartition

from .cluster import Cluster
from .settings import KafkaSettings, Topic

log = logging.getLogger(__name__)

_MOST_MESSAGES = 20_000
_REQUEST_MS = 2000
_JOINING_POLL_MS = 500
_PROBE_EVERY_S = 5
_REBALANCED = (
    CommitFailedError,
    IllegalGenerationError,
    RebalanceInProgressError,
    UnknownMemberIdError,
)


class Commit(NamedTuple):
    offset: int
    note: str


Commits = Mapping[int, Commit]


def is_passing(error: KafkaError) -> bool:
    return bool(error.retriable) or isinstance(error, _REBALANCED)


class Member(AsyncConsumerRebalanceListener):
    """The listener's methods run on the client's thread, but only while `poll` waits for them.

    So `hand_over`, which gives the last commits before a rebalance, sees no work half done.
    """

    def __init__(
        self,
        cluster: Cluster,
        topic: Topic,
        settings: KafkaSettings,
        hand_over: Callable[[], Commits],
        events: Counter[str],
    ) -> None:
        self._cluster, self._topic = cluster, topic
        self._hand_over, self._events = hand_over, events
        session_ms = round(settings.kafka_session_timeout * 1000)
        self._consumer = cluster.consumer(
            group_id=settings.kafka_group,
            auto_offset_reset="none",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            max_poll_records=_MOST_MESSAGES,
        )
        self._consumer.partitions_for_topic(topic.name)
        self._consumer.subscribe([topic.name], listener=self)
        self.assigned: list[int] = []
        self.is_reassigned = self.is_joined = False
        self.is_reachable = True
        self.committed_here: dict[int, Commit | None] = {}
        self.too_large: deque[tuple[int, int]] = deque()
        self._failure: Exception | None = None
        self._heard_at = time.monotonic()
        self._longest_join = 2 * settings.kafka_session_timeout

    async def on_partitions_revoked(self, revoked: Any) -> None:
        if not self.is_joined:
            return
        self.is_joined = False
        try:
            if commits := self._hand_over():
                await self._consumer.commit_async(self._offsets(commits))
                self.committed_here |= commits
        except KafkaError:
            self._events["commit_failed"] += 1
        except Exception as error:
            self._failure = error

    async def on_partitions_lost(self, lost: Any) -> None:
        self.is_joined = False

    async def on_partitions_assigned(self, assigned: Any) -> None:
        self.assigned = sorted(each.partition for each in assigned)
        self.is_reassigned = self.is_joined = self.is_reachable = True
        for place in assigned:  # held back until their checkpoints show where to start
            self._consumer.pause(place)
            self._consumer.seek(place, 0)

    def _place(self, number: int) -> TopicPartition:
        return TopicPartition(self._topic.name, number)

    def _offsets(self, commits: Commits) -> dict[TopicPartition, OffsetAndMetadata]:
        return {self._place(n): OffsetAndMetadata(*commit, -1) for n, commit in commits.items()}

    def poll(self, patience_ms: int) -> Iterator[tuple[int, list[Any]]]:
        found = {}
        try:
            # The client forgets a join that completes between two polls, and starts another.
            found = self._consumer.poll(patience_ms if self.is_joined else _JOINING_POLL_MS)
        except OffsetOutOfRangeError as error:
            for place, offset in error.args[0].items():
                log.warning(
                    "%s: partition %d no longer has offset %d; going on from its first message",
                    *(self._topic, place.partition, offset),
                )
                self._events["offset_expired"] += 1
                self._consumer.seek_to_beginning(place)
        except RecordTooLargeError as error:  # only brokers before 0.10.1 cannot deliver it
            for place, offset in error.args[1].items():
                self.too_large.append((place.partition, offset))
                self._consumer.seek(place, offset + 1)
        except KafkaError as error:
            if not is_passing(error):
                raise
        if self._failure:
            raise self._failure
        self._check_broker(was_heard=bool(found))
        return ((place.partition, messages) for place, messages in found.items())

    def _check_broker(self, was_heard: bool) -> None:
        """To `poll`, a broker that is down looks like a quiet topic."""
        pause = _PROBE_EVERY_S if self.is_joined else _PROBE_EVERY_S + self._longest_join
        if not was_heard and time.monotonic() - self._heard_at < pause:
            return
        with suppress(KafkaError):
            was_heard = was_heard or bool(self._consumer.end_offsets([self._place(0)], _REQUEST_MS))
        if self.is_reachable and not was_heard:
            log.warning("%s: waiting for the broker%s", self._topic, self._cluster.last_complaint())
        elif was_heard and not self.is_reachable:
            log.info("%s: the broker is back", self._topic)
        self.is_reachable, self._heard_at = was_heard, time.monotonic()

    def committed(self, number: int) -> Commit | None:
        found: Any = self._consumer.committed(self._place(number), True, _REQUEST_MS)
        return Commit(found.offset, found.metadata or "") if found else None

    def commit(self, commits: Commits) -> bool:
        try:
            self._consumer.commit(self._offsets(commits), _REQUEST_MS)
        except KafkaError as error:
            if not is_passing(error):
                raise
            self._events["commit_failed"] += 1
            return False
        self.committed_here |= commits
        return True

    def start_at(self, number: int, offset: int | None) -> None:
        if offset is None:
            self._consumer.seek_to_beginning(self._place(number))
        else:
            self._consumer.seek(self._place(number), offset)

    def set_paused(self, number: int, is_paused: bool) -> None:
        (self._consumer.pause if is_paused else self._consumer.resume)(self._place(number))

    def position(self, number: int) -> int | None:
        return self._consumer.position(self._place(number), 0)

    def unfetched(self, number: int) -> int | None:
        """How many messages the broker has that `poll` has not given yet, if that is known."""
        end = self._consumer.highwater(self._place(number))
        position = None if end is None else self.position(number)
        return None if end is None or position is None else max(end - position, 0)

    def close(self) -> None:
        self.is_joined = False
        with suppress(KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=_REQUEST_MS)
