"""The best place to cut ascending values in two, by class entropy."""

import math

import numpy as np

from ...shared.compiled import kernel, routine

_TIE = 1e-12  # bits a row


@kernel
def find_cut(counts: np.ndarray, smallest_side: int, sums: np.ndarray) -> tuple[int, float, float]:
    """From the class counts of each value: how many values lie below the cut, its gain, and the
    gain that would pay for it by the MDL rule. `sums` is three rows of zeros, a column a class.
    """
    whole, below, above = sums[0], sums[1], sums[2]
    for value in range(len(counts)):
        for code in range(len(whole)):
            whole[code] += counts[value, code]
    rows, entropy, classes = _entropy(whole)
    position, least, parts_length = 1, math.inf, 0.0
    for value in range(len(counts) - 1):
        for code in range(len(whole)):
            below[code] += counts[value, code]
            above[code] = whole[code] - below[code]
        lower_rows, lower, lower_classes = _entropy(below)
        upper_rows, upper, upper_classes = _entropy(above)
        left = (lower_rows * lower + upper_rows * upper) / rows
        if left < least - _TIE and min(lower_rows, upper_rows) >= smallest_side:
            position, least = value + 1, left
            parts_length = lower_classes * lower + upper_classes * upper
    # log2(3^classes - 2), in a form that cannot overflow.
    choices = classes * math.log2(3) + math.log2(1 - 2 * 3.0**-classes)
    length = math.log2(rows - 1) + choices - classes * entropy + parts_length
    return position, entropy - least, length / rows


@routine
def _entropy(counts: np.ndarray) -> tuple[float, float, int]:
    """The rows, their entropy in bits, and the classes present."""
    rows, weighted, classes = 0.0, 0.0, 0
    for count in counts:
        if count:
            rows, weighted, classes = rows + count, weighted + count * math.log2(count), classes + 1
    return rows, math.log2(rows) - weighted / rows if classes > 1 else 0.0, classes
