"""A neural network with one hidden layer of ReLU units."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..compiled import kernel
from ..vectors import add_scaled
from .predictor import blocks, checked_array, require_inputs, require_moderate
from .scaling import Scaling


class Network:
    """Arrays: those of `Scaling`, `hidden` (inputs + 1, units) and `output` (units + 1). The last
    entry of each is the bias.
    """

    kind: ClassVar[str] = "network"

    def __init__(self, arrays: Mapping[str, np.ndarray], n_inputs: int) -> None:
        self._scaling = Scaling.checked(arrays, n_inputs)
        self._hidden = checked_array(arrays, "hidden", np.float32, (n_inputs + 1, None))
        self._output = checked_array(arrays, "output", np.float32, (self._hidden.shape[1] + 1,))
        require_moderate(self._hidden, self._output)
        self.arrays: Mapping[str, np.ndarray] = {
            **vars(self._scaling),
            "hidden": self._hidden,
            "output": self._output,
        }
        self.n_inputs, self.n_outputs = n_inputs, 1

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        require_inputs(matrix, self.n_inputs)
        return forward(self._scaling(matrix), self._hidden, self._output)[:, None]


def forward(points: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Not a matrix product, whose last digits would depend on the size of the batch."""
    margins = np.full(points.shape[1], float(output[-1]))
    for rows, block in blocks(points):
        _add_units(block, hidden, output, np.empty_like(block[0]), margins[rows])
    return margins


@kernel
def _add_units(
    points: np.ndarray, hidden: np.ndarray, output: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    for unit in range(hidden.shape[1]):
        for row in range(len(sums)):
            sums[row] = hidden[-1, unit]
        for axis in range(len(points)):
            add_scaled(sums, hidden[axis, unit], points[axis])
        for row in range(len(sums)):
            out[row] += output[unit] * max(sums[row], np.float32(0))
