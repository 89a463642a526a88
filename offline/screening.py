"""A cheap guess at which features would mend a model's mistakes, to spare most fits."""

import numpy as np

from .fitness import log_losses
from .splitting import Fold

_BINS = 16
_PRIOR_WEIGHT = 1.0  # pulls the correction of a thin cell towards none
_LARGEST_CORRECTION = 4.0


class Screen:
    """Corrects the model's log-odds by a look-up table on a new feature, alone or crossed with a
    chosen one, and sees what loss is left on rows that the table was not made from.
    """

    def __init__(
        self, matrix: np.ndarray, is_attack: np.ndarray, weights: np.ndarray, folds: list[Fold]
    ) -> None:
        scored = np.concatenate([test for _, test in folds])
        self._scored, self._is_attack, self._weights = scored, is_attack[scored], weights[scored]
        self._fold = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        self._bins = np.array([_bin(values[scored]) for values in matrix])
        self._shape = len(folds), _BINS * _BINS

    def losses(self, margins: np.ndarray, chosen: tuple[int, ...], new: list[int]) -> np.ndarray:
        """For each new feature, the lowest loss that it reaches. `margins` are out of fold."""
        margins = margins[self._scored]
        predicted = np.exp(-np.logaddexp(0, -margins))
        slope = self._weights * (self._is_attack - predicted)
        curvature = self._weights * predicted * (1 - predicted)
        first_cell = self._fold * _BINS * _BINS
        contexts = [first_cell, *(first_cell + self._bins[index] * _BINS for index in chosen)]

        def loss(cells: np.ndarray) -> float:
            newton = self._elsewhere(cells, slope) / (
                self._elsewhere(cells, curvature) + _PRIOR_WEIGHT
            )
            corrections = newton.clip(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)[cells]
            return float((log_losses(margins + corrections, self._is_attack) * self._weights).sum())

        return np.array([min(loss(base + self._bins[index]) for base in contexts) for index in new])

    def _elsewhere(self, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each fold and cell, the sum over the other folds."""
        sums = np.bincount(cells, values, minlength=np.prod(self._shape)).reshape(self._shape)
        return (sums.sum(axis=0) - sums).ravel()


def _bin(values: np.ndarray) -> np.ndarray:
    distinct = np.unique(values)
    if len(distinct) <= _BINS:
        return np.searchsorted(distinct, values)
    # Most flow features are often 0, which would use up the quantiles.
    above_lowest = values[values > distinct[0]]
    cuts = np.quantile(above_lowest, np.arange(1, _BINS - 1) / (_BINS - 1))
    return np.searchsorted(np.r_[distinct[0], cuts], values)
