"""Label rules: which flows are which class."""

from dataclasses import dataclass

import numpy as np

from ..batch import MISSING, Categories, FlowBatch
from ..errors import InputError
from .account import listed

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
