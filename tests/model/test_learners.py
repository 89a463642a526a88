"""Each learner against scikit-learn's, and through a file."""

import numpy as np
import pytest
from bundles import small_bundle
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.naive_bayes import CategoricalNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from flowsieve.offline.kernels import smo
from flowsieve.offline.kernels.merging import distinct
from flowsieve.offline.learners import LEARNERS, Bayes, Boost, Mlp, Svm, Tree
from flowsieve.offline.task import Table
from flowsieve.shared.model import load_bundle, probabilities, save_bundle
from flowsieve.shared.model.predictor import Damaged
from flowsieve.shared.model.scaling import Scaling


def noisy_table(seed, rows=800, values=12):
    """With many identical rows, which the learners merge."""
    rng = np.random.default_rng(seed)
    matrix = rng.integers(0, values, (3, rows)).astype(np.float32)
    signal = matrix[0] * matrix[1] / values + rng.normal(0, 1, rows)
    return Table(matrix, signal > np.median(signal))


TABLE, TEST = noisy_table(0), noisy_table(1, 1500).matrix
SCALING = Scaling.fit(TABLE.matrix, logarithm=True)


@pytest.mark.parametrize("cached_rows", [3, 1500])
def test_the_svm_equals_libsvm_within_its_tolerance(cached_rows, monkeypatch):
    monkeypatch.setattr(smo, "_CACHE_BYTES", 0)
    monkeypatch.setattr(smo, "_FEWEST_CACHED", cached_rows)
    expected = SVC().fit(SCALING(TABLE.matrix).T, TABLE.targets).decision_function(SCALING(TEST).T)
    np.testing.assert_allclose(Svm().fit(TABLE).margins(TEST)[:, 0] / 3, expected, atol=5e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_mlp_equals_scikit_learns_when_the_order_of_rows_cannot_matter():
    peer = MLPClassifier(batch_size=800, max_iter=60, random_state=4)
    expected = peer.fit(SCALING(TABLE.matrix).T, TABLE.targets).predict_proba(SCALING(TEST).T)
    found = probabilities(Mlp(4, epochs=60, batch_rows=800).fit(TABLE), TEST)
    np.testing.assert_allclose(found, expected[:, 1], atol=1e-3)


def test_naive_bayes_equals_scikit_learns_on_categories():
    table = Table(TABLE.matrix, TABLE.targets, frozenset(range(3)))
    expected = CategoricalNB().fit(table.matrix.T, table.targets).predict_proba(TEST.T)[:, 1]
    np.testing.assert_allclose(probabilities(Bayes().fit(table), TEST), expected, atol=1e-9)


def test_the_tree_equals_scikit_learns():
    peer = DecisionTreeClassifier(max_leaf_nodes=10, min_samples_leaf=2, random_state=0)
    leaves = peer.fit(TABLE.matrix.T, TABLE.targets).apply(TEST.T)
    margins = Tree(leaves=10).fit(TABLE).margins(TEST)[:, 0]
    assert len(set(zip(leaves, margins, strict=True))) == len(set(leaves)) == 10
    assert ((margins > 0) == peer.predict(TEST.T)).all()


def test_the_booster_equals_scikit_learns():
    boost = Boost(rounds=15, leaves=8)
    expected = boost.estimator(TABLE.matrix, TABLE.targets).predict_proba(TEST.T)[:, 1]
    np.testing.assert_allclose(probabilities(boost.fit(TABLE), TEST), expected, atol=1e-5)


@pytest.fixture(scope="module", params=LEARNERS)
def fitted(request):
    learner, table = LEARNERS[request.param](0), noisy_table(2, values=400)
    return learner, table, learner.fit(table.features((0, 1)))


def test_a_search_scores_a_mask_as_the_saved_model_does(fitted, tmp_path):
    learner, table, predictor = fitted
    save_bundle(small_bundle(detector=predictor), tmp_path / "m.fsm")
    test = noisy_table(3, 1500, 420).matrix
    margins = load_bundle(tmp_path / "m.fsm").detector.margins(test[:2])[:, 0]
    np.testing.assert_allclose(margins, learner.on_fold(table, test)((0, 1)), atol=1e-9)
    assert predictor.margins(test[:2, 1100:1107])[:, 0].tolist() == margins[1100:1107].tolist()


def test_extreme_rows_and_no_rows_can_be_scored(fitted):
    extremes = np.array([[3e38, -3e38, 0], [-3e38, 3e38, 1e-40]], np.float32)
    assert np.isfinite(fitted[2].margins(extremes)).all()
    assert fitted[2].margins(extremes[:, :0]).shape == (0, 1)


def test_a_damaged_array_is_refused(fitted):
    predictor = fitted[2]
    for name, array in predictor.arrays.items():
        for wrong in (array[..., :-1], array.astype(np.float16)):
            with pytest.raises(Damaged):
                type(predictor)({**predictor.arrays, name: wrong}, 2)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 3), st.integers(1, 40)), elements=st.integers(0, 2))
)
def test_merging_loses_nothing_and_leaves_no_repeat(matrix):
    merged, places = distinct(matrix)
    assert (merged[:, places] == matrix).all()
    assert merged.shape == np.unique(matrix, axis=1).shape
