"""Standardising inputs, for the learners that measure distances or follow gradients."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .predictor import checked_array, require

_FARTHEST = 1e6  # deviations from the mean, so that no later sum overflows


@dataclass(frozen=True, eq=False)
class Scaling:
    logarithm: np.ndarray  # 1 for an input that first becomes sign(x) * log(1 + |x|)
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, logarithm: bool) -> "Scaling":
        flags = np.full(len(matrix), logarithm, np.uint8)
        squashed = (_squashed(values, logarithm) for values in matrix)
        moments = np.array([(each.mean(), each.std()) for each in squashed])
        mean, deviation = np.ascontiguousarray(moments.T)
        return cls(flags, mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0))

    @classmethod
    def checked(cls, arrays: Mapping[str, np.ndarray], n_inputs: int) -> "Scaling":
        scaling = cls(
            checked_array(arrays, "logarithm", np.uint8, (n_inputs,)),
            checked_array(arrays, "mean", np.float64, (n_inputs,)),
            checked_array(arrays, "deviation", np.float64, (n_inputs,)),
        )
        require((scaling.deviation > 0).all(), "a deviation is not positive")
        return scaling

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        scaled = np.empty(matrix.shape, np.float32)
        for index, values in enumerate(matrix):
            centred = _squashed(values, self.logarithm[index]) - self.mean[index]
            scaled[index] = (centred / self.deviation[index]).clip(-_FARTHEST, _FARTHEST)
        return scaled


def _squashed(values: np.ndarray, logarithm: bool) -> np.ndarray:
    values = values.astype(np.float64)
    return np.copysign(np.log1p(np.abs(values)), values) if logarithm else values
