"""What one feature says about the class: MDL bins (Fayyad and Irani, 1993) and the gain ratio."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .kernels.entropy import find_cut
from .task import Table

FEW_VALUES = 4  # a column with no more is nominal


class Cut(NamedTuple):
    position: int  # so many distinct values are below it
    gain: float
    threshold: float  # the gain that would pay for describing it


@dataclass(frozen=True, eq=False)
class Bins:
    cuts: np.ndarray  # a value equal to a cut is in the lower bin
    counts: np.ndarray  # (bins, classes); a bin between two categories is empty

    @classmethod
    def fit(cls, values: np.ndarray, classes: np.ndarray, is_nominal: bool = False) -> "Bins":
        """`classes` are numbered from 0."""
        levels, counts = class_counts(values, classes)
        if is_nominal or len(levels) <= FEW_VALUES:
            spaced = np.zeros((2 * len(levels) + 1, counts.shape[1]))
            spaced[1::2] = counts
            return cls(np.column_stack([np.nextafter(levels, -np.inf), levels]).ravel(), spaced)
        starts = np.array([0, *mdl_positions(counts)])
        cuts = (levels[starts[1:] - 1] + levels[starts[1:]]) / 2
        return cls(cuts, np.add.reduceat(counts, starts))

    @property
    def gain(self) -> float:
        return float(_bits(self.counts.sum(axis=0)) - _bits(self.counts).sum()) / self.counts.sum()

    @property
    def gain_ratio(self) -> float:
        split_information = float(_bits(self.counts.sum(axis=1))) / self.counts.sum()
        return max(self.gain, 0) / split_information if split_information > 0 else 0.0

    def log_likelihoods(self) -> np.ndarray:
        """Of each bin in each class, with add-one smoothing. An empty bin is no evidence."""
        is_seen = self.counts.any(axis=1, keepdims=True)
        return np.log((self.counts + 1) / (self.counts.sum(axis=0) + is_seen.sum())) * is_seen


def class_counts(values: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, ascending, and how many rows of each class have each."""
    levels, places = np.unique(values, return_inverse=True)
    width = max(int(classes.max()) + 1, 2)
    counts = np.bincount(places * width + classes, minlength=len(levels) * width)
    return levels.astype(np.float64), counts.reshape(-1, width).astype(np.float64)


def mdl_positions(counts: np.ndarray) -> list[int]:
    """Where to cut ascending values that have these counts of each class."""
    positions, spans = [], [(0, len(counts))]
    while spans:
        start, stop = spans.pop()
        if stop - start > 1 and (cut := best_cut(counts[start:stop])).gain > cut.threshold:
            positions.append(start + cut.position)
            spans += [(start, positions[-1]), (positions[-1], stop)]
    return sorted(positions)


def best_cut(counts: np.ndarray, smallest_side: int = 1) -> Cut:
    return Cut(*find_cut(counts, smallest_side, np.zeros((3, counts.shape[1]))))


def gain_ratios(table: Table) -> np.ndarray:
    classes = np.unique(table.targets, return_inverse=True)[1]
    ratios = []
    for index in range(table.matrix.shape[0]):
        values, is_text = _as_numbers(table.features((index,)).matrix)
        ratios.append(Bins.fit(values, classes, is_text or index in table.nominal).gain_ratio)
    return np.array(ratios)


def _as_numbers(feature: np.ndarray) -> tuple[np.ndarray, bool]:
    """A selector's table may be sparse, and hold text or gaps."""
    (values,) = feature if isinstance(feature, np.ndarray) else feature.toarray()
    try:
        return np.nan_to_num(values.astype(np.float64), nan=-1e300), False
    except ValueError:
        return np.unique(values.astype(str), return_inverse=True)[1], True


def _bits(counts: np.ndarray) -> np.ndarray:
    """The entropy of the counts along the last axis, times their sum."""
    ones = np.ones(counts.shape[-1])
    totals = counts @ ones
    return (xlogy(totals, totals) - xlogy(counts, counts) @ ones) / math.log(2)
