"""Table files, in the format that the file's name asks for."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from ..batch import Categories
from ..errors import InputError
from ..files import PathLike, open_for_writing, replacing
from .cells import Cells, Clock, template_of
from .lines import Piece, render

STANDARD_OUTPUT = "-"
_ROW_GROUP = 65_536
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class TableWriter(Protocol):
    def write(self, names: Sequence[str], columns: Sequence[Cells], size: int) -> None: ...

    def close(self) -> None: ...


def csv_text(text: str | None) -> str:
    """Text as one cell that no spreadsheet takes for a formula."""
    text = text or ""
    if text.startswith(_FORMULA_STARTS):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in ',;"\t\r\n') else text


class CsvWriter:
    def __init__(self, file: BinaryIO, clock: Clock = "iso", has_header: bool = False) -> None:
        self._file, self._has_header = file, has_header
        self._clock: Clock = clock

    def write(self, names: Sequence[str], columns: Sequence[Cells], size: int) -> None:
        if not self._has_header:
            self._file.write(f"{','.join(map(csv_text, names))}\n".encode())
            self._has_header = True
        template: list[Piece | str] = []
        for cells in columns:
            template += [*template_of(cells, self._clock, csv_text), ","]
        self._file.write(render([*template[:-1], "\n"], size).text.data)
        self._file.flush()

    def close(self) -> None:
        pass


class JsonLinesWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, names: Sequence[str], columns: Sequence[Cells], size: int) -> None:
        template: list[Piece | str] = []
        for name, cells in zip(names, columns, strict=True):
            quote = "" if isinstance(cells, np.ndarray | Categories) else '"'
            value = template_of(cells, "iso", json.dumps)
            template += [",", json.dumps(name), ":", quote, *value, quote]
        self._file.write(render(["{", *template[1:], "}\n"], size).text.data)
        self._file.flush()

    def close(self) -> None:
        pass


class ParquetWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._writer: Any = None
        self._waiting: list[Any] = []

    def write(self, names: Sequence[str], columns: Sequence[Cells], size: int) -> None:
        from .arrow import to_arrow

        # Parquet cannot repeat a name; this is how pandas tells two apart.
        unique = [name.strip() + ".1" * (name in names[:at]) for at, name in enumerate(names)]
        self._waiting.append(to_arrow(unique, columns, size))
        if sum(map(len, self._waiting)) >= _ROW_GROUP:
            self._write_group()

    def _write_group(self) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.concat_tables(self._waiting)
        self._writer = self._writer or pq.ParquetWriter(
            self._file, table.schema, use_dictionary=False, write_statistics=False
        )
        self._writer.write_table(table)
        self._waiting = []

    def close(self) -> None:
        if self._waiting:
            self._write_group()
        if self._writer:
            self._writer.close()


@contextmanager
def open_table(
    path: PathLike, clock: Clock = "iso", *, append: bool = False, json_lines: bool = True
) -> Iterator[TableWriter]:
    """A writer whose file appears whole at the end or, with `append`, grows as rows come."""
    suffix = Path(path).suffix.lower()
    is_parquet, is_json = suffix in (".parquet", ".pq"), suffix in (".json", ".jsonl", ".ndjson")
    if suffix in (".gz", ".zst", ".zip", ".xlsx", ".tsv") or (is_json and not json_lines):
        raise InputError(f"{path}: cannot write {suffix} files: name a .csv or .parquet file")
    if append and is_parquet:
        raise InputError(f"{path}: Parquet cannot grow as rows come: name a .csv or .jsonl file")
    with ExitStack() as stack:
        if os.fspath(path) == STANDARD_OUTPUT:
            file = sys.stdout.buffer
        else:
            file = stack.enter_context(open_for_writing(path, "ab") if append else replacing(path))
        if is_parquet:
            yield stack.enter_context(closing(ParquetWriter(file)))
        elif is_json:
            yield JsonLinesWriter(file)
        else:
            yield CsvWriter(file, clock, has_header=append and file.seekable() and file.tell() > 0)
