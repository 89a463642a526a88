"""Metrics of a consumer. The group's totals have names of their own, so that sums stay right."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.metrics_core import Metric

from ..metrics import accuracy_metrics, counter, gauge
from .tallies import confusion_of


def member_metrics(
    topic: str, lags: Mapping[int, int], events: Counter[str], is_leader: bool
) -> Iterator[Metric]:
    by_place = {(topic, str(number)): lag for number, lag in lags.items()}
    yield gauge(
        "kafka_consumer_lag_records", "Messages not yet taken.", by_place, "topic", "partition"
    )
    yield counter("kafka_events", "Exceptions to smooth delivery.", events, "event")
    yield gauge("kafka_leader", "1 on the member that raises incidents.", int(is_leader))


def group_metrics(counts: Counter[str]) -> Iterator[Metric]:
    yield gauge("group_members", "Members heard from lately.", counts["members"])
    yield counter("group_packets", "Packets read by the group.", counts["packets"])
    verdicts = {"attack": counts["flagged"], "benign": counts["flows"] - counts["flagged"]}
    yield counter("group_verdicts", "Final verdicts of the group.", verdicts, "class")
    window = "of the group's flows labelled within the window."
    yield from accuracy_metrics(
        confusion_of(counts), confusion_of(counts, "recent_"), window, prefix="group_"
    )
