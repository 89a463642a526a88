"""Gradient-boosted trees on binned rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from ...shared.model.trees import MAX_LEAVES, Trees
from ..kernels.growing import NODE, Growth, Rows, add_leaves, grow, log_loss_slopes, sums_of
from ..task import Mask, Table
from .binning import Binned, Merged
from .learner import Margins

_LEAST_CURVATURE = 1e-3  # of a leaf


@dataclass(frozen=True)
class Boost:
    seed: int = 0
    rounds: int = 96
    leaves: int = MAX_LEAVES
    learning_rate: float = 0.2
    l2: float = 0.3
    bins: int = 256
    search_rows: ClassVar[int] = 40_000

    def for_search(self) -> "Boost":
        return replace(self, rounds=20, leaves=24, learning_rate=0.5, l2=1.0)

    def fit(self, table: Table) -> Trees:
        binned = Binned(table, self.bins)
        merged = binned.merged(binned.everything)
        arrays = binned.listed(list(self._grow(merged)))
        return Trees(arrays | {"baseline": np.array([_baseline(merged)])}, len(table.matrix))

    def on_fold(self, table: Table, test: np.ndarray) -> Margins:
        binned = Binned(table, self.bins)
        scored = binned.bins(test)

        def margins(mask: Mask) -> np.ndarray:
            merged, rows = binned.merged(mask), Rows.of(scored.take(mask, axis=0))
            sums = np.full(scored.shape[1], _baseline(merged))
            for nodes, values in self._grow(merged):
                add_leaves(rows, nodes, values, False, sums)
            return sums

        return margins

    def estimator(self, matrix: np.ndarray, targets: np.ndarray) -> Any:
        """scikit-learn's booster, fitted with these settings. It takes any number of classes."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        estimator = HistGradientBoostingClassifier(
            max_iter=self.rounds,
            max_leaf_nodes=self.leaves,
            learning_rate=self.learning_rate,
            min_samples_leaf=1,
            l2_regularization=self.l2,
            early_stopping=False,  # pyright: ignore[reportArgumentType]
            random_state=self.seed,
        )
        # More threads gain little on so few columns, spin when the cores are busy, and would
        # make the last digits of the model depend on the machine.
        with threadpool_limits(1, "openmp"):
            return estimator.fit(matrix.T, targets)

    def _grow(self, merged: Merged) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        growth = Growth.of(merged.bin_counts, self.leaves, self.l2, _LEAST_CURVATURE)
        margins = np.full(len(merged.totals), _baseline(merged))
        slopes = np.empty(len(margins), complex)
        for nodes in np.zeros((self.rounds, 2 * self.leaves - 1), NODE):
            log_loss_slopes(margins, merged.attacks, merged.totals, slopes)
            grown = nodes[: grow(merged.rows, slopes, growth, nodes)]
            slope, curvature = sums_of(grown)
            values = -self.learning_rate * slope / (curvature + self.l2)
            add_leaves(merged.rows, grown, values, True, margins)
            yield grown, values


def _baseline(merged: Merged) -> float:
    attacks = merged.attacks.sum()
    return float(np.log(attacks / (merged.totals.sum() - attacks)))
