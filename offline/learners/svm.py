"""A support vector machine with an RBF kernel, and the settings of scikit-learn's `SVC()`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...shared.model.scaling import Scaling
from ...shared.model.support_vectors import SupportVectors, kernel_sums
from ..kernels.merging import distinct
from ..kernels.smo import Solution, solve
from ..task import Mask, Table, thinned
from .learner import Margins

# The machine gives no probabilities. This slope puts the edge of its margin at 95%.
_LOG_ODDS_AT_MARGIN = 3.0


@dataclass(frozen=True)
class Svm:
    seed: int = 0
    logarithm: bool = True
    most_rows: int = 50_000  # the time of a fit grows with the square of its rows
    search_rows: ClassVar[int] = 6000

    def for_search(self) -> "Svm":
        return self

    def fit(self, table: Table) -> SupportVectors:
        scaling, machine = self._prepare(table)
        vectors, gamma, (weights, bias, _) = machine.fit(tuple(range(len(table.matrix))))
        arrays = vars(scaling) | {
            "vectors": np.ascontiguousarray(vectors[:, weights != 0]),
            "weights": weights[weights != 0] * _LOG_ODDS_AT_MARGIN,
            "gamma": np.array([gamma]),
            "bias": np.array([bias * _LOG_ODDS_AT_MARGIN]),
        }
        return SupportVectors(arrays, len(vectors))

    def on_fold(self, table: Table, test: np.ndarray) -> Margins:
        scaling, machine = self._prepare(table)
        points = machine.placed(scaling(test))
        return lambda mask: machine.decide(mask, points)[0] * _LOG_ODDS_AT_MARGIN

    def _prepare(self, table: Table) -> tuple[Scaling, "Machine"]:
        table = table.rows(thinned(np.arange(len(table)), table.targets, self.most_rows, self.seed))
        scaling = Scaling.fit(table.matrix, self.logarithm)
        return scaling, Machine(scaling(table.matrix), table.targets)


class Machine:
    """Fits any mask of these rows, with identical rows merged."""

    def __init__(
        self,
        matrix: np.ndarray,
        is_attack: np.ndarray,
        cost: float = 1.0,
        tolerance: float = 1e-3,
        origin: np.ndarray | float = 0.0,
    ) -> None:
        """Distances do not depend on `origin`. One amid the rows keeps float32 precise."""
        self._cost, self._tolerance, self._origin = cost, tolerance, origin
        self._means, self._variances = matrix.mean(1, np.float64), matrix.var(1, np.float64)
        signs = np.where(is_attack, 1, -1).astype(np.float32)
        self._signed = np.vstack([self.placed(matrix), signs])

    def placed(self, matrix: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(matrix - self._origin, np.float32)

    def fit(self, mask: Mask) -> tuple[np.ndarray, float, Solution]:
        """The distinct rows, gamma, and the solution."""
        merged, places = distinct(self._signed.take((*mask, -1), axis=0))
        limits = merged[-1] * (np.bincount(places) * float(self._cost))
        gamma = self._gamma(mask)
        return merged[:-1], gamma, solve(merged[:-1], limits, gamma, self._tolerance)

    def decide(self, mask: Mask, points: np.ndarray) -> tuple[np.ndarray, float]:
        """The decision value of each of the placed `points`, and the slack of the bias."""
        vectors, gamma, (weights, bias, slack) = self.fit(mask)
        merged, places = distinct(points.take(mask, axis=0))
        return (kernel_sums(merged, vectors, weights, gamma) + bias)[places], slack

    def _gamma(self, mask: Mask) -> float:
        """scikit-learn's "scale", from the variance of all entries before merging."""
        means = self._means.take(mask)
        spread = self._variances.take(mask).sum() + ((means - means.sum() / len(mask)) ** 2).sum()
        return 1 / spread if spread > 0 else 1.0
