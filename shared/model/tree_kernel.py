"""The compiled loop that scores trees from the tables that `trees` builds.

Indices are unsigned, which spares the test for a negative one and lets the loops be vectorised.
"""

import numpy as np
from numpy import uint32, uint64

from ..compiled import kernel, step
from ..intrinsics import trailing_zeros

MAX_LEAVES = 32  # the bits of a mask
BLOCK = 256  # rows looked up together, so that their searches overlap in the processor
INPUT_GROUP = 4  # table rows combined in one pass; spare places hold row 0, which rules out nothing
TREE_GROUP = 4  # independent sums; spare trees add 0


@kernel
def add_leaves(
    matrix: np.ndarray,
    cuts: np.ndarray,
    first_row: np.ndarray,
    masks: np.ndarray,
    leaves: np.ndarray,
    table_rows: np.ndarray,
    remaining: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add the leaves that each row reaches to `margins`, whose rows start out equal.

    The two arrays before it are scratch.
    """
    n_inputs, n_rows = matrix.shape
    n_outputs = margins.shape[1]
    per_output = len(leaves) // n_outputs
    for start in range(0, n_rows, BLOCK):
        stop = min(start + BLOCK, n_rows)
        for index in range(n_inputs):
            values = matrix[index, start:stop]
            _look_up(values, cuts, first_row[index], first_row[index + 1], table_rows[index])
        for row in range(stop - start):
            if row and _in_same_bins(table_rows, row, row - 1):  # as in a flood or a scan
                for output in range(n_outputs):
                    margins[start + row, output] = margins[start + row - 1, output]
                continue
            _rule_out(masks, table_rows, row, remaining)
            for output in range(n_outputs):
                first = output * per_output
                margins[start + row, output] += _sum(leaves, remaining, first, first + per_output)


@step
def _look_up(values: np.ndarray, cuts: np.ndarray, first: int, end: int, found: np.ndarray) -> None:
    """Bisect without branches for the first cut that each value does not exceed."""
    for row in range(len(values)):
        found[row] = first
    span = np.int64(end - first)
    while span > 1:
        half = span >> 1
        ahead, jump = uint64(half - 1), uint32(half)
        for row in range(len(values)):
            found[row] += jump * uint32(cuts[found[row] + ahead] < values[row])
        span -= half


@step
def _in_same_bins(table_rows: np.ndarray, row: int, other: int) -> bool:
    differences = 0
    for index in range(len(table_rows)):
        differences |= (
            table_rows[uint64(index), uint64(row)] ^ table_rows[uint64(index), uint64(other)]
        )
    return differences == 0


@step
def _rule_out(masks: np.ndarray, table_rows: np.ndarray, row: int, remaining: np.ndarray) -> None:
    for group in range(0, len(table_rows), INPUT_GROUP):
        a, b = masks[table_rows[group, row]], masks[table_rows[group + 1, row]]
        c, d = masks[table_rows[group + 2, row]], masks[table_rows[group + 3, row]]
        forget = uint32(0xFFFFFFFF if group == 0 else 0)  # what the previous row left
        for tree in range(len(remaining)):
            remaining[tree] = (remaining[tree] | forget) & a[tree] & b[tree] & c[tree] & d[tree]


@step
def _sum(leaves: np.ndarray, remaining: np.ndarray, first: int, end: int) -> float:
    a = b = c = d = 0.0
    for tree in range(first, end, TREE_GROUP):
        a += _leaf(leaves, remaining, tree)
        b += _leaf(leaves, remaining, tree + 1)
        c += _leaf(leaves, remaining, tree + 2)
        d += _leaf(leaves, remaining, tree + 3)
    return (a + b) + (c + d)


@step
def _leaf(leaves: np.ndarray, remaining: np.ndarray, tree: int) -> float:
    # No split rules out a tree's last leaf, so some bit is always set.
    return leaves[uint64(tree), trailing_zeros(remaining[uint64(tree)])]
