"""A file that only grows, and that logrotate may take away."""

import os
import stat
import sys
from typing import BinaryIO

from ...shared.files import naming_errors, open_for_writing


class LogFile:
    """`-` is standard output."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.file = self._open()

    def _open(self) -> BinaryIO:
        if self.path == "-":
            return sys.stdout.buffer
        file = open_for_writing(self.path, "ab")
        if file.seekable() and file.tell() and not _ends_in_newline(self.path):
            file.write(b"\n")  # keep a line that a crash cut short apart from the next
        return file

    @property
    def is_empty(self) -> bool:
        return self.path == "-" or not (self.file.seekable() and self.file.tell())

    def write(self, data: bytes | memoryview) -> None:
        with naming_errors(self.path):
            self.file.write(data)
            self.file.flush()

    def sync(self) -> None:
        with naming_errors(self.path):
            if stat.S_ISREG(os.fstat(self.file.fileno()).st_mode):
                os.fsync(self.file.fileno())

    def reopen(self) -> None:
        fresh = self._open()  # first, so that a failure leaves the old file in use
        self.close()
        self.file = fresh

    def close(self) -> None:
        if self.path != "-":
            with naming_errors(self.path), self.file:
                self.sync()


def _ends_in_newline(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
