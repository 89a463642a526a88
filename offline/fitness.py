"""How good a mask is, from its result on one fold and its size. Higher is better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..shared.confusion import Confusion

Mask = tuple[int, ...]  # the indices of the chosen features, ascending

_LARGEST_LOSS = 50.0  # of one row


@dataclass(frozen=True)
class Trial:
    """A mask that was scored on all folds. Its figures are optimistic: it was chosen by them."""

    mask: Mask
    fitness: float
    error_rate: float


@dataclass(frozen=True)
class FoldResult:
    """All that any fitness needs, so that different ones can share fits."""

    confusion: Confusion
    log_loss: float

    @classmethod
    def of(cls, margins: np.ndarray, is_attack: np.ndarray, weights: np.ndarray) -> "FoldResult":
        confusion = Confusion()
        confusion.add(is_attack, margins > 0)
        return cls(confusion, float(np.average(log_losses(margins, is_attack), weights=weights)))


PERFECT = FoldResult(Confusion(tp=1, tn=1), 0.0)

Fitness = Callable[[FoldResult, int, int], float]  # the result, features chosen, candidates


def log_losses(margins: np.ndarray, is_attack: np.ndarray) -> np.ndarray:
    return np.log1p(np.exp(np.where(is_attack, -margins, margins).clip(max=_LARGEST_LOSS)))


@dataclass(frozen=True)
class LogLoss:
    """The default. Log-loss still tells masks apart when they make the same few errors, and a
    feature costs so little that none is saved at the price of detections.
    """

    feature_cost: float = 1e-4

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        return -result.log_loss - self.feature_cost * size
