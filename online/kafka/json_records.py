"""Flow records that other producers send, one JSON object in each message.

Their keys and values follow the rules of a table's headings and cells.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...shared.batch import MISSING, Categories, FlowBatch
from ...shared.errors import InputError
from ...shared.model import Bundle
from ...shared.records import Account
from ...shared.records.arrays import from_strings
from ...shared.records.columns import Converter
from ...shared.records.discovery import settle_dialect
from ...shared.records.headings import Header
from ...shared.records.identity import Clock, fill_times
from ...shared.records.labels import Classes
from ...shared.records.times import NO_TIME
from ..settings import WatchSettings
from .envelope import BadMessage, require
from .messages import LATEST_TIME, RECORD_EXTRAS

_MOST_KEYS = 1000
_REMEMBERED_LAYOUTS = 256
_ROW = "row"  # a column of our own, which shows the rows that the converter has kept
_SOURCE = "the record"

Cell = int | float | str | bool | None
SetAside = Callable[[Any, BadMessage], None]


class _Layout:
    """One list of keys. Its decoder parses only the wanted values, and fails on other keys."""

    def __init__(self, keys: tuple[str, ...], bundle: Bundle, settings: WatchSettings) -> None:
        try:
            header = Header(_SOURCE, keys, settings.label)
        except InputError:  # this record has no label
            header = Header(_SOURCE, keys)
        reason = "missing_column"
        try:
            required = header.require(bundle.features)
            reason = "wrong_dialect"
            self.dialect = settle_dialect([header], settings.dialect, bundle.dialect, Account())
            bundle.require_dialect(self.dialect, _SOURCE)
        except InputError as error:
            raise BadMessage(reason, error) from None
        extras = {n: at for n in RECORD_EXTRAS if (at := header.find(n)) is not None}
        extras = extras if self.dialect else {}
        self.converter = Converter(
            header,
            {**extras, **required, _ROW: len(keys)},
            texts={each.name for each in bundle.inputs if each.categories is not None},
            optional=extras.keys() - required.keys(),
            label=None if settings.labels else header.label,
            decimal_mark=".",
        )
        header.headings.append(_ROW)
        self.wanted = sorted({*extras.values(), *required.values(), self.converter.label} - {None})
        self.keys, self._has_clock = keys, False
        kinds = [Cell if at in self.wanted else msgspec.Raw for at in range(len(keys))]
        self.struct = msgspec.defstruct(
            "Record",
            [(f"at{at}", kind) for at, kind in enumerate(kinds)],
            rename={f"at{at}": key for at, key in enumerate(keys) if _is_plain(key)},
            forbid_unknown_fields=True,
            gc=False,
        )
        self.decode = msgspec.json.Decoder(self.struct).decode

    def convert(self, rows: Sequence[Any]) -> tuple[FlowBatch, np.ndarray]:
        """The rows that can be read, and which those are."""
        arrays = {len(self.keys): _to_arrow(range(len(rows)))}
        numeric = self.converter.numeric
        for at in self.wanted:
            cells = list(map(attrgetter(f"at{at}"), rows))
            arrays[at] = _to_arrow(cells) if at in numeric else _to_text(cells)
        if not self._has_clock and (at := self.converter.positions.get("timestamp")) is not None:
            clock, self._has_clock = Clock.of(arrays[at][:200], self.dialect), True
            self.converter = replace(self.converter, clock=clock)
        converted = self.converter.convert(len(rows), arrays)
        columns: dict[str, Any] = converted.columns
        if "timestamp" in columns and (columns["timestamp"] == NO_TIME).all():
            del columns["timestamp"]
        elif "timestamp" in columns:
            columns["timestamp"] = fill_times(columns["timestamp"], NO_TIME).clip(0, LATEST_TIME)
        kept = columns.pop(_ROW).astype(np.intp)
        return FlowBatch(converted.size, columns, converted.labels), kept


def _is_plain(key: str) -> bool:
    """Other keys cannot be given to the quick decoder, so their records take the slow way."""
    return key.isprintable() and not {'"', "\\"} & set(key) and not re.fullmatch(r"at\d+", key)


def _to_arrow(cells: Sequence[Any]) -> pa.Array:
    if str not in set(map(type, cells)):
        with suppress(OverflowError):
            numbers = np.array(cells, np.float64)
            return pa.Array.from_buffers(pa.float64(), len(cells), [None, pa.py_buffer(numbers)])
    return _to_text(cells)


def _to_text(cells: Sequence[Any]) -> pa.Array:
    return from_strings(["" if cell is None else str(cell) for cell in cells])


class Parsed(NamedTuple):
    batch: FlowBatch
    messages: list[Any]  # one for each row


class JsonRecords:
    """For one model. A message that cannot be read costs its neighbours nothing."""

    def __init__(self, bundle: Bundle, settings: WatchSettings, set_aside: SetAside) -> None:
        self.bundle, self._settings, self._set_aside = bundle, settings, set_aside
        self._layout_of = lru_cache(_REMEMBERED_LAYOUTS)(self._new_layout)
        self._class_of = lru_cache(4096)(self._new_class)
        self._latest: _Layout | None = None
        self.unusable_labels = 0

    def parse(self, messages: list[Any]) -> Iterator[Parsed]:
        groups: dict[_Layout, tuple[list[Any], list[Any]]] = {}
        layout, rows, kept = self._latest, [], []
        if layout:
            groups[layout] = rows, kept
        for message in messages:
            try:
                row = layout.decode(message.value)  # pyright: ignore[reportOptionalMemberAccess]
            except (ValueError, TypeError, AttributeError, RecursionError):
                try:
                    layout, row = self._parse_alone(message.value)
                except BadMessage as fault:
                    self._set_aside(message, fault)
                    continue
                rows, kept = groups.setdefault(layout, ([], []))
            rows.append(row)
            kept.append(message)
        self._latest = layout
        for layout, (rows, kept) in groups.items():
            yield from self._convert(layout, rows, kept) if rows else ()

    def _parse_alone(self, data: bytes | None) -> tuple[_Layout, Any]:
        """Unlike the quick decoder, this takes NaN and Infinity, which flow records are full of."""
        try:
            record = json.loads(data or b"")
        except (ValueError, RecursionError):
            raise BadMessage("malformed", "it is neither a flowsieve batch nor JSON") from None
        require(isinstance(record, dict) and len(record) <= _MOST_KEYS, "it is not one flow record")
        layout = self._layout_of(tuple(record))
        if isinstance(layout, tuple):
            raise BadMessage(*layout)
        values = list(record.values())
        require(all(isinstance(values[at], Cell) for at in layout.wanted), "a value is nested")
        return layout, layout.struct(*values)

    def _new_layout(self, keys: tuple[str, ...]) -> _Layout | tuple[str, str]:
        try:
            return _Layout(keys, self.bundle, self._settings)
        except BadMessage as fault:
            return fault.reason, str(fault)

    def _convert(self, layout: _Layout, rows: list[Any], messages: list[Any]) -> Iterator[Parsed]:
        try:
            batch, kept = layout.convert(rows)
        except InputError as error:
            if len(rows) == 1:
                self._set_aside(messages[0], BadMessage("bad_value", error))
                return
            for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
                yield from self._convert(layout, rows[half], messages[half])
            return
        if len(kept) < len(rows):
            for at in np.setdiff1d(np.arange(len(rows)), kept):
                self._set_aside(messages[at], BadMessage("bad_value", "it has text for a number"))
            messages = [messages[at] for at in kept]
        if len(kept):
            yield Parsed(replace(batch, labels=self._classes(batch.labels)), messages)

    def _classes(self, labels: Categories | None) -> Categories | None:
        """A label of doubtful meaning leaves its flow scored but unlabelled."""
        if labels is None:
            return None
        found = [self._class_of(name) for name in labels.names]
        names = list(dict.fromkeys(filter(None, found)))
        codes = [names.index(name) if name else MISSING for name in found]
        self.unusable_labels += int(np.array([*(n is None for n in found), 0])[labels.codes].sum())
        return Categories(np.array([*codes, MISSING], np.int32)[labels.codes], names)

    def _new_class(self, label: str) -> str | None:
        """Empty for a label that means "unlabelled"."""
        classes = Classes(self._settings.benign_labels, self.bundle.classes)
        try:
            named = classes.encode(Categories(np.zeros(1, np.int32), [label]), _SOURCE)
        except InputError:
            return None
        return named.names[0] if named.known[0] else ""
