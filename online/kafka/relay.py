"""One incident stage for the group: the member with partition 0 gets everyone's evidence."""

import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from kafka.structs import TopicPartition

from ..incidents.evidence import EVIDENCE, Evidence
from .cluster import Cluster, Consumer
from .envelope import BadMessage, Envelope, fields_of, pack, require
from .messages import require_times
from .ordering import Ordering
from .partition import Stream
from .sender import Sender
from .settings import Topic
from .tallies import Tallies

FROM_NOW_ON = -1  # in place of an offset

_BYTES_PER_MESSAGE = 700_000
_TALLY_EVERY_S = 1.0


class Relay:
    def __init__(
        self,
        cluster: Cluster,
        topic: Topic,
        sender: Sender,
        ordering: Ordering,
        tallies: Tallies,
        set_aside: Callable[[object, BadMessage], None],
    ) -> None:
        self._cluster, self._topic, self._sender = cluster, topic, sender
        self._tallies, self._set_aside = tallies, set_aside
        self._place = TopicPartition(topic.name, 0)
        self._member = secrets.token_hex(8)
        self._ordering = ordering
        self._unread: deque[Any] = deque()
        self._reader: Consumer | None = None
        self._unsent: dict[Stream, Evidence] = {}
        self._tallied_at = 0.0
        self.position: int | None = None

    @property
    def is_leader(self) -> bool:
        return self._reader is not None

    def lead(self, position: int | None) -> None:
        if self._reader is None:
            reader = self._cluster.consumer()
            reader.assign([self._place])
            if position == FROM_NOW_ON:
                reader.seek_to_end(self._place)
            elif position is not None:
                reader.seek(self._place, position)
            self._reader, self.position = reader, position

    def follow(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = self.position = None
        self._unread.clear()

    def offer(self, stream: Stream, evidence: Evidence | None, model_id: str) -> Evidence | None:
        """Return what the local incident stage should take now."""
        if evidence is None:
            return None
        if self.is_leader:
            return self._ordering.add(stream, evidence)
        self._unsent.pop(stream, None)
        if len(evidence.reports):
            self._send(stream, evidence, model_id)
        else:
            self._unsent[stream] = evidence  # only a stream's latest clock matters
        return None

    def _send(self, stream: Stream, evidence: Evidence, model_id: str) -> None:
        reports = evidence.reports
        most = _BYTES_PER_MESSAGE // (EVIDENCE.itemsize + evidence.inputs[:, :1].nbytes)
        for first in range(0, max(len(reports), 1), most):
            part, is_last = evidence.part(slice(first, first + most)), first + most >= len(reports)
            header = {
                "kind": "evidence",
                "partition": stream[0],
                "run": stream[1],
                "model": model_id,
                "clock": max(evidence.clock if is_last else int(part.reports["time"][-1]), 0),
                "silent": evidence.silent and is_last,
                "in_order": evidence.in_order,
            }
            columns = {**dict(fields_of(part.reports, "reports")), "inputs": part.inputs}
            self._sender.send(self._topic, 0, pack(header, columns if len(reports) else {}))

    def exchange(self, model_id: str, tally: Callable[[], Counter[str]]) -> Iterator[Evidence]:
        """Send what is waiting and, as the leader, yield what has come. Call this often."""
        while self._unsent:
            self._send(*self._unsent.popitem(), model_id)
        if time.monotonic() - self._tallied_at >= _TALLY_EVERY_S:
            self.send_tally(tally())
        if self._reader is None:
            return
        if not self._unread:
            self._unread += self._reader.poll(0).get(self._place, [])
        while self._unread and not self._ordering.is_ahead(own=False):
            message = self._unread.popleft()
            try:
                if evidence := self._receive(Envelope(message.value or b""), model_id):
                    yield evidence
            except BadMessage as fault:
                self._set_aside(message, fault)
            self.position = message.offset + 1
        if evidence := self._ordering.release():
            yield evidence

    def send_tally(self, counts: Counter[str], is_last: bool = False) -> None:
        self._tallied_at = time.monotonic()
        is_keeping_up = self._sender.sent - self._sender.delivered() < 100
        if not self.is_leader and (is_last or is_keeping_up):
            header = {"kind": "tally", "member": self._member, "counts": counts, "end": is_last}
            self._sender.send(self._topic, 0, pack(header, {}))

    def _receive(self, message: Envelope, model_id: str) -> Evidence | None:
        if message.get("kind", str) == "tally":
            member, is_last = message.get("member", str), message.get("end", bool)
            if member != self._member:
                self._tallies.add(member, Counter(message.counts("counts")), is_last)
            return None
        evidence = Evidence.empty(message.get("clock", int), message.get("silent", bool))
        if "inputs" in message:
            reports = message.records("reports", EVIDENCE)
            inputs = message.column("inputs", (message.shape("inputs")[0], len(reports)), "f4")
            require_times(reports["time"], reports["start"])
            require(np.isfinite([reports["odds"], reports["earlier_odds"]]).all(), "it has no odds")
            # Another model's inputs would be explained under the wrong names.
            is_same_model = message.get("model", str) == model_id
            evidence = evidence._replace(
                reports=reports, inputs=inputs if is_same_model else inputs[:0]
            )
        stream = message.get("partition", int), message.get("run", str)
        return self._ordering.add(stream, evidence._replace(in_order=message.get("in_order", bool)))

    def has_unread(self) -> bool:
        if self._reader is None:
            return False
        end = self._reader.highwater(self._place)
        return (
            bool(self._unread) or end is None or (self._reader.position(self._place, 0) or 0) < end
        )

    def release_all(self) -> Evidence:
        """All that waits, marked so that the stage tells of the incidents that it has just seen."""
        return (self._ordering.release(everything=True) or Evidence.empty(0))._replace(silent=True)
