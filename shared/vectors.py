"""Loops over vectors that the fitting and the scoring of a model share."""

import numpy as np
from numpy import float32

from .compiled import routine, step

_FARTHEST = 32.0  # exp(-32) is nothing beside a float32 sum
_SQUARINGS = 6


@step
def decay(x: float) -> float:
    """exp(-x) for x from 0 up, within 1e-9. Unlike a call to `exp`, it can be vectorised."""
    t = (x if x < _FARTHEST else _FARTHEST) * (-1 / 2**_SQUARINGS)
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    for _ in range(_SQUARINGS):
        power *= power
    return power


@step
def add_scaled(totals: np.ndarray, factor: float, values: np.ndarray) -> None:
    for index in range(len(totals)):
        totals[index] += factor * values[index]


@routine
def rbf_row(
    points: np.ndarray, centres: np.ndarray, centre: int, gamma: float, row: np.ndarray
) -> None:
    """Fill `row` with exp(-gamma * squared distance) from one of `centres` to each of `points`.

    Both are float32 with a column for each point. `row` may be shorter than `points` is wide.
    """
    for point in range(len(row)):
        row[point] = 0
    for axis in range(len(points)):
        values, origin = points[axis], centres[axis, centre]
        for point in range(len(row)):
            difference = values[point] - origin
            row[point] += difference * difference
    for point in range(len(row)):
        row[point] = float32(decay(gamma * row[point]))
