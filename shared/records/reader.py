"""Any number of tables as one stream of batches."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..batch import FlowBatch
from ..errors import InputError
from ..features import Metering
from ..files import PathLike
from .account import CUT_OFF, EMPTY, REPEATED_HEADER, Account, listed
from .columns import Converted, Converter, is_text_column
from .headings import Header
from .identity import Clock
from .labels import Classes
from .sources import NotATableError, find_sources
from .tables import Job, Table, open_table

_MOST_THREADS = 4

T = TypeVar("T")


@dataclass(frozen=True)
class RecordOptions:
    label: str | None = None
    benign_labels: tuple[str, ...] = ()
    dialect: str | None = None
    # What a model knows. Its dialect settles a header that fits several.
    model_dialect: str | None = None
    model_classes: tuple[str, ...] = ()


class Records:
    """Tables whose headers have been read. `batches` reads the rows, as often as it is called."""

    def __init__(self, tables: list[Table], options: RecordOptions, notes: list[str]) -> None:
        self._options = options
        self._tables = tables
        self._headers = [Header(str(each.source), each.headings, options.label) for each in tables]
        self.account = Account(notes=notes)
        self.files = [table.source.path for table in tables]  # an archive once for each member
        self.dialect = self._settle_dialect()
        self.columns = [
            name
            for name in self._headers[0].positions
            if all(header.find(name) is not None for header in self._headers)
        ]
        self.labelled = any(header.label is not None for header in self._headers)
        self._note_differences()

    @property
    def progress(self) -> tuple[int, int]:
        sources = [table.source for table in self._tables]
        return sum(each.position for each in sources), sum(each.size for each in sources)

    def batches(
        self, columns: Sequence[str], optional: Sequence[str] = (), labels: bool = True
    ) -> Iterator[FlowBatch]:
        """Stream `columns`, and those of `optional` that a file has in usable form.

        The column "file" is an index into `files`. A class keeps its code from batch to batch.
        """
        wants_file = "file" in (*columns, *optional)
        required = [name for name in columns if name != "file"]
        converters = self._converters(required, [n for n in optional if n != "file"], labels)
        classes = Classes(self._options.benign_labels, self._options.model_classes)
        self.account.rows_read = 0
        self.account.set_aside.clear()
        for table in self._tables:
            table.source.position = 0
        for index, (table, converter) in enumerate(zip(self._tables, converters, strict=True)):
            for part in self._parts(table, converter, classes):
                if wants_file:
                    part.columns["file"] = np.full(part.size, index)
                named = part.labels and classes.encode(part.labels, str(table.source))
                yield FlowBatch(part.size, part.columns, named)
        classes.settle(self.account)

    def _converters(
        self, required: list[str], optional: list[str], labels: bool
    ) -> list[Converter]:
        files = list(zip(self._tables, self._headers, strict=True))
        texts = {
            name
            for name in (*required, *optional)
            if any(is_text_column(name, header, table.sample) for table, header in files)
        }
        converters = []
        for table, header in files:
            present = [name for name in optional if header.find(name) is not None]
            positions = header.require([*required, *present])
            time = positions.get("timestamp")
            converters.append(
                Converter(
                    header,
                    positions,
                    texts,
                    optional=set(present) - set(required),
                    label=header.label if labels else None,
                    clock=Clock() if time is None else Clock.of(table.sample(time), self.dialect),
                    decimal_mark=table.decimal_mark,
                )
            )
        return converters

    def _parts(self, table: Table, converter: Converter, classes: Classes) -> Iterator[Converted]:
        """The usable rows of one table, with the rest entered in the account."""
        source = table.source
        positions = {*converter.positions.values(), converter.label} - {None} or {0}
        jobs = table.jobs([each for each in positions if each is not None], converter.numeric)
        kept, set_aside, unreadable = 0, Counter[str](), Counter[str]()
        for part, may_be_cut in _in_order(partial(_run, job, converter) for job in jobs):
            if may_be_cut and part.labels and any(map(classes.is_cut_short, part.labels.names)):
                part = Converted(0, set_aside=Counter({CUT_OFF: 1}))
            kept += part.size
            set_aside += part.set_aside
            unreadable += part.unreadable
            self.account.rows_read += part.size + part.set_aside.total()
            self.account.set_aside += part.set_aside
            for name in part.left_out:
                self.account.note(f"{source}: {name} is unreadable or ambiguous, and is left out")
            if part.size:
                yield part
        source.position = source.size
        del set_aside[EMPTY], set_aside[REPEATED_HEADER]
        if set_aside.total() > kept:
            reason, rows = set_aside.most_common(1)[0]
            raise InputError(f"{source}: most rows cannot be read ({reason}: {rows:,})")
        if source.cut_off:
            self.account.note(f"{source}: the compressed data is cut off after {kept:,} rows")
        if converter.clock.twelve_hour:
            self.account.note("times have no AM or PM: 1:00 to 7:59 is taken as the afternoon")
        for name, cells in unreadable.items():
            self.account.note(f"{source}: rows kept with an unreadable {name}: {cells:,}")

    def _settle_dialect(self) -> str | None:
        first = self._headers[0]
        if chosen := self._options.dialect:
            Metering(chosen)  # refuses an unknown name
            for header in self._headers:
                if chosen not in header.dialects:
                    self.account.note(f"{header.source}: {_looks(header)}, but is read as {chosen}")
            return chosen
        possible = first.dialects
        for header in self._headers:
            shared = [dialect for dialect in possible if dialect in header.dialects]
            if not shared and (possible or header.dialects):
                raise InputError(
                    f"{header.source} {_looks(header)}, but {first.source} {_looks(first)}; "
                    "different meters give different values, so use them separately"
                )
            if shared != possible:
                first, possible = header, shared
        if len(possible) <= 1:
            return next(iter(possible), None)
        if self._options.model_dialect in possible:
            assumed = self._options.model_dialect
            self.account.note(f"{first.source}: {_looks(first)}, and is read as {assumed}")
            return assumed
        raise InputError(f"{first.source}: {_looks(first)}; say which with --dialect")

    def _note_differences(self) -> None:
        for header in self._headers:
            if header.repeated:
                repeated = listed(header.repeated)
                self.account.note(f"{header.source}: only the first {repeated} column is read")
            if self.labelled and header.label is None:
                self.account.note(f"{header.source}: has no label column")
        names = {name: None for header in self._headers for name in header.positions}
        if partial_names := [n for n in names if any(h.find(n) is None for h in self._headers)]:
            self.account.note(f"columns that only some files have: {listed(partial_names)}")


def open_records(paths: Sequence[PathLike], options: RecordOptions | None = None) -> Records:
    """Find the tables at `paths` and read their headers."""
    tables: dict[tuple[Path, str | None], Table] = {}
    skipped, notes = [], []
    for path in map(Path, paths):
        found = 0
        for source in find_sources(path):
            try:
                if not source.may_be_table:
                    raise NotATableError
                table = open_table(source)
            except NotATableError:
                if source.named:
                    raise
                skipped.append(Path(str(source)).name)
                continue
            found += 1
            if tables.setdefault((source.path.resolve(), source.member), table) is not table:
                notes.append(f"{source}: is given more than once, and read once")
        if not found:
            raise InputError(f"{path}: holds no table (CSV, ARFF or Parquet)")
    if not tables:
        raise InputError("no records were given")
    if skipped:
        notes.append(f"files skipped as not tables: {len(skipped):,} ({listed(skipped)})")
    return Records(list(tables.values()), options or RecordOptions(), notes)


def _looks(header: Header) -> str:
    return f"has a {' or '.join(header.dialects)} header" if header.dialects else "is not CIC-style"


def _run(job: Job, converter: Converter) -> tuple[Converted, bool]:
    piece = job()
    part = converter.convert(piece.size, piece.columns) if piece.size else Converted(0)
    part.set_aside += piece.set_aside
    return part, piece.may_be_cut


def _in_order(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Run jobs on threads, only a few ahead of the caller so that memory stays bounded."""
    threads = min(_MOST_THREADS, os.cpu_count() or 1)
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
