"""Scores masks for every search. It owns the fitness and the bounds, and keeps the best mask.

A mask's bound counts each fold that it has not had yet as perfect. Work on a mask stops once its
bound cannot beat its rival. What comes back depends neither on the cache nor on the workers.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from .assessor import Effort, Job
from .fitness import Fitness, FoldResult, Trial
from .information import gain_ratios
from .limits import Limits
from .racing import Racing
from .results import Results
from .task import Mask

PERFECT = FoldResult()


class _Standing:
    """What is known of one mask. When there is no `job` left to do, the bound is its fitness."""

    __slots__ = ("bound", "job", "results", "values")

    def __init__(self, mask: Mask, values: list[float], bound: float) -> None:
        self.results: list[FoldResult] = []
        self.values, self.bound = values, bound
        self.job: Job | None = Job(mask, 0)


class Evaluator:
    """Without `racing` it is exact: bounds and the cache never change a search's result."""

    def __init__(
        self,
        results: Results,
        fitness: Fitness,
        limits: Limits,
        racing: Racing | None = None,
        on_round: Callable[[float, Trial | None], None] = lambda share, best: None,
    ) -> None:
        self.results, self.fitness, self.limits, self.racing = results, fitness, limits, racing
        self.n_features, self._on_round = limits.n_features, on_round
        self._n_folds = len(results.task.folds)
        self._standings: dict[Mask, _Standing] = {}
        self.trials: dict[Mask, Trial] = {}  # the masks that beat their rivals
        self.best: Trial | None = None  # of those admitted, and of equals the first
        self.curve: list[float | None] = []  # the best fitness after each round

    def scores(self, masks: Sequence[Mask], rivals: Sequence[float] | None = None) -> np.ndarray:
        """Each mask's mean fitness over the folds, or -inf if it does not beat its rival."""
        standings = [self._standing(mask) for mask in masks]
        pairs = list(zip(standings, rivals or [-math.inf] * len(masks), strict=True))
        while unfinished := [each for each, rival in pairs if each.job and each.bound > rival]:
            self._advance(list(dict.fromkeys(unfinished)))
        found = np.array([each.bound if each.bound > rival else -math.inf for each, rival in pairs])
        for index in np.flatnonzero(found > -math.inf).tolist():
            self._record(masks[index])
        return found

    def best_of(self, masks: Sequence[Mask], rival: float = -math.inf) -> Trial | None:
        """The fittest mask, and of equals the first, if it beats `rival`."""
        masks = list(dict.fromkeys(masks))
        standings = [self._standing(mask) for mask in masks]
        queue = [(-each.bound, index) for index, each in enumerate(standings)]
        heapq.heapify(queue)
        # Always work on the highest bounds, until the highest of all is a finished score.
        while queue and -queue[0][0] > rival:
            leaders: list[int] = []
            while queue and standings[queue[0][1]].job and -queue[0][0] > rival:
                is_new = not standings[queue[0][1]].results
                if len(leaders) >= self.results.width and not is_new:
                    break
                leaders.append(heapq.heappop(queue)[1])
            if not leaders:
                return self._record(masks[queue[0][1]])
            self._advance([standings[index] for index in leaders])
            for index in leaders:
                heapq.heappush(queue, (-standings[index].bound, index))
        return None

    def step(self, parent: Mask, neighbours: Sequence[Mask]) -> Mask:
        """The best of the masks that differ from `parent` by one feature."""
        if self.racing:
            neighbours = self.racing.finalists(parent, neighbours, self.results, self._value)
        best = self.best_of(neighbours)
        return best.mask if best else neighbours[0]

    def could_improve_at(self, size: int) -> bool:
        """Whether a perfect score at this size would beat the best, and is still worth seeking."""
        if self.best is None:
            return True
        patience = self.racing and self.racing.approximations.patience
        if patience and size > len(self.best.mask) + patience:
            return False
        return self.fitness.mean([self._value(PERFECT, size)] * self._n_folds) > self.best.fitness

    def spread(self, mask: Mask) -> float:
        """The variance of a scored mask's fitness over the folds."""
        standing = self._standings[mask]
        return sum((value - standing.bound) * (value - standing.bound) for value in standing.values)

    def end_round(self, share: float) -> None:
        """A search says so after each step or generation, with the share of it that is done."""
        self.curve.append(self.best and self.best.fitness)
        self._on_round(share, self.best)

    @property
    def best_by_size(self) -> list[Trial]:
        best: dict[int, Trial] = {}
        for trial in sorted(self.trials.values(), key=lambda trial: -trial.fitness):
            best.setdefault(len(trial.mask), trial)
        return [best[size] for size in sorted(best)]

    @cached_property
    def gain_ratios(self) -> np.ndarray:
        return gain_ratios(self.results.task.table)

    def _value(self, result: FoldResult, size: int) -> float:
        return self.fitness(result, size, self.n_features)

    def _standing(self, mask: Mask) -> _Standing:
        if (standing := self._standings.get(mask)) is None:
            values = [self._value(PERFECT, len(mask))] * self._n_folds
            standing = self._standings[mask] = _Standing(mask, values, self.fitness.mean(values))
        return standing

    def _advance(self, standings: list[_Standing]) -> None:
        """Do each one's next job: its next fold, or after the last, settling a fold."""
        jobs = [each.job for each in standings if each.job]
        for each, (mask, fold, _), result in zip(
            standings, jobs, self.results.get(jobs), strict=True
        ):
            each.results[fold : fold + 1] = [result]
            each.values[fold] = self._value(result, len(mask))
            each.bound = self.fitness.mean(each.values)
            if len(each.results) < self._n_folds:
                each.job = Job(mask, len(each.results))
            else:
                unsettled = [fold for fold, result in enumerate(each.results) if result.is_bound]
                each.job = Job(mask, unsettled[0], Effort.SETTLE) if unsettled else None

    def _record(self, mask: Mask) -> Trial:
        if (trial := self.trials.get(mask)) is None:
            standing = self._standings[mask]
            accuracy = sum(result.accuracy for result in standing.results) / self._n_folds
            trial = self.trials[mask] = Trial(mask, standing.bound, 1 - accuracy)
            if self.limits.admit(mask) and (not self.best or trial.fitness > self.best.fitness):
                self.best = trial
        return trial
