"""Second opinions on a mask, from learners that had no part in choosing it."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from ..task import Table
from .c45 import grow_c45

_FOLDS, _REPEATS = 5, 10


def c45(fit: Table, test: np.ndarray) -> np.ndarray:
    return grow_c45(fit).predict(test)


def ripper(fit: Table, test: np.ndarray) -> np.ndarray:
    """Rules for the rarer class, with two passes of optimisation and a third kept for pruning."""
    from wittgenstein import RIPPER

    rarer = bool(fit.targets.mean() <= 0.5)
    rules = RIPPER(k=2, prune_size=0.33, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # it warns when it finds no rule
        rules.fit(fit.matrix.T.astype(float), fit.targets == rarer, pos_class=True)
        return np.array(rules.predict(test.T.astype(float)), bool) == rarer


CHECKERS: dict[str, Callable[[Table, np.ndarray], np.ndarray]] = {"c45": c45, "ripper": ripper}


def is_installed(name: str) -> bool:
    return name != "ripper" or find_spec("wittgenstein") is not None


def check(name: str, training: Table, test: Table | None) -> float:
    """The accuracy on the test rows. Without any, that of repeated cross-validation."""
    if test is not None:
        return float(np.mean(CHECKERS[name](training, test.matrix) == test.targets))
    from sklearn.model_selection import RepeatedStratifiedKFold

    folds = RepeatedStratifiedKFold(n_splits=_FOLDS, n_repeats=_REPEATS, random_state=0)
    parts = folds.split(training.targets, training.targets)
    return float(np.mean([check(name, *map(training.rows, part)) for part in parts]))
