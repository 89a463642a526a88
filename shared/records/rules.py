"""Label rules: a small table that says which flows are which class."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import numpy as np

from ..addresses import to_words
from ..batch import MISSING, Categories, FlowBatch
from ..errors import InputError
from ..files import PathLike
from .account import listed
from .arrays import from_strings, to_categories
from .headings import canonical, key
from .labels import Classes
from .layout import Row, find_header, split_lines, split_rows
from .numbers import PROTOCOLS
from .sources import Source
from .times import DAY, NO_TIME, to_times

LARGEST_FILE = 4 << 20

_FIELDS = {
    spelling: name
    for name, spellings in {
        "label": ("label", "class"),
        "src": ("src", "source", "srcip"),
        "dst": ("dst", "dest", "destination", "dstip"),
        "dst_port": ("dstport", "port"),
        "protocol": ("protocol", "proto"),
        "start": ("start", "starttime"),
        "end": ("end", "endtime"),
        "comment": ("comment", "comments", "note", "notes", "description", "remark", "remarks"),
    }.items()
    for spelling in spellings
}
_COLUMNS = {
    "src": ("src_ip", "dst_ip"),
    "dst": ("src_ip", "dst_ip"),
    "dst_port": ("dst_port",),
    "protocol": ("protocol",),
    "start": ("timestamp",),
    "end": ("timestamp",),
}
_ANY = ("", "*", "any")
_SPREADSHEET_DAYS = re.compile(r"[345]\d{4}([.,]\d+)?")  # 1982 to 2064, counted from 1900

Network = tuple[np.ndarray, np.ndarray]  # the lowest and the highest address, as words


@dataclass(frozen=True)
class Rule:
    src: Network | None = None
    dst: Network | None = None
    dst_port: tuple[int, int] | None = None
    protocol: int | None = None
    start: int | None = None
    end: int | None = None

    def matches(self, batch: FlowBatch) -> np.ndarray:
        match = np.ones(len(batch), bool)
        if self.start is not None:
            match &= batch["timestamp"] >= self.start
        if self.end is not None:
            match &= batch["timestamp"] <= self.end
        if self.protocol is not None:
            match &= batch["protocol"] == self.protocol
        if not match.any():
            return match
        either_way = self._faces(batch, "src_ip", "dst_ip", "dst_port")
        if self.dst_port is None or "src_port" in batch:
            either_way |= self._faces(batch, "dst_ip", "src_ip", "src_port")
        return match & either_way

    def _faces(self, batch: FlowBatch, caller: str, called: str, port: str) -> np.ndarray:
        match = np.ones(len(batch), bool)
        if self.dst_port is not None:
            match &= (batch[port] >= self.dst_port[0]) & (batch[port] <= self.dst_port[1])
        for network, column in ((self.src, caller), (self.dst, called)):
            if network is not None and match.any():
                for words, lowest, highest in zip(batch[column].T, *network, strict=True):
                    match &= (words >= lowest) & (words <= highest)
        return match


@dataclass(frozen=True)
class Rules:
    source: str
    rules: list[Rule]
    labels: Categories  # of each rule
    columns: tuple[str, ...]  # that a batch must have; `src_port` is used where there is one

    def label(self, batch: FlowBatch) -> Categories:
        """Each flow's class by the first rule that matches it in either direction."""
        if missing := [name for name in self.columns if name not in batch]:
            raise InputError(f"{self.source}: the flows have no usable {listed(missing)} to match")
        names = [*self.columns, *(["src_port"] if "src_port" in batch else [])]
        # Each word of an address lies in one piece this way, which makes comparing it quick.
        flows = FlowBatch(len(batch), {name: np.asfortranarray(batch[name]) for name in names})
        codes = np.full(len(batch), MISSING, np.int32)
        for rule, code in zip(reversed(self.rules), self.labels.codes[::-1], strict=True):
            codes[rule.matches(flows)] = code
        return Categories(codes, self.labels.names)


def load_rules(path: PathLike) -> Rules:
    data = Source(Path(path), 0).head(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path}: over {LARGEST_FILE >> 20} MiB, too large for label rules")
    lines = split_lines(data, path)
    delimiter, header, _ = find_header(lines, lambda heading: _field(heading) is not None)
    if "label" not in map(_field, header.cells):
        raise InputError(f"{path}: label rules need a header with a column named label")
    try:
        rows = [row for row in split_rows(lines, delimiter) if row.line > header.line]
    except csv.Error as error:
        raise InputError(f"{path}: a quote is never closed ({error})") from error
    rows = [row for row in rows if row.cells != header.cells and row.cells[0][:1] != "#"]
    if not rows:
        raise InputError(f"{path}: has no rule under its header")
    cells = [_cells(header, row, f"{path}, line {row.line}") for row in rows]
    times = _times([each[name] for each in cells for name in ("start", "end") if name in each])
    rules = [
        _rule(each, times, f"{path}, line {row.line}")
        for each, row in zip(cells, rows, strict=True)
    ]
    labels = to_categories(from_strings([each["label"] for each in cells]))
    columns = {column for each in cells for name in each for column in _COLUMNS.get(name, ())}
    return Rules(str(path), rules, Classes().encode(labels, str(path)), tuple(sorted(columns)))


def _field(heading: str) -> str | None:
    return _FIELDS.get(key(canonical(heading)))


def _cells(header: Row, row: Row, where: str) -> dict[str, str]:
    """The cells that restrict a rule, and its label. To ignore one would widen the rule."""
    cells: dict[str, str] = {}
    for position, cell in enumerate(row.cells):
        heading = header.cells[position] if position < len(header.cells) else ""
        name = _field(heading)
        is_index = position == 0 and key(heading) in ("", "id", "unnamed0") and cell.isdigit()
        if name == "comment" or is_index or (cell.lower() in _ANY and name != "label"):
            continue
        if name is None:
            raise InputError(
                f"{where}: {cell[:60]!r} is under the unknown heading {heading!r}; "
                f"the columns are label, {', '.join(_COLUMNS)} and comment"
            )
        if "\n" in cell:
            raise InputError(f"{where}: a quote is never closed, or a cell has a line break")
        if cells.setdefault(name, cell) != cell:
            raise InputError(f"{where}: two columns give different values for {name}")
    if not cells.get("label"):
        raise InputError(f"{where}: the rule has no label")
    return cells


def _times(texts: list[str]) -> dict[str, int | str]:
    """Each text's time, or why it has none. They are read together, as one may settle another."""
    times = to_times(from_strings(texts))
    found: dict[str, int | str] = {}
    for text, micros, ambiguous in zip(texts, times.micros, times.ambiguous, strict=True):
        if ambiguous:
            found[text] = "could have the day or the month first"
        elif _SPREADSHEET_DAYS.fullmatch(text):
            found[text] = "could be seconds since 1970 or a spreadsheet's count of days"
        else:
            found[text] = "is not a date and time" if micros == NO_TIME else int(micros)
    return found


def _rule(cells: dict[str, str], times: dict[str, int | str], where: str) -> Rule:
    def time(text: str) -> int:
        if isinstance(micros := times[text], str):
            raise ValueError(f"{micros}; write it like 2017-07-06 13:40:00")
        return micros

    def end(text: str) -> int:
        is_date = not re.fullmatch(r".*:.*|\d+([.,]\d*)?", text)
        return time(text) + (DAY - 1 if is_date else 0)

    parsers: dict[str, Callable[[str], Any]] = {"src": _network, "dst": _network, "end": end}
    parsers |= {"dst_port": _ports, "protocol": _protocol, "start": time}
    values = {}
    for name in filter(parsers.__contains__, cells):
        try:
            values[name] = parsers[name](cells[name])
        except ValueError as error:
            raise InputError(f"{where}: {name} {cells[name][:60]!r} {error}") from error
    rule = Rule(**values)
    if rule.start is not None and rule.end is not None and rule.end < rule.start:
        raise InputError(f"{where}: the rule ends before it starts")
    return rule


def _network(text: str) -> Network:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError("is not an IP address or a CIDR network") from None
    ends = np.array([to_words(network[0]), to_words(network[-1])], np.uint64)
    return ends[0], ends[1]


def _ports(text: str) -> tuple[int, int]:
    ends = [_whole_number(part.strip(), 65535) for part in re.split("[-–]", text, maxsplit=1)]
    if ends[0] is None or ends[-1] is None or ends[0] > ends[-1]:
        raise ValueError("is not a port or a range such as 8000-8080")
    return ends[0], ends[-1]


def _protocol(text: str) -> int:
    number = PROTOCOLS.get(key(text), _whole_number(text, 255))
    if number is None:
        raise ValueError(f"is not {', '.join(PROTOCOLS)} or a protocol number")
    return number


def _whole_number(text: str, largest: int) -> int | None:
    found = re.fullmatch(r"(\d{1,5})(?:[.,]00?)?", text)
    return int(found[1]) if found and int(found[1]) <= largest else None
