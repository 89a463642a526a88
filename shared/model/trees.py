"""A sum of small decision trees: how it is stored and checked, and the tables that score it.

Nodes are listed tree after tree, each split followed by its left and then its right subtree. That
order alone fixes the shape, so there are no links that could point astray or form a cycle.

Scoring follows QuickScorer (Lucchese et al., SIGIR 2015). A tree's leaves are the bits of a word,
left to right. A split that sends a row right rules out the leaves on its left, and the row ends in
the first leaf that remains. What one input's value rules out in every tree is one table row.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from .predictor import checked_array, require, require_inputs
from .tree_kernel import BLOCK, INPUT_GROUP, MAX_LEAVES, TREE_GROUP, add_leaves

LEAF = -1
MAX_TABLE_BYTES = 512 << 20
_LARGEST_LEAF = 1e100  # so that no sum overflows
_ALL_LEAVES = np.uint32(2**MAX_LEAVES - 1)


class Trees:
    """Arrays: `input` (what a split tests, or LEAF), `value` (a split's largest value that goes
    left, or a leaf's addend) and `baseline` (per output). Trees take the outputs in turn.
    """

    kind: ClassVar[str] = "trees"

    def __init__(self, arrays: Mapping[str, np.ndarray], n_inputs: int) -> None:
        self._input, self._value = checked_nodes(arrays, n_inputs)
        self._baseline = checked_array(arrays, "baseline", np.float64, (None,))
        self.arrays: Mapping[str, np.ndarray] = {
            "input": self._input,
            "value": self._value,
            "baseline": self._baseline,
        }
        self.n_inputs, self.n_outputs = n_inputs, len(self._baseline)

        self._is_leaf = self._input == LEAF
        self._level = levels(self._input)
        self._tree = -np.minimum.accumulate(self._level)
        self.n_trees = int(self._tree[-1]) + 1
        is_whole = self._is_leaf[-1] and self._level[-1] == 1 - self.n_trees
        require(is_whole, "the last tree is incomplete")
        require(self.n_trees % self.n_outputs == 0, "the outputs have unequal numbers of trees")
        require(np.bincount(self._tree).max() < 2 * MAX_LEAVES, "a tree has too many leaves")

        self.roots = np.searchsorted(self._tree, np.arange(self.n_trees))
        self._per_output = _round_up(self.n_trees // self.n_outputs, TREE_GROUP)
        self._width = self._per_output * self.n_outputs
        self._find_cuts()

    def _find_cuts(self) -> None:
        """List each input's distinct cuts, and see that the tables will be of a sane size."""
        self._splits = np.flatnonzero(~self._is_leaf)
        pairs = self._input[self._splits] + 1j * self._value[self._splits]  # sorts by both
        self._cuts, self._cut_of_split = np.unique(pairs, return_inverse=True)
        self._first_cut = np.searchsorted(self._cuts.real, np.arange(self.n_inputs + 1))
        words = (len(self._cuts) + self.n_inputs + 2 * MAX_LEAVES) * self._width
        require(words * _ALL_LEAVES.itemsize <= MAX_TABLE_BYTES, "the trees are too large")

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        require_inputs(matrix, self.n_inputs)
        margins = np.empty((matrix.shape[1], self.n_outputs))
        margins[:] = self._baseline
        table_rows = np.zeros((_round_up(self.n_inputs, INPUT_GROUP), BLOCK), np.uint32)
        remaining = np.empty(self._width, np.uint32)
        matrix = np.ascontiguousarray(matrix, np.float32)
        add_leaves(matrix, *self._tables, table_rows, remaining, margins)
        return margins

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        # Each input has one table row more than it has cuts. Its first rules nothing out.
        first_row = self._first_cut + np.arange(self.n_inputs + 1)
        row_of_cut = np.arange(len(self._cuts)) + self._cuts.real.astype(np.int64)
        cuts = np.full(first_row[-1], np.inf, np.float32)
        cuts[row_of_cut] = _round_down(self._cuts.imag)

        turn, output = np.divmod(self._tree, self.n_outputs)
        column = output * self._per_output + turn
        leaves_before = np.cumsum(self._is_leaf) - self._is_leaf
        leaf = leaves_before - leaves_before[self.roots[self._tree]]
        leaves = np.zeros((self._width, MAX_LEAVES))
        leaves[column[self._is_leaf], leaf[self._is_leaf]] = self._value[self._is_leaf]

        splits = self._splits
        left_leaves = (1 << leaf[right_children(self._level)[splits]]) - (1 << leaf[splits])
        masks = np.full((first_row[-1], self._width), _ALL_LEAVES)
        past_cut = row_of_cut[self._cut_of_split] + 1
        np.bitwise_and.at(masks, (past_cut, column[splits]), ~left_leaves.astype(np.uint32))
        for rows in np.split(masks, first_row[1:-1]):
            np.bitwise_and.accumulate(rows, out=rows)
        return cuts, first_row.astype(np.uint32), masks, leaves


def checked_nodes(arrays: Mapping[str, np.ndarray], n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    inputs = checked_array(arrays, "input", np.int32, (None,))
    values = checked_array(arrays, "value", np.float64, inputs.shape)
    in_range = (inputs >= LEAF) & (inputs < n_inputs)
    require(in_range.all(), "a tree tests an input that is out of range")
    require(np.abs(values).max() < _LARGEST_LEAF, "a tree holds a value out of range")
    return inputs, values


def levels(inputs: np.ndarray) -> np.ndarray:
    """A split opens one more subtree and a leaf closes one; each new low ends a tree."""
    opened = np.where(inputs == LEAF, -1, 1)
    return np.cumsum(opened) - opened


def right_children(level: np.ndarray) -> np.ndarray:
    """A split's right child is the next node on its level."""
    order = np.argsort(level, kind="stable")
    following = np.zeros_like(order)
    following[order[:-1]] = order[1:]
    return following


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _round_down(cuts: np.ndarray) -> np.ndarray:
    """The float32 cuts that divide float32 values just as these do."""
    with np.errstate(over="ignore"):
        nearest = cuts.astype(np.float32)
    return np.where(nearest > cuts, np.nextafter(nearest, np.float32(-np.inf)), nearest)
