"""The one rule that turns columns into a model's inputs, in training and in serving.

Numbers are rounded to float32, which hides last-digit differences between meters and files. A
value that is missing, infinite or impossible becomes 0: that is what the meters themselves write
for a gap or a rate that a flow is too short to have. Text becomes its place in a list.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..batch import Categories, Column, FlowBatch
from ..errors import InputError

# These flow features say "none" with -1. No other can be negative.
_MINUS_ONE_MEANS_NONE = ("fwd_init_win", "bwd_init_win", "icmp_code", "icmp_type")
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Input:
    """One column that a model reads."""

    name: str
    lowest: float | None = None  # smaller values are impossible
    categories: tuple[str, ...] | None = None  # of a text column; any other text comes after them

    @classmethod
    def flow_feature(cls, name: str) -> "Input":
        return cls(name, lowest=-1.0 if name in _MINUS_ONE_MEANS_NONE else 0.0)

    def numbers(self, column: Column) -> np.ndarray:
        """The column as numbers, not yet repaired."""
        if self.categories is None and not isinstance(column, Categories):
            return column
        text = as_text(column)
        if self.categories is None:
            lookup = [*map(_number, text.names), math.nan]
        else:
            unknown = len(self.categories)
            lookup = [*(self._codes.get(name, unknown) for name in text.names), unknown]
        return np.array(lookup)[text.codes]  # the extra entry is the one that MISSING indexes

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.categories or ())}


def encode(inputs: Sequence[Input], batch: FlowBatch) -> tuple[np.ndarray, np.ndarray]:
    """The float32 matrix of shape (inputs, rows), and which of its cells were repaired."""
    matrix = np.empty((len(inputs), len(batch)), np.float32)
    with np.errstate(over="ignore"):
        for values, each in zip(matrix, inputs, strict=True):
            if each.name not in batch:
                raise InputError(f"the model needs the column {each.name!r}, which is missing")
            values[:] = each.numbers(batch.columns[each.name])
    lowest = np.array([-_LARGEST if each.lowest is None else each.lowest for each in inputs], "f4")
    repaired = ~((matrix >= lowest[:, None]) & (matrix <= _LARGEST))
    np.copyto(matrix, 0, where=repaired)
    return matrix, repaired


def as_text(column: Column) -> Categories:
    """A text column may arrive as numbers, from a file in which it holds nothing else."""
    if isinstance(column, Categories):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return Categories(codes, [f"{value:.15g}" for value in values])


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
