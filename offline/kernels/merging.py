"""Finding the rows that a mask makes identical, so that each is fitted and scored once."""

import numpy as np
from numpy import uint64

from ...shared.compiled import kernel

_MIXER = uint64(0x9E3779B97F4A7C15)
_FREE = -1


def distinct(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct columns of a matrix in order of appearance, and each column's place there."""
    count = matrix.shape[1]
    bits = np.ascontiguousarray(matrix).view(f"u{matrix.itemsize}")
    table = np.full(2 << count.bit_length(), _FREE, np.int32)
    places, firsts = np.empty(count, np.intp), np.empty(count, np.intp)
    found = _number(bits, np.zeros(count, np.uint64), table, places, firsts)
    return matrix.take(firsts[:found], axis=1), places


@kernel
def _number(
    bits: np.ndarray, digests: np.ndarray, table: np.ndarray, places: np.ndarray, firsts: np.ndarray
) -> int:
    for axis in range(len(bits)):
        for row in range(len(digests)):
            mixed = (digests[row] ^ uint64(bits[axis, row])) * _MIXER
            digests[row] = mixed ^ (mixed >> uint64(29))
    found, last_slot = 0, len(table) - 1
    for row in range(len(digests)):
        slot = np.int64(digests[row] >> uint64(32)) & last_slot
        while table[slot] != _FREE and digests[firsts[table[slot]]] != digests[row]:
            slot = (slot + 1) & last_slot
        if table[slot] == _FREE:
            table[slot], firsts[found] = found, row
            found += 1
        places[row] = table[slot]
    return found
