"""How good a mask is, from its result on each fold and its size. Higher is always better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import reduce
from operator import add
from typing import ClassVar, NamedTuple

import numpy as np

from ..shared.errors import InputError
from .task import Mask

_LARGEST_LOSS = 50.0  # of one row
_WORST = -1e300
_DECIMALS = 12  # differences past these are rounding, and count as ties


@dataclass(frozen=True)
class Trial:
    """A mask that was scored on all folds. Its figures are optimistic: it was chosen by them."""

    mask: Mask
    fitness: float
    error_rate: float


class FoldResult(NamedTuple):
    """All that any fitness needs, so that different ones can share fits. Left out: perfect."""

    accuracy: float = 1.0
    detection_rate: float = 1.0
    false_positive_rate: float = 0.0
    score: float = math.inf  # minus the log-loss, or a scikit-learn scorer's value
    is_bound: bool = False  # rows too close to call were counted as right

    @classmethod
    def of(cls, flagged: np.ndarray, is_attack: np.ndarray) -> "FoldResult":
        rows, attacks = len(flagged), int(np.count_nonzero(is_attack))
        caught = int(np.count_nonzero(flagged & is_attack))
        false_alarms = int(np.count_nonzero(flagged)) - caught
        accuracy = (rows - attacks + caught - false_alarms) / rows
        return cls(
            accuracy, caught / (attacks or 1), false_alarms / (rows - attacks or 1), accuracy
        )


def log_losses(margins: np.ndarray, is_attack: np.ndarray) -> np.ndarray:
    return np.log1p(np.exp(np.where(is_attack, -margins, margins).clip(max=_LARGEST_LOSS)))


@dataclass(frozen=True)
class Fitness:
    """Never lower for a better result or a smaller mask: the bounds rest on that."""

    needs_loss: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 <= getattr(self, field.name) <= 1:
                raise InputError(f"the fitness weight {field.name} must be from 0 to 1")

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        raise NotImplementedError

    def mean(self, values: Sequence[float]) -> float:
        return round(sum(values) / len(values), _DECIMALS)

    def as_published(self, fitness: float) -> float:
        return fitness


@dataclass(frozen=True)
class LogLoss(Fitness):
    """The default. Log-loss still tells masks apart when they make the same few errors, and a
    feature costs so little that none is saved at the price of detections.
    """

    feature_cost: float = 2e-5
    needs_loss: ClassVar[bool] = True

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        return min(result.score, 0) - self.feature_cost * size


@dataclass(frozen=True)
class A1(Fitness):
    """The first fitness of Almaghthawi, Ahmad and Alsaadi (2022)."""

    detection: float = 0.45
    false_positives: float = 0.45
    size: float = 0.10

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        return (
            self.detection * result.detection_rate
            + self.false_positives * (1 - result.false_positive_rate)
            + self.size * (1 - size / candidates)
        )


@dataclass(frozen=True)
class A2(Fitness):
    """Their second."""

    accuracy: float = 0.94
    size: float = 0.06

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        return self.accuracy * result.accuracy + self.size * (1 - size / candidates)


@dataclass(frozen=True)
class B(Fitness):
    """Minus the cost of Issa, Salih, Salman and Taha (2023)."""

    alpha: float = 0.999

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        return -(self.alpha * (1 - result.accuracy) + (1 - self.alpha) * size / candidates)

    def as_published(self, fitness: float) -> float:
        return -fitness


@dataclass(frozen=True)
class Scorer(Fitness):
    """A scikit-learn scorer's value, whatever the size. A fit that it cannot score ranks last."""

    is_at_most_one: bool = False

    def __call__(self, result: FoldResult, size: int, candidates: int) -> float:
        if not result.score > _WORST:
            return _WORST
        return min(result.score, 1) if self.is_at_most_one else result.score

    def mean(self, values: Sequence[float]) -> float:
        """Not rounded, so that near ties fall as they do in scikit-learn and mlxtend."""
        # NumPy adds up to seven values in order too, and is slower.
        total = reduce(add, values) if len(values) < 8 else float(np.add.reduce(values))
        return total / len(values)


FITNESSES: dict[str, type[Fitness]] = {"loss": LogLoss, "a1": A1, "a2": A2, "b": B}


def parse_fitness(text: str) -> Fitness:
    """A name, and perhaps all of its weights: `a2`, or `a2:0.99,0.01`."""
    name, colon, weights = text.strip().lower().partition(":")
    if name not in FITNESSES:
        raise InputError(f"unknown fitness {text!r}: choose from {', '.join(FITNESSES)}")
    names = [field.name for field in fields(FITNESSES[name])]
    try:
        given = dict(zip(names, map(float, weights.split(",")), strict=True)) if colon else {}
    except ValueError:
        raise InputError(f"fitness {text!r}: write it as {name}:{','.join(names)}") from None
    return FITNESSES[name](**given)
