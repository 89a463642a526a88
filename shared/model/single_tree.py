"""One decision tree of any size, which is walked. `trees` is faster, for trees of few leaves."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..compiled import kernel
from .predictor import require, require_inputs
from .trees import LEAF, checked_nodes, levels, right_children


class SingleTree:
    """Arrays: `input` and `value`, as in `Trees`."""

    kind: ClassVar[str] = "single_tree"

    def __init__(self, arrays: Mapping[str, np.ndarray], n_inputs: int) -> None:
        self._input, self._value = checked_nodes(arrays, n_inputs)
        level = levels(self._input)
        is_whole = level.min() == 0 == level[-1] and self._input[-1] == LEAF
        require(is_whole, "the nodes are not one whole tree")
        self._right = right_children(level)
        self.arrays: Mapping[str, np.ndarray] = {"input": self._input, "value": self._value}
        self.n_inputs, self.n_outputs = n_inputs, 1

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        require_inputs(matrix, self.n_inputs)
        margins = np.empty(matrix.shape[1])
        matrix = np.ascontiguousarray(matrix, np.float32)
        _walk(matrix, self._input, self._value, self._right, margins)
        return margins[:, None]


@kernel
def _walk(
    matrix: np.ndarray, inputs: np.ndarray, values: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        node = 0
        while inputs[node] != LEAF:
            node = node + 1 if matrix[inputs[node], row] <= values[node] else right[node]
        out[row] = values[node]
