"""Fitting an RBF support vector machine by sequential minimal optimisation.

Pairs are chosen by second-order information, and the stopping rule is LIBSVM's (Fan, Chen and Lin,
JMLR 2005). A weight here is the usual alpha times its row's sign, and a residual is that sign less
the machine's output without its bias.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int32

from ...shared.compiled import kernel, routine
from ...shared.vectors import rbf_row

_CACHE_BYTES, _FEWEST_CACHED = 24 << 20, 1500
_LEAST_CURVATURE = float32(1e-12)
_NEVER = float32(-1e30)
_MOST_STEPS = 10_000_000
_ABSENT = -1


class Solution(NamedTuple):
    weights: np.ndarray
    bias: float
    slack: float  # any bias within so much of this one is as good


class _Cache(NamedTuple):
    rows: np.ndarray  # of the kernel matrix
    slot_of: np.ndarray
    owner: np.ndarray
    turn: np.ndarray  # the slot that was filled last


def solve(points: np.ndarray, limits: np.ndarray, gamma: float, tolerance: float) -> Solution:
    """`points` has a column for each row. `limits` is C times the row's count times its sign."""
    count = len(limits)
    slots = min(count, max(_CACHE_BYTES // (4 * count), _FEWEST_CACHED))
    cache = _Cache(
        np.empty((slots, count), float32),
        np.full(count, _ABSENT),
        np.full(slots, _ABSENT),
        np.zeros(1, np.int64),
    )
    lowest, highest = np.minimum(limits, 0), np.maximum(limits, 0)
    weights, residuals, keys = np.zeros(count), np.sign(limits), np.empty(count, float32)
    scratch = keys, keys.view(int32), cache
    _optimise(points, lowest, highest, gamma, tolerance, weights, residuals, *scratch)
    can_rise, can_fall = weights < highest, weights > lowest
    if (free := residuals[can_rise & can_fall]).size:
        return Solution(weights, free.sum() / free.size, 0.0)
    floor, ceiling = residuals[can_rise].max(), residuals[can_fall].min()
    return Solution(weights, (floor + ceiling) / 2, abs(ceiling - floor) / 2)


@kernel
def _optimise(
    points: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    gamma: float,
    tolerance: float,
    weights: np.ndarray,
    residuals: np.ndarray,
    keys: np.ndarray,
    key_bits: np.ndarray,
    cache: _Cache,
) -> None:
    count = len(weights)
    for _ in range(_MOST_STEPS):
        for row in range(count):
            residual = float32(residuals[row])
            keys[row] = residual if weights[row] < highest[row] else _NEVER
        up = _largest(key_bits)
        up_row = cache.rows[_slot(points, up, up, gamma, cache)]
        top, violations = residuals[up], 0
        for row in range(count):
            gap = float32(top - residuals[row])
            gap = gap if (weights[row] > lowest[row]) & (gap > 0) else float32(0)
            violations += gap >= float32(tolerance)
            keys[row] = gap * gap / _curvature(up_row[row])
        if not violations:
            return
        down = _largest(key_bits)
        down_row = cache.rows[_slot(points, down, up, gamma, cache)]
        room_up, room_down = highest[up] - weights[up], weights[down] - lowest[down]
        move = min((top - residuals[down]) / _curvature(up_row[down]), room_up, room_down)
        weights[up] = highest[up] if move == room_up else weights[up] + move
        weights[down] = lowest[down] if move == room_down else weights[down] - move
        for row in range(count):
            residuals[row] -= move * (up_row[row] - down_row[row])


@routine
def _curvature(similarity: float) -> float:
    curvature = float32(2) - float32(2) * similarity
    return curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE  # pyright: ignore


@routine
def _largest(bits: np.ndarray) -> int:
    """Where the largest float32 is. Their bits are compared, since that can be vectorised."""
    top = int32(-(2**31))
    for index in range(len(bits)):
        top = max(top, int32(bits[index] ^ ((bits[index] >> 31) & 0x7FFFFFFF)))
    wanted, found = int32(top ^ ((top >> 31) & 0x7FFFFFFF)), int32(0)
    for index in range(len(bits)):
        found = max(found, int32(index) if bits[index] == wanted else int32(0))
    return int(found)


@routine
def _slot(points: np.ndarray, row: int, in_use: int, gamma: float, cache: _Cache) -> int:
    """Where a row of the kernel matrix is. The oldest makes way, unless it is `in_use`."""
    if cache.slot_of[row] == _ABSENT:
        slot = (cache.turn[0] + 1) % len(cache.owner)
        if cache.owner[slot] == in_use:
            slot = (slot + 1) % len(cache.owner)
        if cache.owner[slot] != _ABSENT:
            cache.slot_of[cache.owner[slot]] = _ABSENT
        cache.owner[slot], cache.slot_of[row], cache.turn[0] = row, slot, slot
        rbf_row(points, points, row, gamma, cache.rows[slot])
    return cache.slot_of[row]
