"""Commits only what is durable: outputs are synced, and checkpoints and evidence delivered."""

import time
from collections.abc import Callable

from .group import Commits, Member
from .holdings import Holdings
from .sender import Sender


class Committer:
    """The work goes on while a checkpoint is on its way, even if the broker is down."""

    def __init__(
        self, holdings: Holdings, sender: Sender, sync_outputs: Callable[[], None], every: float
    ) -> None:
        self._holdings, self._sender, self._sync_outputs = holdings, sender, sync_outputs
        self._every, self._next_at = every, time.monotonic() + every
        self._pending: Callable[[], Commits] | None = None
        self._deliveries_needed = 0

    def due(self) -> list[int]:
        if self._pending or time.monotonic() < self._next_at:
            return []
        self._next_at = time.monotonic() + self._every
        return self._holdings.due()

    def begin(self, numbers: list[int]) -> Callable[[], Commits]:
        self._sync_outputs()
        self._pending = self._holdings.checkpoint(numbers)
        self._deliveries_needed = self._sender.sent
        return self._pending

    def finish_if_delivered(self, member: Member) -> None:
        is_delivered = self._sender.delivered() >= self._deliveries_needed
        if self._pending and is_delivered and member.is_reachable:
            commits, self._pending = self._pending(), None
            if not member.commit(commits):
                self._holdings.forget_commits()

    def abandon(self) -> None:
        if self._pending:
            self._pending = None
            self._holdings.forget_commits()

    def hand_over(self) -> Commits:
        """The commits of all that has been taken, for when the partitions are given up."""
        self.abandon()
        commits, self._pending = self.begin(self._holdings.due(everything=True)), None
        self._sender.flush()
        return commits()
