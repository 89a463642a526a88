"""Gradient-boosted trees, fitted by scikit-learn and frozen for the compiled scorer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from ...shared.model.trees import LEAF, MAX_LEAVES, Trees

_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Boost:
    seed: int = 0
    rounds: int = 96
    leaves: int = MAX_LEAVES
    learning_rate: float = 0.15
    smallest_leaf: int = 5
    l2: float = 1.0

    def for_search(self) -> "Boost":
        return replace(self, rounds=24, leaves=24, learning_rate=0.45)

    def fit(
        self, matrix: np.ndarray, is_attack: np.ndarray, weights: np.ndarray | None = None
    ) -> Trees:
        return freeze(self.estimator(matrix, is_attack, weights))

    def fit_classes(self, matrix: np.ndarray, classes: np.ndarray) -> Trees:
        """Trees with one output for each of the classes 0, 1, 2..., which must all occur."""
        small = replace(self, rounds=24, leaves=12, learning_rate=0.25, smallest_leaf=2)
        trees = freeze(small.estimator(matrix, classes))
        return trees if trees.n_outputs > 1 else _against_zero(trees)

    def estimator(
        self, matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> HistGradientBoostingClassifier:
        estimator = HistGradientBoostingClassifier(
            max_iter=self.rounds,
            max_leaf_nodes=self.leaves,
            learning_rate=self.learning_rate,
            min_samples_leaf=self.smallest_leaf,
            l2_regularization=self.l2,
            early_stopping=False,  # pyright: ignore[reportArgumentType]
            random_state=self.seed,
        )
        # More threads gain little on so few columns, spin when the cores are busy, and would
        # make the last digits of the model depend on the machine.
        with _THREADS.limit(limits=1, user_api="openmp"):
            return estimator.fit(matrix.T, targets, sample_weight=weights)


def freeze(estimator: Any) -> Trees:
    """scikit-learn has no public view of these trees. It lists nodes in the order that we do."""
    nodes = np.concatenate([tree.nodes for trees in estimator._predictors for tree in trees])
    arrays = {
        "input": np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"]).astype(np.int32),
        "value": np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"]),
        "baseline": estimator._baseline_prediction.ravel().astype(np.float64),
    }
    return Trees(arrays, estimator.n_features_in_)


def _against_zero(trees: Trees) -> Trees:
    """Two classes are fitted as one output. Give the first class an output that is always 0."""
    arrays = {
        "input": np.insert(trees.arrays["input"], trees.roots, LEAF),
        "value": np.insert(trees.arrays["value"], trees.roots, 0),
        "baseline": np.insert(trees.arrays["baseline"], 0, 0),
    }
    return Trees(arrays, trees.n_inputs)
