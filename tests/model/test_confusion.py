import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from flowsieve.shared.confusion import Confusion


def test_rates_of_a_worked_example():
    assert Confusion(tp=90, fn=10, fp=5, tn=195).rates() == pytest.approx(
        {
            "accuracy": 0.95,
            "detection_rate": 0.9,
            "false_positive_rate": 0.025,
            "precision": 0.947368,
            "f1": 0.923077,
            "mcc": 17_500 / (95 * 100 * 200 * 205) ** 0.5,
        },
        abs=1e-6,
    )


def test_an_undefined_rate_is_none():
    assert set(Confusion().rates().values()) == {None}
    benign_only = Confusion(tn=5)
    assert (benign_only.detection_rate, benign_only.false_positive_rate) == (None, 0)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), st.integers(0, 9))
def test_counts_equal_scikit_learns_however_the_rows_are_batched(pairs, cut):
    actual, predicted = np.array(pairs).T
    counts = Confusion()
    counts.add(actual[:cut], predicted[:cut])
    counts.add(actual[cut:], predicted[cut:])
    expected = metrics.confusion_matrix(actual, predicted, labels=[False, True])
    assert [[counts.tn, counts.fp], [counts.fn, counts.tp]] == expected.tolist()
