"""The trees that name an attack's class, fitted by scikit-learn and frozen for our scorer."""

from typing import Any

import numpy as np

from ...shared.model.trees import LEAF, Trees
from .boost import Boost


def fit_classes(matrix: np.ndarray, classes: np.ndarray, seed: int) -> Trees:
    """Trees with one output for each of the classes 0, 1, 2..., which must all occur."""
    trees = freeze(
        Boost(seed, rounds=24, leaves=12, learning_rate=0.25, l2=1.0).estimator(matrix, classes)
    )
    return trees if trees.n_outputs > 1 else _against_zero(trees)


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
