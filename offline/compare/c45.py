"""A C4.5-style tree (Quinlan, 1993), to check masks with.

It splits by gain ratio and prunes by the pessimistic error. Unlike C4.5 and J48 it raises no
subtrees and has no rule for missing values.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from ..information import FEW_VALUES, Bins, best_cut, class_counts
from ..task import Table

_CONFIDENCE = 0.25
_SMALLEST_LEAF = 2
_DEEPEST = 200


class _Test(NamedTuple):
    feature: int
    bins: Bins
    gain: float

    @property
    def ratio(self) -> float:
        return self.bins.gain_ratio * self.gain / self.bins.gain


@dataclass
class Node:
    is_attack: bool
    errors: float  # expected on unseen rows
    test: _Test | None = None
    children: dict[int, "Node"] = field(default_factory=dict)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        flagged = np.full(matrix.shape[1], self.is_attack)
        if self.test:
            branches = self.test.bins.cuts.searchsorted(matrix[self.test.feature])
            for branch, child in self.children.items():
                flagged[branches == branch] = child.predict(matrix[:, branches == branch])
        return flagged


def grow_c45(table: Table) -> Node:
    few = {index for index, row in enumerate(table.matrix) if len(np.unique(row)) <= FEW_VALUES}
    return _grow(Table(table.matrix, table.targets, table.nominal | few), _DEEPEST)


def _grow(table: Table, depth_left: int) -> Node:
    rows, attacks = len(table), int(table.targets.sum())
    wrong = min(attacks, rows - attacks)
    leaf = Node(2 * attacks > rows, rows * betaincinv(wrong + 1, rows - wrong, 1 - _CONFIDENCE))
    tests = [test for test in _tests(table) if test.gain > 1e-9] if wrong and depth_left else []
    if not tests:
        return leaf
    # The ratio alone favours a test that splits off almost nothing.
    usual_gain = sum(test.gain for test in tests) / len(tests) - 1e-3
    test = max((each for each in tests if each.gain >= usual_gain), key=lambda each: each.ratio)
    branches = test.bins.cuts.searchsorted(table.matrix[test.feature])
    children = {
        branch: _grow(table.rows(np.flatnonzero(branches == branch)), depth_left - 1)
        for branch in np.unique(branches).tolist()
    }
    errors = sum(child.errors for child in children.values())
    return leaf if leaf.errors <= errors + 0.1 else Node(leaf.is_attack, errors, test, children)


def _tests(table: Table) -> Iterator[_Test]:
    for feature, values in enumerate(table.matrix):
        if values.min() == values.max():
            continue
        if feature in table.nominal:
            bins, cost = Bins.fit(values, table.targets, is_nominal=True), 0.0
        else:
            levels, counts = class_counts(values, table.targets)
            cut = best_cut(counts, _SMALLEST_LEAF).position
            bins = Bins(levels[cut - 1 : cut], np.add.reduceat(counts, [0, cut]))
            cost = math.log2(len(levels) - 1) / len(table)  # of naming the cut
        if np.count_nonzero(bins.counts.sum(axis=1) >= _SMALLEST_LEAF) >= 2:
            yield _Test(feature, bins, bins.gain - cost)
