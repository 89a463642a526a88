"""Naive Bayes: each input's bin adds its evidence to the prior log-odds."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..compiled import kernel
from .predictor import checked_array, require, require_inputs, require_moderate


class Evidence:
    """Arrays: `bins` (how many each input has), `top` (each bin's largest value; an input's last
    bin takes all that is larger too), `evidence` (each bin's log-likelihood ratio) and `prior`.
    """

    kind: ClassVar[str] = "evidence"

    def __init__(self, arrays: Mapping[str, np.ndarray], n_inputs: int) -> None:
        bins = checked_array(arrays, "bins", np.int32, (n_inputs,))
        require((bins > 0).all(), "an input has no bin")
        self._first = np.r_[0, np.cumsum(bins, dtype=np.int64)]
        self._top = checked_array(arrays, "top", np.float64, (int(self._first[-1]),))
        self._evidence = checked_array(arrays, "evidence", np.float64, self._top.shape)
        self._prior = checked_array(arrays, "prior", np.float64, (1,))
        require_moderate(self._evidence, self._prior)
        self.arrays: Mapping[str, np.ndarray] = {
            "bins": bins,
            "top": self._top,
            "evidence": self._evidence,
            "prior": self._prior,
        }
        self.n_inputs, self.n_outputs = n_inputs, 1

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        require_inputs(matrix, self.n_inputs)
        margins = np.full(matrix.shape[1], self._prior[0])
        matrix = np.ascontiguousarray(matrix, np.float32)
        _add_evidence(matrix, self._first, self._top, self._evidence, margins)
        return margins[:, None]


@kernel
def _add_evidence(
    matrix: np.ndarray, first: np.ndarray, top: np.ndarray, evidence: np.ndarray, out: np.ndarray
) -> None:
    for index in range(len(matrix)):
        for row in range(len(out)):
            found, span = first[index], first[index + 1] - first[index]
            while span > 1:
                half = span >> 1
                found += half * (top[found + half - 1] < matrix[index, row])
                span -= half
            out[row] += evidence[found]
