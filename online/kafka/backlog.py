"""Fetched messages, given out in the order in which their publishers sent them.

Partitions are fetched in large pieces. Taken as they come, a backlog would reach the incident
stage far out of order, and rates would look higher than they were.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .envelope import MAGIC, BadMessage, Envelope
from .messages import Origin

_FULL_BYTES = 4 << 20
_PATIENCE_S = 1.0


class Batch(NamedTuple):
    """One message in our own format."""

    message: Any
    envelope: Envelope
    origin: Origin


class Bad(NamedTuple):
    message: Any
    fault: BadMessage


Item = Batch | Bad | list[Any]  # the list holds messages of other producers


class Backlog:
    def __init__(self) -> None:
        self._queues: dict[int, deque[Item]] = {}
        self._awaited_since: dict[int, float] = {}

    def add(self, number: int, messages: list[Any]) -> None:
        queue = self._queues.setdefault(number, deque())
        self._awaited_since.pop(number, None)
        for message in messages:
            if (message.value or b"").startswith(MAGIC):
                queue.append(_opened(message))
            elif queue and isinstance(queue[-1], list):
                queue[-1].append(message)
            else:
                queue.append([message])

    def __bool__(self) -> bool:
        return any(self._queues.values())

    def is_full(self, number: int) -> bool:
        queue = self._queues.get(number, ())
        sizes = (_FULL_BYTES if isinstance(i, list) else len(i.message.value) for i in queue)
        return sum(sizes) >= _FULL_BYTES

    def count(self, number: int) -> int:
        return sum(len(i) if isinstance(i, list) else 1 for i in self._queues.get(number, ()))

    def take(
        self, unfetched: Mapping[int, int | None], must_wait: Callable[[], bool]
    ) -> Iterator[Item]:
        """Yield until a partition that may have an earlier batch is found empty."""
        while queues := [queue for queue in self._queues.values() if queue]:
            first = min(queues, key=lambda q: q[0].origin.sent if isinstance(q[0], Batch) else -1)
            awaited = (
                self._is_awaited(number) for number, count in unfetched.items() if count != 0
            )
            if isinstance(first[0], Batch) and (any(awaited) or must_wait()):
                return
            yield first.popleft()

    def _is_awaited(self, number: int) -> bool:
        if self._queues.get(number):
            return False
        now = time.monotonic()
        return now - self._awaited_since.setdefault(number, now) < _PATIENCE_S


def _opened(message: Any) -> Batch | Bad:
    try:
        envelope = Envelope(message.value)
        return Batch(message, envelope, Origin.of(envelope))
    except BadMessage as fault:
        return Bad(message, fault)
