"""Scores masks for every search. It owns the folds, the fitness, the cache and the bounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..shared.confusion import Confusion
from .fitness import PERFECT, Fitness, FoldResult, Mask, Trial
from .learners import Learner
from .screening import Screen
from .splitting import Fold

_DECIMALS = 12  # differences past these are rounding, and count as ties


@dataclass(frozen=True, eq=False)
class Task:
    """Rows to learn from, and how they are divided."""

    matrix: np.ndarray  # (features, rows)
    is_attack: np.ndarray
    folds: list[Fold]
    weights: np.ndarray | None = None

    def margins(self, learner: Learner, mask: Mask, fold: Fold) -> np.ndarray:
        """Fit on one side of a fold, and give the log-odds of the other."""
        fit, test = fold
        weights = None if self.weights is None else self.weights[fit]
        predictor = learner.fit(self.matrix[np.ix_(mask, fit)], self.is_attack[fit], weights)
        return predictor.margins(self.matrix[np.ix_(mask, test)])[:, 0]


class Evaluator:
    """With `shortlist`, only so many of a step's additions are fitted; without, it is exact."""

    def __init__(
        self,
        task: Task,
        learner: Learner,
        fitness: Fitness,
        shortlist: int | None = None,
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> None:
        self.task, self.n_features = task, len(task.matrix)
        self._learner, self._fitness = learner, fitness
        self._shortlist, self._on_trial = shortlist, on_trial
        self._weights = np.ones(len(task.is_attack)) if task.weights is None else task.weights
        self._results: dict[tuple[Mask, int], FoldResult] = {}
        self._margins: dict[Mask, np.ndarray] = {}  # out of fold; of the step's best mask only
        self.trials: dict[Mask, Trial] = {}

    def score(self, mask: Mask, rival: float = -math.inf) -> float:
        """The mean fitness over the folds, or -inf as soon as it cannot beat `rival`."""
        if not mask:
            return -math.inf
        results = [PERFECT] * len(self.task.folds)
        margins = np.zeros(len(self._weights))
        for index, fold in enumerate(self.task.folds):
            if self._mean(results, len(mask)) <= rival:
                return -math.inf
            if (mask, index) not in self._results:
                test = fold[1]
                margins[test] = self.task.margins(self._learner, mask, fold)
                self._results[mask, index] = FoldResult.of(
                    margins[test], self.task.is_attack[test], self._weights[test]
                )
            results[index] = self._results[mask, index]
        trial = Trial(mask, self._mean(results, len(mask)), _error_rate(results))
        if mask not in self.trials:
            self.trials[mask] = trial
            self._on_trial(trial)
            if trial.fitness > rival:
                self._margins = {mask: margins}
        return trial.fitness

    def best_of(self, masks: Sequence[Mask], parent: Mask | None = None) -> Mask:
        """The fittest mask, and of equals the first. Give `parent` if each adds one to it."""
        if parent is not None and self._shortlist and len(masks) > self._shortlist:
            added = [min(set(mask) - set(parent)) for mask in masks]
            margins = self._margins.get(parent, np.zeros(len(self._weights)))
            promise = np.argsort(self._screen.losses(margins, parent, added), kind="stable")
            masks = [masks[index] for index in promise[: self._shortlist]]
        best, best_fitness = masks[0], -math.inf
        for mask in masks:
            if (fitness := self.score(mask, best_fitness)) > best_fitness:
                best, best_fitness = mask, fitness
        return best

    def ceiling(self, size: int) -> float:
        """The fitness of a mask of this size that makes no mistake."""
        return self._mean([PERFECT], size)

    @property
    def best_by_size(self) -> list[Trial]:
        best: dict[int, Trial] = {}
        for trial in sorted(self.trials.values(), key=lambda trial: -trial.fitness):
            best.setdefault(len(trial.mask), trial)
        return [best[size] for size in sorted(best)]

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.task.matrix, self.task.is_attack, self._weights, self.task.folds)

    def _mean(self, results: Sequence[FoldResult], size: int) -> float:
        total = sum(self._fitness(result, size, self.n_features) for result in results)
        return round(total / len(results), _DECIMALS)


def _error_rate(results: Sequence[FoldResult]) -> float:
    counts: list[Confusion] = [result.confusion for result in results]
    return sum(each.fp + each.fn for each in counts) / sum(each.total for each in counts)
