"""Events and verdicts as messages, one JSON object in each."""

import re
import threading

from ...shared.writing.tables import JsonLinesWriter
from ..judge import Verdicts
from ..outputs.verdict_table import verdict_columns
from .cluster import cluster_of
from .sender import Sender
from .settings import KafkaSettings, parse_topic

_FLOW_ID = re.compile(rb'"flow_id":(\d+)')


class TopicLog:
    """Takes whole lines. The notices of an incident share a flow id, and so stay in order."""

    def __init__(self, address: str, settings: KafkaSettings, stop: threading.Event) -> None:
        self._topic = parse_topic(address)
        self._sender = Sender(cluster_of(self._topic, settings), stop)
        self._partitions = self._sender.partitions(self._topic)

    def write(self, data: bytes | memoryview) -> None:
        for line in bytes(data).splitlines():
            key = found[1] if (found := _FLOW_ID.search(line)) else None
            self._sender.send(self._topic, int(key or 0) % self._partitions, line, key)
        self.flush()

    def flush(self) -> None:
        """Sending needs no push; this only raises a failure as soon as it is known."""
        self._sender.delivered()

    def sync(self) -> None:
        self._sender.flush()

    def reopen(self) -> None:
        pass

    def close(self) -> None:
        try:
            self.sync()
        finally:
            self._sender.close()


class TopicVerdicts:
    def __init__(self, address: str, settings: KafkaSettings, stop: threading.Event) -> None:
        log = TopicLog(address, settings, stop)
        self._writer = JsonLinesWriter(log)  # pyright: ignore[reportArgumentType]
        self.sync, self.reopen, self.close = log.sync, log.reopen, log.close

    def write(self, verdicts: Verdicts) -> None:
        if len(verdicts):
            columns = verdict_columns(verdicts)
            self._writer.write(list(columns), list(columns.values()), len(verdicts))
