import numpy as np
import pandas as pd
import pytest
from bundles import small_bundle, trees
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from flowsieve.offline.learners.boost import Boost
from flowsieve.offline.learners.naming import fit_classes, freeze
from flowsieve.shared.batch import MISSING, Categories, FlowBatch
from flowsieve.shared.errors import InputError
from flowsieve.shared.model import Input, encode, probabilities
from flowsieve.shared.model.predictor import Damaged
from flowsieve.shared.model.trees import LEAF


def batch(**columns):
    columns = {name: np.array(v) if isinstance(v, list) else v for name, v in columns.items()}
    return FlowBatch(len(next(iter(columns.values()))), columns)


def skewed_rows(n_inputs, n_rows, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.lognormal(3, 4, (n_inputs, n_rows)).astype(np.float32)
    matrix[::2] = matrix[::2].round()
    return matrix, np.log1p(matrix).sum(axis=0) + rng.normal(0, 2, n_rows)


@pytest.mark.parametrize("n_inputs", [1, 4, 13])
def test_probabilities_equal_scikit_learns_even_at_the_cuts(n_inputs):
    matrix, signal = skewed_rows(n_inputs, 3000, seed=n_inputs)
    estimator = Boost(rounds=37).estimator(matrix, signal > np.median(signal))
    frozen = freeze(estimator)
    cuts = frozen.arrays["value"][frozen.arrays["input"] != LEAF].astype(np.float32)
    edges = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
    rows = np.hstack([matrix, skewed_rows(n_inputs, 777, 99)[0], np.tile(edges, (n_inputs, 1))])
    expected = estimator.predict_proba(rows.T)[:, 1]
    np.testing.assert_allclose(probabilities(frozen, rows), expected, rtol=0, atol=1e-12)


def test_class_probabilities_equal_scikit_learns():
    matrix, signal = skewed_rows(5, 2000, seed=0)
    classes = np.digitize(signal, np.quantile(signal, [0.2, 0.5, 0.9]))
    estimator = Boost(rounds=9).estimator(matrix, classes)
    found = softmax(freeze(estimator).margins(matrix), axis=1)
    np.testing.assert_allclose(found, estimator.predict_proba(matrix.T), atol=1e-12)


def test_two_classes_get_an_output_each():
    matrix = np.arange(100, dtype=np.float32)[None]
    classes = (matrix[0] > 30).astype(int)
    assert fit_classes(matrix, classes, 0).margins(matrix).argmax(axis=1).tolist() == [*classes]


VALUES = st.integers(-4, 4).map(float)
TREES = st.recursive(
    VALUES, lambda tree: st.tuples(st.integers(0, 2), VALUES, tree, tree), max_leaves=32
)


def listed(tree):
    if isinstance(tree, float):
        return [(LEAF, tree)]
    return [tree[:2], *listed(tree[2]), *listed(tree[3])]


def walk(tree, row):
    while not isinstance(tree, float):
        tree = tree[2] if row[tree[0]] <= tree[1] else tree[3]
    return tree


@given(st.lists(TREES, min_size=1, max_size=6), st.lists(st.tuples(VALUES, VALUES, VALUES)))
def test_any_trees_score_as_a_plain_walk_does(forest, rows):
    frozen = trees([node for tree in forest for node in listed(tree)], 3)
    margins = frozen.margins(np.array(rows, np.float32).reshape(-1, 3).T)
    assert margins[:, 0].tolist() == [sum(walk(tree, row) for tree in forest) for row in rows]


def test_a_tree_may_have_32_leaves_and_no_more():
    def chain(leaves):
        return [n for i in range(leaves - 1) for n in ((0, i), (LEAF, i))] + [(LEAF, leaves - 1)]

    values = np.arange(32, dtype=np.float32)[None]
    assert trees(chain(32), 1).margins(values)[:, 0].tolist() == list(range(32))
    with pytest.raises(Damaged, match="too many leaves"):
        trees(chain(33), 1)


def test_missing_infinite_and_impossible_values_become_zero_and_are_counted():
    values = [np.nan, np.inf, -np.inf, 1e300, -1, 7]
    inputs = [Input.flow_feature("flow_duration"), Input.flow_feature("icmp_type"), Input("other")]
    matrix, _ = encode(inputs, batch(flow_duration=values, icmp_type=values, other=values))
    assert matrix.tolist() == [[0, 0, 0, 0, 0, 7], [0, 0, 0, 0, -1, 7], [0, 0, 0, 0, -1, 7]]
    scores, repaired = small_bundle().score_and_count(
        batch(fwd_packets=values, flow_duration=values)
    )
    assert (repaired, (scores > 0.5).tolist()) == (5, [True] * 5 + [False])


def test_the_last_digits_of_a_value_do_not_change_its_score():
    scores = small_bundle().score(batch(fwd_packets=[2, 2 + 1e-12], flow_duration=[1, 1]))
    assert scores[0] == scores[1] == pytest.approx(1 / (1 + np.exp(-3)))


def test_text_is_coded_by_name_and_unknown_text_comes_last():
    service = [Input("service", categories=("http", "80"))]
    text = Categories(np.array([0, 1, 2, MISSING]), ["80", "gopher", "http"])
    assert encode(service, batch(service=text))[0].tolist() == [[1, 2, 0, 2]]
    assert encode(service, batch(service=[80.0, 81.0]))[0].tolist() == [[1, 2]]


def test_a_data_frame_is_scored_and_classified_by_its_headings():
    frame = pd.DataFrame({"Flow Duration": [5, 500], "Total Fwd Packet": [1, 9], "ICMP Type": -1})
    bundle = small_bundle()
    assert (bundle.score(frame) > 0.5).tolist() == [True, False]
    assert bundle.classify(frame).equals("slow").tolist() == [False, True]


def test_a_missing_column_another_dialect_and_packets_are_refused_with_the_cause():
    with pytest.raises(InputError, match="'flow_duration'"):
        small_bundle().score(batch(fwd_packets=[1]))
    with pytest.raises(InputError, match=r"a\.csv.*cic2017.*flows --dialect fixed2022"):
        small_bundle().require_dialect("cic2017", "a.csv")
    with pytest.raises(InputError, match="cannot score packets"):
        small_bundle(metering=None).require_packets()
