"""A support vector machine with an RBF kernel."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..compiled import kernel
from ..vectors import add_scaled, rbf_row
from .predictor import blocks, checked_array, require, require_inputs, require_moderate
from .scaling import Scaling


class SupportVectors:
    """Arrays: those of `Scaling`, `vectors` (inputs, vectors), their `weights`, `gamma`, `bias`."""

    kind: ClassVar[str] = "support_vectors"

    def __init__(self, arrays: Mapping[str, np.ndarray], n_inputs: int) -> None:
        self._scaling = Scaling.checked(arrays, n_inputs)
        self._vectors = checked_array(arrays, "vectors", np.float32, (n_inputs, None))
        self._weights = checked_array(arrays, "weights", np.float64, self._vectors.shape[1:])
        self._gamma = checked_array(arrays, "gamma", np.float64, (1,))
        self._bias = checked_array(arrays, "bias", np.float64, (1,))
        require(self._gamma[0] > 0, "gamma is not positive")
        require_moderate(self._weights, self._bias)
        self.arrays: Mapping[str, np.ndarray] = {
            **vars(self._scaling),
            "vectors": self._vectors,
            "weights": self._weights,
            "gamma": self._gamma,
            "bias": self._bias,
        }
        self.n_inputs, self.n_outputs = n_inputs, 1

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        require_inputs(matrix, self.n_inputs)
        sums = kernel_sums(self._scaling(matrix), self._vectors, self._weights, self._gamma[0])
        return (sums + self._bias)[:, None]


def kernel_sums(
    points: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: float
) -> np.ndarray:
    sums = np.zeros(points.shape[1])
    for rows, block in blocks(points):
        _add_vectors(block, vectors, weights, gamma, np.empty_like(block[0]), sums[rows])
    return sums


@kernel
def _add_vectors(
    points: np.ndarray,
    vectors: np.ndarray,
    weights: np.ndarray,
    gamma: float,
    row: np.ndarray,
    sums: np.ndarray,
) -> None:
    for vector in range(len(weights)):
        if weights[vector]:
            rbf_row(points, vectors, vector, gamma, row)
            add_scaled(sums, weights[vector], row)
