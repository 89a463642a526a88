"""Verdicts tallied against labels, in constant memory: rates, classes and the trade-off curve."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..shared.batch import BENIGN, Categories, FlowBatch
from ..shared.confusion import Confusion
from ..shared.model import Bundle

# The curve is drawn through these thresholds, which are evenly spaced in log-odds.
_STEP, _STEPS = 0.1, 160
_Z_95 = 1.959964


def interval(hits: int, rows: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share. It supposes that rows are independent."""
    centre = hits + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(hits * (rows - hits) / rows + _Z_95**2 / 4)
    low, high = ((centre + sign * spread) / (rows + _Z_95**2) for sign in (-1, 1))
    return (low if hits else 0.0), (high if hits < rows else 1.0)


@dataclass
class ClassScore:
    weight: float = 1.0  # the input rows that each scored one stands for
    rows: int = 0
    flagged: int = 0

    @property
    def rate(self) -> float:
        return self.flagged / self.rows

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.flagged, self.rows)


class Scores:
    """Rates are those of the input: classes that were sampled count by their `weights`."""

    def __init__(self, weights: dict[str, float] | None = None) -> None:
        self._weights = weights or {}
        self._classes: dict[str, ClassScore] = {}
        self._histogram = np.zeros((2, 2 * _STEPS + 1))  # benign, then attack
        self.repaired_rows = 0

    def add_rows(self, bundle: Bundle, rows: FlowBatch, labels: Categories) -> None:
        scores, repaired = bundle.score_and_count(rows)
        self.repaired_rows += repaired
        self.add(scores, bundle.threshold, labels)

    def add(self, scores: np.ndarray, threshold: float, labels: Categories) -> None:
        weights = np.array([self._weights.get(name, 1.0) for name in labels.names])
        rows = np.bincount(labels.codes, minlength=len(weights))
        flagged = np.bincount(labels.codes[scores > threshold], minlength=len(weights))
        for code in np.flatnonzero(rows).tolist():
            tally = self._classes.setdefault(labels.names[code], ClassScore(float(weights[code])))
            tally.rows += int(rows[code])
            tally.flagged += int(flagged[code])
        with np.errstate(divide="ignore", over="ignore"):
            steps = np.ceil(np.log(scores / (1 - scores)) / _STEP).clip(-_STEPS, _STEPS)
        cells = steps.astype(np.int64) + _STEPS + ~labels.equals(BENIGN) * self._histogram.shape[1]
        counts = np.bincount(cells, weights[labels.codes], minlength=self._histogram.size)
        self._histogram += counts.reshape(self._histogram.shape)

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self._classes.values())

    @property
    def is_weighted(self) -> bool:
        return any(each.weight != 1 for each in self._classes.values())

    @property
    def benign(self) -> ClassScore | None:
        return self._classes.get(BENIGN)

    @property
    def classes(self) -> dict[str, ClassScore]:
        """Benign first, and then by size."""
        tallies = self._classes
        ranked = sorted(tallies, key=lambda name: (name != BENIGN, -tallies[name].rows, name))
        return {name: tallies[name] for name in ranked}

    @property
    def attacks(self) -> dict[str, ClassScore]:
        return {name: score for name, score in self.classes.items() if name != BENIGN}

    @property
    def confusion(self) -> Confusion:
        benign, attacks = self.benign or ClassScore(), self.attacks.values()
        return Confusion(
            tp=round(sum(each.weight * each.flagged for each in attacks)),
            fn=round(sum(each.weight * (each.rows - each.flagged) for each in attacks)),
            fp=round(benign.weight * benign.flagged),
            tn=round(benign.weight * (benign.rows - benign.flagged)),
        )

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False-positive and detection rates as the threshold falls. Needs rows of both kinds."""
        flagged = np.cumsum(self._histogram[:, ::-1], axis=1)
        false_positives, detections = flagged / flagged[:, -1:]
        return false_positives, detections

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            **self.confusion.rates(),
            "confusion": vars(self.confusion),
            "per_class": {
                name: {
                    "rows": score.rows,
                    "flagged": score.flagged,
                    "false_positive_rate" if name == BENIGN else "detection_rate": score.rate,
                    "interval": score.interval,
                    "weight": score.weight,
                }
                for name, score in self.classes.items()
            },
        }
