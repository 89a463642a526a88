"""One decision tree: CART with the Gini index, on binned rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...shared.model.single_tree import SingleTree
from ..kernels.growing import NODE, Growth, Rows, add_leaves, grow, sums_of
from ..task import Mask, Table
from .binning import Binned, Merged
from .learner import Margins


@dataclass(frozen=True)
class Tree:
    seed: int = 0
    leaves: int = 160
    smallest_leaf: int = 2
    bins: int = 256
    search_rows: ClassVar[int] = 60_000

    def for_search(self) -> "Tree":
        return self

    def fit(self, table: Table) -> SingleTree:
        binned = Binned(table, self.bins)
        arrays = binned.listed([self._grow(binned.merged(binned.everything))])
        return SingleTree(arrays, len(table.matrix))

    def on_fold(self, table: Table, test: np.ndarray) -> Margins:
        binned = Binned(table, self.bins)
        scored = binned.bins(test)

        def margins(mask: Mask) -> np.ndarray:
            rows, sums = Rows.of(scored.take(mask, axis=0)), np.zeros(scored.shape[1])
            add_leaves(rows, *self._grow(binned.merged(mask)), False, sums)
            return sums

        return margins

    def _grow(self, merged: Merged) -> tuple[np.ndarray, np.ndarray]:
        """With counts for gradient and curvature, the gain of a split is its fall in Gini."""
        growth = Growth.of(merged.bin_counts, self.leaves, 0.0, float(self.smallest_leaf))
        nodes = np.zeros(2 * self.leaves - 1, NODE)
        nodes = nodes[: grow(merged.rows, merged.attacks + 1j * merged.totals, growth, nodes)]
        attacks, totals = sums_of(nodes)
        return nodes, np.log((attacks + 0.5) / (totals - attacks + 0.5))
