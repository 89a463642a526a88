"""The topics of a consumer group."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from difflib import get_close_matches

from kafka.errors import KafkaError

from ...shared.background import in_background
from ...shared.errors import InputError
from ..settings import WatchSettings
from .cluster import Cluster
from .settings import Topic, is_kafka, parse_topic

log = logging.getLogger(__name__)

_ASK_EVERY_S = 0.5
_WARN_EVERY_S = 60


def side_topics(topic: Topic, settings: WatchSettings) -> tuple[Topic, Topic, Topic | None]:
    """Those for state, for evidence and, if there is one, for dead letters."""
    state, evidence = (
        topic.sibling(f"{topic.name}.{settings.kafka_group}.{use}") for use in ("state", "evidence")
    )
    dead = topic.sibling(settings.kafka_dead_letters) if settings.kafka_dead_letters else None
    outputs = {parse_topic(each) for each in (settings.out, settings.verdicts) if is_kafka(each)}
    if dead in outputs or {topic, state, evidence} & {dead, *outputs}:
        raise InputError(f"{topic}: an output must have a topic of its own")
    return state, evidence, dead


def await_topic(cluster: Cluster, topic: Topic, patience: float) -> Iterator[int | None]:
    """Yield None every `patience` seconds, and at last the number of partitions.

    The topic is never created, or a mistyped name would pass for a quiet one.
    """
    # On a thread, because the client's list of topics has no time limit.
    return in_background(_ask(cluster, topic), patience=patience)


def _ask(cluster: Cluster, topic: Topic) -> Iterator[int | None]:
    warned_at = -float("inf")
    with closing(cluster.consumer()) as consumer:
        while True:
            with suppress(KafkaError):
                names = consumer.topics()
                if topic.name in names and (
                    partitions := consumer.partitions_for_topic(topic.name)
                ):
                    break
                if time.monotonic() - warned_at > _WARN_EVERY_S:
                    warned_at, near = time.monotonic(), get_close_matches(topic.name, names, 1, 0.8)
                    guess = "".join(f" (did you mean {name}?)" for name in near)
                    log.warning("%s: no such topic%s; waiting for it to appear", topic, guess)
            yield None
            time.sleep(_ASK_EVERY_S)
    yield len(partitions)
