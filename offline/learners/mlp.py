"""A neural network with the settings of scikit-learn's `MLPClassifier()`."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from ...shared.model.network import Network, forward
from ...shared.model.scaling import Scaling
from ..kernels.adam import descend
from ..task import Table
from .learner import Margins

_ORDERS = 16  # of the rows, which the epochs take in turn


@dataclass(frozen=True)
class Mlp:
    seed: int = 0
    logarithm: bool = True
    units: int = 100
    epochs: int = 200
    batch_rows: int = 200
    learning_rate: float = 0.001
    l2: float = 1e-4
    search_rows: ClassVar[int] = 10_000

    def for_search(self) -> "Mlp":
        return replace(self, units=32, epochs=12, batch_rows=128, learning_rate=0.03)

    def fit(self, table: Table) -> Network:
        scaling = Scaling.fit(table.matrix, self.logarithm)
        hidden, output = self._descend(scaling(table.matrix), table.targets, self._orders(table))
        return Network(vars(scaling) | {"hidden": hidden, "output": output}, len(table.matrix))

    def on_fold(self, table: Table, test: np.ndarray) -> Margins:
        scaling, orders = Scaling.fit(table.matrix, self.logarithm), self._orders(table)
        fitted, scored, is_attack = scaling(table.matrix), scaling(test), table.targets
        return lambda mask: forward(
            scored.take(mask, axis=0), *self._descend(fitted.take(mask, axis=0), is_attack, orders)
        )

    def _orders(self, table: Table) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        return np.array([rng.permutation(len(table)) for _ in range(_ORDERS)], np.uint32)

    def _descend(
        self, points: np.ndarray, is_attack: np.ndarray, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        start = _start(len(points), self.units, self.seed)
        schedule = self.epochs, self.batch_rows, self.learning_rate, self.l2
        return descend(points, is_attack, start, orders, *schedule)


@lru_cache(maxsize=256)
def _start(inputs: int, units: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Glorot's uniform weights, drawn as scikit-learn draws them."""
    rng = np.random.RandomState(seed)

    def layer(before: int, after: int) -> np.ndarray:
        bound = np.sqrt(6 / (before + after))
        return rng.uniform(-bound, bound, (before + 1, after)).astype(np.float32)

    return layer(inputs, units), layer(units, 1).ravel()
