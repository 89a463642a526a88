"""Growing trees on binned rows, best leaf first, from histograms.

A row's gradient and curvature are the two parts of a complex number, so one addition sums both.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from ...shared.compiled import Record, RecordArray, kernel, routine
from ...shared.vectors import decay

NO_CHILD = 0
NODE = np.dtype(
    [
        ("left", "i8"),  # the right child follows it
        ("input", "i8"),
        ("bin", "i8"),  # the last that goes left
        ("gain", "f8"),
        ("sums", "c16"),
        ("left_sums", "c16"),
        ("start", "i8"),  # its rows, in `Rows.order`
        ("stop", "i8"),
        ("histogram", "i8"),
    ]
)
_LEAST_GAIN = 1e-9


class Rows(NamedTuple):
    bins: np.ndarray  # uint8 (rows, inputs)
    order: np.ndarray
    spare: np.ndarray

    @classmethod
    def of(cls, bins: np.ndarray) -> "Rows":
        """From bins of shape (inputs, rows)."""
        order, spare = np.empty((2, bins.shape[1]), np.uint32)
        return cls(np.ascontiguousarray(bins.T), order, spare)


class Growth(NamedTuple):
    first_bin: np.ndarray  # uint64: where each input starts in a histogram, and where the last ends
    histograms: np.ndarray  # one for each leaf
    l2: float
    least_curvature: float  # of a leaf

    @classmethod
    def of(cls, bin_counts: np.ndarray, leaves: int, l2: float, least: float) -> "Growth":
        first_bin = np.r_[0, np.cumsum(bin_counts)].astype(uint64)
        return cls(first_bin, np.empty((leaves, int(first_bin[-1])), complex), l2, least)


def sums_of(nodes: RecordArray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's gradient and curvature."""
    return nodes["sums"].real, nodes["sums"].imag


@kernel
def log_loss_slopes(
    margins: np.ndarray, attacks: np.ndarray, totals: np.ndarray, slopes: np.ndarray
) -> None:
    for row in range(len(margins)):
        odds = decay(abs(margins[row]))
        unlikely = odds / (1 + odds)
        predicted = 1 - unlikely if margins[row] > 0 else unlikely
        curvature = totals[row] * unlikely * (1 - unlikely)
        slopes[row] = complex(totals[row] * predicted - attacks[row], curvature)


@kernel
def grow(rows: Rows, slopes: np.ndarray, growth: Growth, nodes: RecordArray) -> int:
    """Fill `nodes`, which must be zeroed, and return how many the tree has."""
    root, count = nodes[0], 1
    _restart(rows, root)
    _tally(rows, slopes, growth, root)
    for cell in range(np.int64(growth.first_bin[1])):
        root.sums += growth.histograms[0, cell]
    _find_split(growth, root)
    for leaves in range(1, len(growth.histograms)):
        best, best_gain = -1, _LEAST_GAIN
        for index in range(count):
            if nodes[index].left == NO_CHILD and nodes[index].gain > best_gain:
                best, best_gain = index, nodes[index].gain
        if best < 0:
            break
        parent, left, right = nodes[best], nodes[count], nodes[count + 1]
        parent.left, left.sums, right.sums = count, parent.left_sums, parent.sums - parent.left_sums
        count += 2
        _partition(rows, parent, left, right)
        # Only the smaller child is tallied. The larger is what remains of the parent.
        is_left_smaller = left.stop - left.start < right.stop - right.start
        small, large = nodes[count - 1 - is_left_smaller], nodes[count - 2 + is_left_smaller]
        small.histogram, large.histogram = leaves, parent.histogram
        _tally(rows, slopes, growth, small)
        whole, part = growth.histograms[large.histogram], growth.histograms[leaves]
        for cell in range(len(whole)):
            whole[cell] -= part[cell]
        _find_split(growth, left)
        _find_split(growth, right)
    return count


@kernel
def add_leaves(
    rows: Rows, nodes: RecordArray, values: np.ndarray, is_placed: bool, margins: np.ndarray
) -> None:
    """Add each leaf's value to its rows. The rows that a tree was just grown on are placed."""
    if not is_placed:
        _restart(rows, nodes[0])
    for index in range(len(nodes)):
        node = nodes[index]
        if node.left == NO_CHILD:
            for row in rows.order[node.start : node.stop]:
                margins[row] += values[index]
        elif not is_placed:
            _partition(rows, node, nodes[node.left], nodes[node.left + 1])


@routine
def _restart(rows: Rows, root: Record) -> None:
    for row in range(len(rows.order)):
        rows.order[row] = row
    root.start, root.stop = 0, len(rows.order)


@routine
def _tally(rows: Rows, slopes: np.ndarray, growth: Growth, node: Record) -> None:
    histogram, first_bin = growth.histograms[node.histogram], growth.first_bin
    for cell in range(len(histogram)):
        histogram[cell] = 0
    for row in rows.order[node.start : node.stop]:
        bins, slope = rows.bins[row], slopes[row]
        for index in range(len(bins)):
            histogram[first_bin[index] + uint64(bins[index])] += slope


@routine
def _find_split(growth: Growth, node: Record) -> None:
    histogram, l2, least = growth.histograms[node.histogram], growth.l2, growth.least_curvature
    sums = node.sums
    best = unsplit = sums.real**2 / (sums.imag + l2)
    for index in range(len(growth.first_bin) - 1):
        cells, left = histogram[growth.first_bin[index] : growth.first_bin[index + 1]], 0j
        for cell in range(len(cells) - 1):
            left += cells[cell]
            right = sums - left
            below, above = left.imag + l2, right.imag + l2
            # The score is this over `below * above`, but few cells are worth a division.
            scaled = left.real * left.real * above + right.real * right.real * below
            if (
                scaled > (best + _LEAST_GAIN) * below * above
                and min(left.imag, right.imag) >= least
            ):
                best = scaled / (below * above)
                node.input, node.bin, node.left_sums = index, cell, left
    node.gain = best - unsplit


@routine
def _partition(rows: Rows, parent: Record, left: Record, right: Record) -> None:
    """Keeps the order on each side, and has no branch to mispredict."""
    order, spare = rows.order[parent.start : parent.stop], rows.spare
    tested, last = uint64(parent.input), parent.bin
    lefts = rights = uint64(0)
    for position in range(len(order)):
        row = order[position]
        order[lefts] = spare[rights] = row
        goes_left = uint64(rows.bins[row, tested] <= last)
        lefts += goes_left
        rights += uint64(1) - goes_left
    for position in range(np.int64(rights)):
        order[lefts + uint64(position)] = spare[position]
    left.start, right.stop = parent.start, parent.stop
    left.stop = right.start = parent.start + np.int64(lefts)
