"""Follows a folder into which a capture tool writes rotating files."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress

from ...shared.errors import InputError
from ...shared.features import Dialect
from ...shared.packets import CaptureFiles, PacketBatch
from ...shared.packets.source import files_in, first_time

log = logging.getLogger(__name__)

_POLL_S = 0.2


class FollowedFolder(CaptureFiles):
    """Reads what is there, then keeps up with the newest file as it grows.

    A file is known by the time of its first packet. So one that is renamed or compressed later is
    not read again, while a name that a ring of files reuses is.
    """

    is_live = True

    def __init__(self, folder: str, dialect: Dialect, bpf: str | None) -> None:
        if not os.path.isdir(folder):
            raise InputError(f"{folder}: --follow needs a folder")
        super().__init__([], dialect, bpf)
        self.may_stall, self._total_bytes = True, None
        self._folder = folder
        self._begun: set[int] = set()
        self._first_times: dict[tuple[str, int, int], int] = {}

    def __iter__(self) -> Iterator[PacketBatch]:
        while not self.stop.is_set():
            if waiting := self._unread():
                began, path = min(waiting)
                self._begun.add(began)
                yield from self._packets_of(path, self._wait_for_more)
                while self.problems:  # a service goes on
                    log.error("%s", self.problems.pop())
            else:
                self.stop.wait(_POLL_S)

    def _wait_for_more(self) -> bool:
        return not self.stop.wait(_POLL_S) and not self._unread()

    def _unread(self) -> list[tuple[int, str]]:
        known, self._first_times = self._first_times, {}
        for path in files_in(self._folder):
            with suppress(OSError):  # it has just been rotated away
                status = os.stat(path)
                version = path, status.st_mtime_ns, status.st_size
                self._first_times[version] = known[version] if version in known else _peek(path)
        return [
            (began, path)
            for (path, *_), began in self._first_times.items()
            if began and began not in self._begun
        ]


def _peek(path: str) -> int:
    try:
        return first_time(path)
    except InputError:  # not a capture, or not yet
        return 0
