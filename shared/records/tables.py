"""The two kinds of table, text and Parquet, each read as pieces of Arrow columns."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from .account import CUT_OFF, EMPTY, INSIDE_QUOTES, WRONG_WIDTH
from .arrays import from_strings, to_numpy
from .layout import HEAD_BYTES, SAMPLE_ROWS, read_layout
from .numbers import BLANKS, decimal_mark, refuse_ambiguous
from .sources import Source

BLOCK_BYTES = 8 << 20
LONGEST_LINE = 1 << 20
_PARQUET_ROWS = 1 << 15

csv: Any = pyarrow.csv


@dataclass
class Piece:
    """Some rows of a table: the columns asked for, by position."""

    size: int
    columns: dict[int, pa.Array]
    set_aside: Counter[str] = field(default_factory=Counter)
    may_be_cut: bool = False  # the file's last line, with no line end


Job = Callable[[], Piece]  # jobs may run on any thread


class TextTable:
    def __init__(self, source: Source, head: bytes) -> None:
        self.source = source
        self.layout = read_layout(head, source)
        self.headings = self.layout.headings
        self._line_end = b"\n" if b"\n" in head else b"\r"
        comment = "|%.*" if self.layout.quote == "'" else ""
        self._empty_line = re.compile(rf'\n(?:[,;|\t\r "\x1a]*{comment})(?=\n)'.encode())

    def sample(self, position: int) -> pa.Array:
        return from_strings([cells[position] for cells in self.layout.sample])

    @cached_property
    def decimal_mark(self) -> str | None:
        cells = from_strings(list({cell for cells in self.layout.sample for cell in cells}))
        mark = decimal_mark(cells)
        if mark is None and self.layout.delimiter == ";":
            refuse_ambiguous(cells, ".,", str(self.source))
        return mark

    def jobs(self, positions: Collection[int], numeric: Collection[int]) -> Iterator[Job]:
        """One job for each block of whole lines."""
        parse = partial(self._parse, positions, numeric, self.decimal_mark or ".")
        parts: list[Any] = []
        size, skip = 0, self.layout.start
        for chunk in self.source.chunks(BLOCK_BYTES):
            chunk, skip = chunk[skip:], max(0, skip - len(chunk))
            if self._line_end == b"\r":
                chunk = chunk.replace(b"\r", b"\n")
            size += len(chunk)
            end = self._last_row_end(chunk) if size >= BLOCK_BYTES // 2 else 0
            if end:
                yield partial(parse, [*parts, memoryview(chunk)[:end]])
                parts, size = [], len(chunk) - end
            elif size > BLOCK_BYTES + LONGEST_LINE:
                raise InputError(f"{self.source}: a line is longer than {LONGEST_LINE:,} bytes")
            parts.append(chunk[end:])
        rest = b"".join(parts)
        end = rest.rfind(b"\n") + 1
        if self.source.cut_off:
            yield partial(parse, [rest[:end]])
            yield partial(Piece, 0, {}, Counter({CUT_OFF: int(end < len(rest))}))
        else:
            end = self._last_row_end(rest)
            yield partial(parse, [rest[:end]])
            yield partial(parse, [rest[end:]], may_be_cut=True)

    def _last_row_end(self, chunk: bytes) -> int:
        """Where the last line ends that is clear of any quoted cell with line breaks in it."""
        last = end = chunk.rfind(b"\n") + 1
        while end:
            start = chunk.rfind(b"\n", 0, end - 1) + 1
            line = chunk[start:end]
            is_whole = line.count(self.layout.delimiter.encode()) >= len(self.headings) - 1
            if is_whole and line.count(self.layout.quote.encode()) % 2 == 0:
                return end
            end = start if last - start < 1 << 16 else 0
        return last

    def _parse(
        self,
        positions: Collection[int],
        numeric: Collection[int],
        mark: str,
        parts: list[Any],
        may_be_cut: bool = False,
    ) -> Piece:
        block = b"".join(parts)
        if not block:
            return Piece(0, {})
        piece = Piece(0, {}, may_be_cut=may_be_cut and block.count(b"\n") == 0)
        read = partial(self._read, piece, positions, mark)
        try:
            read(block, numeric)
            is_clean = not _has_blank_row(piece)
        except pa.ArrowInvalid:
            is_clean = False
        if not is_clean:
            text = b"\n" + block.removesuffix(b"\n") + b"\n"
            text, piece.set_aside[EMPTY] = self._empty_line.subn(b"", text)
            # Arrow hands rows of the wrong width to Python as text, so they must be valid UTF-8.
            block = text[1:].decode(errors="replace").encode()
            if not block:
                return Piece(0, {}, piece.set_aside)
            try:
                read(block, numeric, lenient=True)
            except pa.ArrowInvalid:
                read(block, (), lenient=True)
        if self.layout.quote.encode() in block:  # a stray quote would swallow rows unseen
            lines = block.count(b"\n") + (not block.endswith(b"\n"))
            piece.set_aside[INSIDE_QUOTES] = lines - piece.size - piece.set_aside[WRONG_WIDTH]
        return piece

    def _read(
        self,
        piece: Piece,
        positions: Collection[int],
        mark: str,
        block: bytes,
        numeric: Collection[int],
        lenient: bool = False,
    ) -> None:
        wrong_width = []
        types = {str(each): pa.float64() if each in numeric else pa.binary() for each in positions}
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.headings))],
                use_threads=False,
                block_size=len(block) + 1,
            ),
            csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=self.layout.quote,
                ignore_empty_lines=False,
                invalid_row_handler=(lambda _: wrong_width.append(1) or "skip")
                if lenient
                else None,
            ),
            csv.ConvertOptions(
                include_columns=list(types),
                column_types=types,
                null_values=BLANKS,
                decimal_point=mark,
            ),
        )
        piece.size = table.num_rows
        piece.columns = {each: table[str(each)].combine_chunks() for each in positions}
        piece.set_aside[WRONG_WIDTH] = len(wrong_width)


def _has_blank_row(piece: Piece) -> bool:
    blank = np.ones(piece.size, bool)
    for column in piece.columns.values():
        if pa.types.is_binary(column.type):
            blank &= np.diff(np.frombuffer(column.buffers()[1], np.int32, piece.size + 1)) == 0
        else:
            blank &= to_numpy(column.is_null(), bool)
    return bool(blank.any())


class ParquetTable:
    decimal_mark = None

    def __init__(self, source: Source) -> None:
        self.source = source
        self.headings: list[str] = []
        self._sample = next(self._batches(None, SAMPLE_ROWS), None)

    def sample(self, position: int) -> pa.Array:
        return from_strings([]) if self._sample is None else self._sample.column(position)

    def jobs(self, positions: Collection[int], numeric: Collection[int]) -> Iterator[Job]:
        names = {position: self.headings[position] for position in positions}
        for batch in self._batches(list(names.values()), _PARQUET_ROWS):
            columns = {p: batch.column(batch.schema.names.index(name)) for p, name in names.items()}
            yield partial(Piece, batch.num_rows, columns)

    def _batches(self, names: list[str] | None, rows: int) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet

        with self.source.open() as stream:
            try:
                file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
                self.headings = file.schema_arrow.names
                if names is None:
                    names = [each.name for each in file.schema_arrow]
                done = 0
                for batch in file.iter_batches(rows, columns=names, use_threads=False):
                    yield batch
                    done += batch.num_rows
                    self.source.position = self.source.size * done // file.metadata.num_rows
            except (pa.ArrowException, OSError, UnicodeError) as error:
                cause = str(error).partition("\n")[0]
                raise InputError(f"{self.source}: damaged or cut-off Parquet: {cause}") from error


Table = TextTable | ParquetTable


def open_table(source: Source) -> Table:
    head = source.head(HEAD_BYTES)
    if source.cut_off and b"\n" not in head:
        raise InputError(f"{source}: the compressed data is cut off before its first row")
    return ParquetTable(source) if head.startswith(b"PAR1") else TextTable(source, head)
