"""From the Arrow columns of a table to the columns of a `FlowBatch`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ..batch import Categories, Column
from ..errors import InputError
from ..features import FEATURES
from .account import REPEATED_HEADER, Account
from .arrays import select, to_categories
from .headings import Header, is_known, key
from .identity import Clock, to_addresses
from .numbers import PROTOCOLS, holds_numbers, to_numbers
from .times import NO_TIME

ADDRESSES = ("src_ip", "dst_ip")
_ALWAYS_TEXT = ("flowid", "simillarhttp")  # CIC-DDoS2019's is 0 for long, then a URL


def is_text_column(name: str, header: Header, sample: Callable[[int], pa.Array]) -> bool:
    position = header.find(name)
    if key(name) in _ALWAYS_TEXT:
        return True
    if position is None or name in (*ADDRESSES, "timestamp"):
        return False
    if name in FEATURES and (header.dialects or name.endswith("_port")):
        return False
    return not holds_numbers(sample(position))


@dataclass
class Converted:
    size: int
    columns: dict[str, Column] = field(default_factory=dict)
    labels: Categories | None = None
    set_aside: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)  # cells kept, by column


@dataclass(frozen=True)
class Converter:
    header: Header
    positions: Mapping[str, int]
    texts: Collection[str]
    optional: Collection[str] = ()
    label: int | None = None
    clock: Clock = field(default_factory=Clock)
    decimal_mark: str | None = None

    @property
    def numeric(self) -> set[int]:
        others = {*self.texts, *ADDRESSES, "timestamp"}
        return {position for name, position in self.positions.items() if name not in others}

    def usable(self, sample: Callable[[int], pa.Array], account: Account) -> "Converter":
        """Without the optional columns that are mostly unreadable in the first rows."""
        positions = dict(self.positions)
        for name in filter({*self.optional, *ADDRESSES, "timestamp"}.__contains__, self.positions):
            _, faulty = self._column(name, sample(positions[name]))
            if faulty.sum() > len(faulty) / 2:
                heading = self.header.headings[positions.pop(name)]
                fault = f"{self.header.source}: the column {heading!r} is unreadable or ambiguous"
                if name not in self.optional:
                    raise InputError(fault)
                account.note(f"{fault}, and is left out")
        return replace(self, positions=positions)

    def convert(self, size: int, arrays: Mapping[int, pa.Array]) -> Converted:
        result = Converted(size)
        faults: dict[str, np.ndarray] = {}
        for name, position in self.positions.items():
            result.columns[name], faults[name] = self._column(name, arrays[position])
        is_header = np.zeros(size, bool)
        if self.label is not None:
            result.labels = to_categories(arrays[self.label])
            is_header |= self._heading_rows(result.labels, self.label)
        for name, position in self.positions.items():
            if faults[name].any() and position in self.numeric:
                cells = to_categories(select(arrays[position], faults[name]))
                is_header[faults[name]] |= self._heading_rows(cells, position)
        dropped = is_header.copy()
        result.set_aside[REPEATED_HEADER] = int(is_header.sum())
        for name, position in self.positions.items():
            faulty = faults[name] & ~dropped
            if position in self.numeric and name not in self.optional:
                reason = f"text in the number column {self.header.headings[position]}"
                result.set_aside[reason] = int(faulty.sum())
                dropped |= faulty
            else:
                result.unreadable[name] = int(faulty.sum())
        if dropped.any():
            kept = np.flatnonzero(~dropped)
            result.size = len(kept)
            result.columns = {name: column[kept] for name, column in result.columns.items()}
            result.labels = None if result.labels is None else result.labels[kept]
        return result

    def _column(self, name: str, array: pa.Array) -> tuple[Column, np.ndarray]:
        """The column, and which of its cells could not be read."""
        where = f"{self.header.source}, column {self.header.headings[self.positions[name]]!r}"
        try:
            if name in self.texts:
                return to_categories(array, lower_case=True), np.zeros(len(array), bool)
            if name in ADDRESSES:
                return to_addresses(array)
            if name == "timestamp":
                micros = self.clock.read(array)
                return micros, micros == NO_TIME
            numbers, faulty = to_numbers(array, self.decimal_mark, where)
        except pa.ArrowNotImplementedError as error:
            raise InputError(f"{where}: holds {array.type}, not numbers or text") from error
        if name == "protocol" and faulty.any():
            cells = to_categories(array)
            named = np.array([*(PROTOCOLS.get(key(n), np.nan) for n in cells.names), np.nan])
            numbers = np.where(faulty, named[cells.codes], numbers)
            faulty &= np.isnan(numbers)
        return numbers, faulty

    def _heading_rows(self, cells: Categories, position: int) -> np.ndarray:
        """The rows that repeat the header. One in another order would misplace all that follows."""
        own = key(self.header.headings[position])
        others = {key(heading) for heading in self.header.headings} - {own, ""}
        repeats = [False] * (len(cells.names) + 1)
        for code, text in enumerate(cells.names):
            if text[0].isdigit():
                continue
            repeats[code] = key(text) == own and (position != self.label or own != "attack")
            is_heading = key(text) in others or is_known(text)
            if is_heading and not repeats[code] and position != self.label:
                raise InputError(
                    f"{self.header.source}: a second header has {text!r} where the first has "
                    f"{self.header.headings[position]!r}; give the joined tables as separate files"
                )
        return np.array(repeats)[cells.codes]
