"""Verdicts counted against labels, and the rates that follow. Attack is the positive class."""

import math
from dataclasses import dataclass

import numpy as np

RATES = ("accuracy", "detection_rate", "false_positive_rate", "precision", "f1", "mcc")


@dataclass
class Confusion:
    """The four counts. A rate is None where it is undefined."""

    tp: int = 0
    fp: int = 0
    tn: int = 0
    fn: int = 0

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        """Count rows, given whether each is an attack and whether it was flagged."""
        attacks, flagged = int(np.count_nonzero(actual)), int(np.count_nonzero(predicted))
        caught = int(np.count_nonzero(np.logical_and(actual, predicted)))
        self.tp += caught
        self.fp += flagged - caught
        self.fn += attacks - caught
        self.tn += len(actual) - attacks - flagged + caught

    @property
    def total(self) -> int:
        return self.tp + self.fp + self.tn + self.fn

    @property
    def accuracy(self) -> float | None:
        return _ratio(self.tp + self.tn, self.total)

    @property
    def detection_rate(self) -> float | None:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def false_positive_rate(self) -> float | None:
        return _ratio(self.fp, self.fp + self.tn)

    @property
    def precision(self) -> float | None:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def f1(self) -> float | None:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def mcc(self) -> float | None:
        """Matthews' correlation between verdicts and labels."""
        tp, fp, tn, fn = self.tp, self.fp, self.tn, self.fn
        return _ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))

    def rates(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in RATES}


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
