"""What the searches and the trainer ask of a learner."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np

from ...shared.model import Predictor
from ..task import Mask, Table, Task

Margins = Callable[[Mask], np.ndarray]


class Learner(Protocol):
    """The same arguments give the same result, whatever was fitted before."""

    search_rows: ClassVar[int]  # how large a sample a search can afford

    def fit(self, table: Table) -> Predictor:
        """What a bundle holds: a predictor whose one output is the log-odds of attack."""
        ...

    def on_fold(self, table: Table, test: np.ndarray) -> Margins:
        """Do once the work that all masks share. The function that comes back fits `table` under
        a mask, and gives the log-odds of the rows of `test`. Threads may call it at once.
        """
        ...

    def for_search(self) -> "Learner":
        """This learner with the lighter settings under which an approximate search runs it."""
        ...


def out_of_fold(learner: Learner, task: Task, mask: Mask) -> list[np.ndarray]:
    """For each fold, the log-odds of its scored rows."""
    table = task.table.features(mask)
    return [
        learner.fit(table.rows(fit)).margins(table.rows(test).matrix)[:, 0]
        for fit, test in task.folds
    ]
