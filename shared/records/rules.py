"""Label rules: which flows are which class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..batch import MISSING, Categories, FlowBatch
from ..errors import InputError
from .account import listed

_LAST_TIME = np.iinfo(np.int64).max

Network = tuple[np.ndarray, np.ndarray]  # the lowest and the highest address, as words


@dataclass(frozen=True)
class Rule:
    src: Network | None = None
    dst: Network | None = None
    dst_port: tuple[int, int] | None = None
    protocol: int | None = None
    start: int | None = None
    end: int | None = None

    def matches(self, batch: FlowBatch, reverse: bool) -> np.ndarray | slice:
        """The rows that match, with the ends of each flow swapped if `reverse`."""
        rows = None
        for values, lowest, highest in self._ranges(batch, reverse):
            left = values if rows is None else values[rows]
            inside = np.flatnonzero((left >= lowest) & (left <= highest))
            rows = inside if rows is None else rows[inside]
        return slice(None) if rows is None else rows

    def _ranges(self, batch: FlowBatch, reverse: bool) -> Iterator[tuple[np.ndarray, Any, Any]]:
        """Each condition as a column and its bounds, with the usually narrowest first."""
        ends = ("dst_ip", "src_ip") if reverse else ("src_ip", "dst_ip")
        for word in (1, 0):
            for network, column in zip((self.src, self.dst), ends, strict=True):
                if network is not None:
                    yield batch[column][:, word], network[0][word], network[1][word]
        if self.dst_port is not None:
            yield batch["src_port" if reverse else "dst_port"], *self.dst_port
        if self.start is not None:
            yield batch["timestamp"], self.start, _LAST_TIME
        if self.end is not None:
            yield batch["timestamp"], -_LAST_TIME, self.end
        if self.protocol is not None:
            yield batch["protocol"], self.protocol, self.protocol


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
            codes[rule.matches(flows, reverse=False)] = code
            if rule.dst_port is None or "src_port" in flows:
                codes[rule.matches(flows, reverse=True)] = code
        return Categories(codes, self.labels.names)
