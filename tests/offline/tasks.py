"""Small tasks and evaluators for the searches."""

from dataclasses import dataclass

import numpy as np

from flowsieve.offline.assessor import LearnerJudge
from flowsieve.offline.evaluator import Evaluator
from flowsieve.offline.fitness import FoldResult
from flowsieve.offline.limits import Limits
from flowsieve.offline.results import Results
from flowsieve.offline.task import Table, Task

PLANTED = (1, 3, 6)


def with_folds(table, count):
    fold = np.random.default_rng(0).permutation(len(table)) % count
    return Task(
        table, [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    )


def planted_table(seed=0, n_features=10, rows=600, noise=0.0):
    """A row is an attack if any of three features is high."""
    rng = np.random.default_rng(seed)
    matrix = (rng.random((n_features, rows)) < 0.2) + rng.random((n_features, rows)) / 4
    is_attack = (matrix[list(PLANTED)] >= 1).any(axis=0)
    return Table(matrix.astype(np.float32), is_attack ^ (rng.random(rows) < noise))


def evaluator_of(task, learner, fitness, running=None, racing=None, **limits):
    results = Results(task, LearnerJudge(learner, fitness.needs_loss), running)
    limits = Limits(task.n_features, **{"most": task.n_features} | limits)
    return Evaluator(results, fitness, limits, racing)


@dataclass
class Scripted:
    accuracy: object

    def on_fold(self, fit, test):
        return lambda mask, settle: FoldResult(self.accuracy(mask))


def scripted(n_features, fitness, accuracy):
    """An evaluator whose masks have the accuracy that a function gives them."""
    task = with_folds(Table(np.zeros((n_features, 4)), np.arange(4) < 2), 2)
    return Evaluator(Results(task, Scripted(accuracy)), fitness, Limits(n_features, n_features))
