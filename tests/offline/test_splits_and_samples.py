import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsieve.offline.sampling import quotas
from flowsieve.offline.scores import Scores, interval
from flowsieve.offline.splitting import Layout, twins
from flowsieve.shared.batch import BENIGN, Categories, FlowBatch


def layout(classes, groups):
    order = np.arange(len(classes))
    return Layout(
        np.array(classes), np.array(groups), order, np.random.default_rng(0).random(len(order))
    )


@given(st.lists(st.integers(0, 40), min_size=1, max_size=200), st.integers(2, 5))
def test_no_split_parts_a_group_loses_a_row_or_takes_a_class_from_training(groups, n_folds):
    rows = layout([group % 3 for group in groups], groups)
    for fit, test in [rows.hold_out(), *rows.folds(n_folds), *rows.folds(n_folds, 5)]:
        assert sorted([*fit, *test]) == list(range(len(groups)))
        assert not set(rows.groups[fit]) & set(rows.groups[test])
        assert set(rows.classes[fit]) == set(rows.classes)


def test_the_end_of_each_class_is_held_out():
    _, held_out = layout([0] * 10 + [1] * 5, range(15)).hold_out()
    assert held_out.tolist() == [8, 9, 14]


def test_rows_that_recur_throughout_are_held_out_as_often_as_others():
    recurring = np.arange(10_000) % 2 == 0
    groups = np.where(recurring, np.arange(10_000) % 1000, 1000 + np.arange(10_000))
    _, held_out = layout([0] * 10_000, groups).hold_out()
    assert recurring[held_out].mean() == pytest.approx(0.5, abs=0.06)


@given(st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 1.0, 2.0, -1.0])] * 3), min_size=1))
def test_twins_are_exactly_the_equal_rows(rows):
    groups = twins(FlowBatch(len(rows), dict(zip("abc", np.array(rows).T, strict=True))))
    assert len(set(groups)) == len(set(rows)) == len(set(zip(groups, rows, strict=True)))


@given(st.lists(st.integers(0, 5000), min_size=2, max_size=30))
def test_quotas_fill_the_budget_and_keep_rare_classes_whole(sizes):
    kept = np.minimum(sizes, quotas(np.array(sizes), 2000))[1:]
    assert min(sum(sizes[1:]), 1000 - len(kept)) <= kept.sum() <= 1000
    assert all(kept >= np.minimum(sizes[1:], 1000 // len(kept)))


def test_wilson_intervals():
    assert interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert interval(0, 100) == pytest.approx((0, 0.0370), abs=1e-4)


def test_sampled_classes_count_for_the_rows_that_they_stand_for():
    scores = Scores({BENIGN: 10})
    labels = Categories(np.array([0, 0, 1, 1]), [BENIGN, "Scan"])
    scores.add(np.array([0.0, 0.9, 1.0, 0.5]), 0.5, labels)
    assert vars(scores.confusion) == {"tp": 1, "fp": 10, "tn": 10, "fn": 1}
    assert set(zip(*scores.curve(), strict=True)) == {(0, 0.5), (0.5, 0.5), (0.5, 1), (1, 1)}
