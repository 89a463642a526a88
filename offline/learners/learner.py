"""What the searches and the trainer ask of a learner."""

from typing import Protocol

import numpy as np

from ...shared.model import Predictor


class Learner(Protocol):
    """Fits encoded inputs of shape (inputs, rows), and returns the arrays that a bundle holds.

    The same arguments give the same predictor, whatever was fitted before.
    """

    def fit(
        self, matrix: np.ndarray, is_attack: np.ndarray, weights: np.ndarray | None = None
    ) -> Predictor:
        """A predictor with one output: the log-odds of attack."""
        ...

    def for_search(self) -> "Learner":
        """This learner with the settings under which masks are compared."""
        ...
