import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasks import PLANTED, evaluator_of, planted_table, scripted, with_folds

from flowsieve.offline.evaluator import Evaluator
from flowsieve.offline.fitness import A2, B, LogLoss
from flowsieve.offline.learners import LEARNERS, Bayes, Boost
from flowsieve.offline.limits import Limits
from flowsieve.offline.racing import Racing
from flowsieve.offline.screening import Screen
from flowsieve.offline.searches import SEARCHES, SEQUENTIAL, search_named
from flowsieve.offline.selection import run_search
from flowsieve.offline.settings import LEARNER_NAMES, SEARCH_NAMES, Approximations, Running
from flowsieve.offline.task import Table


def run(name, evaluator, seed=0, iterations=60):
    return run_search(search_named(name, 20, iterations), evaluator, np.random.default_rng(seed))


def test_the_command_line_offers_every_search_and_learner():
    assert ((*SEARCHES, "none"), tuple(LEARNERS)) == (SEARCH_NAMES, LEARNER_NAMES)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("search", SEARCHES)
def test_every_search_finds_the_planted_subset(search, seed):
    evaluator = evaluator_of(with_folds(planted_table(seed), 3), Bayes(), A2())
    assert run(search, evaluator, seed).mask == PLANTED


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("search", SEQUENTIAL)
def test_every_learner_finds_it_with_screening_and_racing(search, learner):
    task, model = with_folds(planted_table(n_features=24), 3), LEARNERS[learner](0).for_search()
    racing = Racing(Approximations(shortlist=4), Screen(task, model))
    assert run(search, evaluator_of(task, model, A2(), racing=racing, most=4)).mask == PLANTED


@pytest.mark.parametrize("search", SEQUENTIAL)
def test_a_feature_that_matters_only_beside_another_survives_the_screen(search):
    matrix = np.random.default_rng(0).integers(0, 8, (20, 900)).astype(np.float32)
    table = Table(matrix, (matrix[1] > 5) | ((matrix[1] > 2) ^ (matrix[3] > 3)))
    task, model = with_folds(table, 3), Boost(rounds=8, leaves=8, learning_rate=0.7)
    racing = Racing(Approximations(shortlist=4), Screen(task, model))
    assert run(search, evaluator_of(task, model, LogLoss(0.003), racing=racing)).mask == (1, 3)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("budget", [None, 1e-9])
def test_the_limit_is_hard_and_forced_features_stay_even_when_time_runs_out(search, budget):
    task, running = with_folds(planted_table(), 2), Running(time_budget=budget)
    found = run(search, evaluator_of(task, Bayes(), B(), running, most=3, forced=(0,)), 0, 10)
    assert (found.mask[0], found.is_complete) == (0, budget is None)
    assert len(found.mask) <= 3
    assert set(found.mask) & set(PLANTED)


class Unbounded(Evaluator):
    """Scores every mask on every fold."""

    def scores(self, masks, rivals=None):
        return super().scores(masks)

    def best_of(self, masks, rival=-math.inf):
        scores = self.scores(masks)
        return self.trials[masks[scores.argmax()]] if scores.max() > rival else None

    def could_improve_at(self, size):
        return True


@pytest.mark.parametrize("search", SEARCHES)
def test_bounds_never_change_the_result(search):
    task = with_folds(planted_table(n_features=14, noise=0.03), 5)
    bounded, other = (evaluator_of(task, Bayes(), B(0.8)) for _ in range(2))
    plain = Unbounded(other.results, other.fitness, other.limits)
    found, expected = run(search, bounded, 1, 8), run(search, plain, 1, 8)
    assert (found.mask, found.fitness) == (expected.mask, expected.fitness)
    assert search in ("ga", "ga-b", "firefly") or bounded.results.fits < plain.results.fits


@pytest.mark.parametrize("search", SEARCHES)
def test_a_warm_cache_changes_nothing_and_spares_every_fit(search):
    cold = evaluator_of(with_folds(planted_table(noise=0.1), 3), Bayes(), A2())
    first, fits = run(search, cold, 2, 5), cold.results.fits
    assert run(search, Evaluator(cold.results, A2(), cold.limits), 2, 5) == first
    assert cold.results.fits == fits


@pytest.mark.parametrize("search", SEQUENTIAL)
def test_ties_keep_the_lowest_index(search):
    assert SEARCHES[search](scripted(4, A2(), lambda mask: 0.9), None) == (0,)


@given(st.data())
def test_repair_admits_every_row_and_leaves_admitted_ones_alone(data):
    most = data.draw(st.integers(1, 8))
    forced = tuple(sorted(data.draw(st.sets(st.integers(0, 7), max_size=most))))
    limits = Limits(8, most, data.draw(st.integers(1, most)), forced)
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    bits = rng.random((20, 8)) < rng.random((20, 1))
    for before, after in zip(
        limits.masks(bits), limits.masks(limits.repair(bits, rng)), strict=True
    ):
        assert limits.admit(after)
        assert set(forced) <= set(after)
        assert after == before or not (limits.admit(before) and set(forced) <= set(before))
