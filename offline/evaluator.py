"""Scores masks for every search. It owns the folds, the fitness, the cache and the bounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .fitness import PERFECT, Fitness, FoldResult, Mask, Trial
from .learners import Learner
from .screening import Screen
from .settings import Approximations
from .splitting import Fold

_DECIMALS = 12  # differences past these are rounding, and count as ties
_FINALISTS = 2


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
        chosen = self.matrix[list(mask)]
        predictor = learner.fit(chosen[:, fit], self.is_attack[fit], weights)
        return predictor.margins(chosen[:, test])[:, 0]


class Evaluator:
    """Without `approximations` it is exact: bounds and the cache never change a search's result."""

    def __init__(
        self,
        task: Task,
        learner: Learner,
        fitness: Fitness,
        approximations: Approximations | None = None,
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> None:
        self.task, self.n_features = task, len(task.matrix)
        self._learner, self._fitness = learner, fitness
        self._approximations, self._on_trial = approximations, on_trial
        self._weights = np.ones(len(task.is_attack)) if task.weights is None else task.weights
        self._results: dict[tuple[Mask, int], FoldResult] = {}
        self._margins: dict[Mask, np.ndarray] = {}  # out of fold, of the latest shortlist
        self.trials: dict[Mask, Trial] = {}

    @property
    def best(self) -> Trial | None:
        """The fittest trial so far, and of equals the first."""
        return max(self.trials.values(), key=lambda trial: trial.fitness, default=None)

    def score(self, mask: Mask, rival: float = -math.inf) -> float:
        """The mean fitness over the folds, or -inf as soon as it cannot beat `rival`."""
        if not mask:
            return -math.inf
        results = [PERFECT] * len(self.task.folds)
        for fold in range(len(results)):
            if self._mean(results, len(mask)) <= rival:
                return -math.inf
            results[fold] = self._result(mask, fold)
        if mask not in self.trials:
            self.trials[mask] = Trial(mask, self._mean(results, len(mask)), _error_rate(results))
            self._on_trial(self.trials[mask])
        return self.trials[mask].fitness

    def best_of(self, masks: Sequence[Mask], parent: Mask | None = None) -> Mask:
        """The fittest mask, and of equals the first. Give `parent` if each adds one to it."""
        if self._approximations:
            if parent is not None:
                masks = self._shortlist(masks, parent)[: self._approximations.shortlist]
                self._margins = {mask: np.zeros(len(self._weights)) for mask in masks}
            masks = self._race(masks)
        best, best_fitness = masks[0], -math.inf
        for mask in masks:
            if (fitness := self.score(mask, best_fitness)) > best_fitness:
                best, best_fitness = mask, fitness
        return best

    def could_improve_at(self, size: int) -> bool:
        """Whether it is worth trying masks of this size, and by extension larger ones."""
        if (best := self.best) is None:
            return True
        if self._approximations and size > len(best.mask) + self._approximations.patience:
            return False
        return self._mean([PERFECT], size) > best.fitness

    @property
    def best_by_size(self) -> list[Trial]:
        best: dict[int, Trial] = {}
        for trial in sorted(self.trials.values(), key=lambda trial: -trial.fitness):
            best.setdefault(len(trial.mask), trial)
        return [best[size] for size in sorted(best)]

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.task.matrix, self.task.is_attack, self._weights, self.task.folds)

    def _shortlist(self, masks: Sequence[Mask], parent: Mask) -> list[Mask]:
        added = [min(set(mask) - set(parent)) for mask in masks]
        margins = self._margins.get(parent, np.zeros(len(self._weights)))
        losses = self._screen.losses(margins, parent, added)
        return [masks[index] for index in np.argsort(losses, kind="stable")]

    def _race(self, masks: Sequence[Mask]) -> Sequence[Mask]:
        """After each fold but the last, only the better half goes on."""
        for folds in range(1, len(self.task.folds)):
            so_far = {
                mask: self._mean([self._result(mask, fold) for fold in range(folds)], len(mask))
                for mask in masks
            }
            ranked = sorted(masks, key=so_far.__getitem__, reverse=True)
            masks = ranked[: max(len(masks) // 2, _FINALISTS)]
        return masks

    def _result(self, mask: Mask, fold: int) -> FoldResult:
        if (mask, fold) not in self._results:
            margins = self.task.margins(self._learner, mask, self.task.folds[fold])
            _, test = self.task.folds[fold]
            result = FoldResult.of(margins, self.task.is_attack[test], self._weights[test])
            self._results[mask, fold] = result
            if mask in self._margins:
                self._margins[mask][test] = margins
        return self._results[mask, fold]

    def _mean(self, results: Sequence[FoldResult], size: int) -> float:
        total = sum(self._fitness(result, size, self.n_features) for result in results)
        return round(total / len(results), _DECIMALS)


def _error_rate(results: Sequence[FoldResult]) -> float:
    counts = [result.confusion for result in results]
    return sum(each.fp + each.fn for each in counts) / sum(each.total for each in counts)
