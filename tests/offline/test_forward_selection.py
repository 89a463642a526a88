import numpy as np
import pytest

from flowsieve.offline.evaluator import Evaluator, Task
from flowsieve.offline.fitness import LogLoss
from flowsieve.offline.learners import Boost
from flowsieve.offline.searches import SEARCHES
from flowsieve.offline.settings import Approximations

LEARNER = Boost(rounds=8, leaves=8, learning_rate=0.7)


def planted_task(seed, n_features):
    """Feature 1 matters alone, and feature 3 only in combination with it."""
    matrix = np.random.default_rng(seed).integers(0, 8, (n_features, 900)).astype(np.float32)
    is_attack = (matrix[1] > 5) | ((matrix[1] > 2) ^ (matrix[3] > 3))
    fold = np.arange(900) % 3
    folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
    return Task(matrix, is_attack, folds)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("search", SEARCHES.values())
def test_a_planted_pair_is_found_among_noise(search, seed):
    evaluator = Evaluator(planted_task(seed, 20), LEARNER, LogLoss(), Approximations(shortlist=4))
    assert search(evaluator, 4, np.random.default_rng(seed)) == (1, 3)


@pytest.mark.parametrize("search", SEARCHES.values())
def test_the_feature_limit_is_hard(search):
    evaluator = Evaluator(planted_task(0, 4), LEARNER, LogLoss())
    assert search(evaluator, 1, np.random.default_rng(0)) == (1,)


def test_bounds_spare_fits_and_do_not_change_the_choice():
    masks = [(1, 3), (0, 1), (1, 2), (0, 2)]
    bounded, plain = (Evaluator(planted_task(0, 4), LEARNER, LogLoss()) for _ in range(2))
    assert bounded.best_of(masks) == max(masks, key=plain.score)
    assert len(bounded.trials) < len(plain.trials)
    assert [bounded.score(mask) for mask in masks] == [plain.score(mask) for mask in masks]
