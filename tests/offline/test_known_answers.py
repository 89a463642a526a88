"""Values worked out by hand from the formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasks import evaluator_of, scripted, with_folds

from flowsieve.offline.compare.statistics import holm, wilcoxon
from flowsieve.offline.fitness import A1, A2, B, FoldResult, parse_fitness
from flowsieve.offline.information import Bins, best_cut, class_counts, gain_ratios
from flowsieve.offline.learners import Bayes
from flowsieve.offline.searches import SEARCHES
from flowsieve.offline.searches.black_hole import fall
from flowsieve.offline.searches.common import transfer
from flowsieve.offline.task import Table
from flowsieve.shared.errors import InputError


def near(value):
    return pytest.approx(value, abs=1e-6)


def digits(text):
    return np.array([int(each) for each in text])


LABELS = digits("00001111") == 1


@pytest.mark.parametrize(
    ("values", "gain", "ratio"),
    [
        ("00001111", 1, 1),
        ("00011111", 0.548795, 0.574995),
        ("00112233", 1, 0.5),
        ("01010101", 0, 0),
        ("00000000", 0, 0),
    ],
)
def test_gain_ratio(values, gain, ratio):
    bins = Bins.fit(digits(values), LABELS)
    assert (bins.gain, bins.gain_ratio) == near((gain, ratio))


def test_naive_bayes_adds_evidence_and_an_unseen_value_adds_none():
    model = Bayes().fit(Table(np.array([digits("00011111"), digits("00112233")]), LABELS))
    margins = model.margins(np.array([[1, 1, 1], [2, 9, 1.5]]))[:, 0]
    assert margins == near([2.014903, np.log(2.5), np.log(2.5)])


@pytest.mark.parametrize(
    ("labels", "first", "cuts"),
    [
        ("00001111", (4, 1, 0.451839), [4.5]),
        ("00101011", (2, 0.311278, 0.681413), []),
        ("0" * 8 + "1" * 8 + "0" * 8, (8, 0.251629, 0.312264), []),
        ("0" * 12 + "1" * 12 + "0" * 12, (12, 0.251629, 0.225001), [12.5, 24.5]),
    ],
)
def test_mdl_cuts(labels, first, cuts):
    values = np.arange(len(labels)) + 1
    assert best_cut(class_counts(values, digits(labels))[1]) == near(first)
    assert Bins.fit(values, digits(labels)).cuts.tolist() == cuts


def test_fitnesses():
    actual, flagged = (np.repeat(digits(row) == 1, [90, 10, 5, 195]) for row in ("1100", "1010"))
    result = FoldResult.of(flagged, actual)
    assert result[:3] == near((0.95, 0.9, 0.025))
    found = [each.as_published(each(result, 10, 41)) for each in (A1(), A2(), B(), B(0.9))]
    assert found == near([0.919360, 0.938366, 0.050194, 0.069390])


def test_weights_can_be_set():
    assert parse_fitness("A2:0.99, 0.01") == A2(0.99, 0.01)
    for wrong in ("a2:0.9", "b:nan", "b:2", "b:", "c"):
        with pytest.raises(InputError, match="fitness"):
            parse_fitness(wrong)


def test_forward_selection_stops_when_a_perfect_score_could_not_win():
    evaluator = scripted(41, A2(), lambda mask: 0.09 * min(len(mask), 10) + 0.09)
    assert len(SEARCHES["sfs"](evaluator, None)) == 10
    assert evaluator.best.fitness == near(0.975966)
    assert max(map(len, evaluator.trials)) == 16


class Draws:
    def __init__(self, *draws):
        self.draws = iter(draws)

    def random(self, shape):
        return np.array(next(self.draws))


@pytest.mark.parametrize(
    ("accuracy", "hole", "cost", "restarts"), [(0.95, (0, 1, 2), 0.12, 0), (0.9, (0, 2), 0.14, 1)]
)
def test_one_step_of_the_black_hole_algorithm(accuracy, hole, cost, restarts):
    evaluator = scripted(4, B(0.9), {(0, 2): 0.9, (0, 1, 2): accuracy}.get)
    evaluator.scores([(0, 2)])
    positions = np.array([[1, 0.5, 0.2, 0]] * 2)
    moves = [[0.3, 0.5, 0.75, 0.9], [0.1, 0.2, 0.5, 0.5]]
    samples = [[0.5, 0.05, 0.6, 0.4], [0.5, 0.9, 0.3, 0.4]]
    assert fall(evaluator, positions, Draws(moves, samples)).tolist() == [restarts]
    assert positions.ravel() == near([1, 0.25, 0.8, 0, 1, 0.4, 0.6, 0])
    assert transfer(positions[0]) == near([0.993307, 0.075858, 0.952574, 0.006693])
    assert (evaluator.best.mask, -evaluator.best.fitness) == (hole, near(cost))


def test_wilcoxon_and_holm():
    assert wilcoxon([1, 2, 3, 4, 5, 6, 0]) == near(0.03125)
    assert wilcoxon([1, 2, 3, 4, 5, -6, 7, 8]) == near(0.109375)
    assert wilcoxon([0, 0]) == 1
    assert holm([0.04, 0.01, 0.03, 0.9]) == near([0.09, 0.04, 0.09, 0.9])


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1, max_size=80))
def test_bins_count_every_row_where_their_cuts_put_it(rows):
    values, labels = map(np.array, zip(*rows, strict=True))
    bins = Bins.fit(values, labels)
    found = np.bincount(bins.cuts.searchsorted(values), minlength=len(bins.counts))
    assert found.tolist() == bins.counts.sum(axis=1).tolist()
    assert 0 <= bins.gain_ratio <= 1 + 1e-9


@pytest.mark.parametrize(("name", "usual"), [("M-of-n", (0, 2, 4, 6, 8, 10)), ("Vote", (3,))])
def test_gba_reaches_the_exhaustive_optimum(samples, name, usual):
    *matrix, classes = np.loadtxt(samples / "uci" / f"{name}.csv", delimiter=",").T
    task = with_folds(Table(np.array(matrix), classes == 2), 5)
    searched, exhaustive = (evaluator_of(task, Bayes(), B(0.9)) for _ in range(2))
    every = (np.arange(1, 2 ** len(matrix))[:, None] >> np.arange(len(matrix))) & 1
    optimum = exhaustive.best_of(exhaustive.limits.masks(every)).mask
    assert SEARCHES["gba"](searched, np.random.default_rng(0), 25, 250) == optimum == usual


def test_the_highest_gain_ratios_of_nsl_kdd(samples):
    frame = pd.read_csv(samples / "nsl-kdd" / "KDDTrain+.txt.zst", header=None)
    ratios = gain_ratios(Table(frame.iloc[:, :41].to_numpy().T, (frame[41] != "normal").to_numpy()))
    highest = np.argsort(-ratios)[:3]
    assert highest.tolist() == [11, 25, 3]  # logged_in, srv_serror_rate, flag
    assert ratios[highest] == near([0.417958, 0.379281, 0.339879])
