import numpy as np
import pandas as pd
import pytest
from planted import PLANTED, planted_flows, write

from flowsieve.offline.evaluation import evaluate
from flowsieve.offline.fitting import threshold_within
from flowsieve.offline.training import TrainSettings, train
from flowsieve.shared.errors import InputError


def trained(frame, folder, **settings):
    path = write(frame, folder / "flows.csv")
    return train([path], TrainSettings(**{"baseline": False, "folds": 2} | settings))


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return trained(planted_flows(), tmp_path_factory.mktemp("usual"))


def test_the_planted_features_are_found_and_the_shortcut_is_left_out(usual):
    assert set(usual.bundle.features) == PLANTED
    assert usual.scores.confusion.accuracy == 1
    assert (usual.split, usual.bundle.threshold) == ("time", 0.5)
    assert "shortcut" in usual.account.excluded["dst_port"]
    assert usual.account.excluded["icmp_type"] == "constant"


def test_flagged_flows_get_their_class(usual):
    attacks = planted_flows(seed=1).query("Label != 'BENIGN'")
    found = usual.bundle.classify(attacks)
    assert (np.array(found.names)[found.codes] == attacks.Label).mean() > 0.99


def test_the_reference_describes_benign_rows(usual):
    percentiles = usual.bundle.reference.features[usual.bundle.features.index("fwd_packets")]
    assert (percentiles[0], percentiles[-1]) == (1, 80)
    assert usual.bundle.reference.scores[95] < 0.5


def test_shortcuts_are_used_when_allowed(tmp_path):
    frame = planted_flows(flipped=0.3)
    assert trained(frame, tmp_path, allow_shortcuts=True).bundle.features == ("dst_port",)


def test_the_order_of_columns_does_not_change_the_model(usual, tmp_path):
    assert trained(planted_flows().iloc[:, ::-1], tmp_path).bundle.model_id == usual.bundle.model_id


def test_held_out_rows_cannot_affect_the_mask_the_threshold_or_the_model_they_score(tmp_path):
    frame = planted_flows(flipped=0.1)
    before = trained(frame, tmp_path, max_features=3)
    rank = frame.groupby("Label").timestamp.rank() - 0.5
    held_out = rank / frame.groupby("Label").Label.transform("size") >= 0.8
    assert held_out.sum() == before.scores.rows

    # Now other columns decide the held-out rows, and a constant column varies among them.
    frame.loc[held_out, "fwd_packets"] = 99
    frame.loc[held_out, "bwd_packets"] = np.where(frame.Label[held_out] == "BENIGN", 500, 900)
    frame.loc[held_out, "icmp_type"] = 8
    after = trained(frame, tmp_path, max_features=3)
    assert before.tested.threshold > 0.5
    assert after.tested.model_id == before.tested.model_id  # of the mask, threshold and trees
    assert (after.path, after.account.candidates) == (before.path, before.account.candidates)
    assert after.scores.confusion != before.scores.confusion
    assert after.bundle.model_id != before.bundle.model_id  # the refit does use them


@pytest.mark.parametrize("copies", [1, 4])
def test_shuffled_labels_score_at_chance_even_with_duplicate_rows(tmp_path, copies):
    frame = planted_flows()
    frame["Label"] = np.random.default_rng(1).permutation(frame.Label)
    frame = pd.concat([frame] * copies)
    result = trained(frame, tmp_path, split="random", search="none", max_fpr=1)
    assert result.account.twins == 1500 * (copies - 1)
    assert abs(result.scores.confusion.mcc) < 0.15


@pytest.mark.parametrize(("budget", "expected"), [(0, 0.99), (0.09, 0.93), (0.6, 0.5), (1, 0.5)])
def test_the_threshold_rises_only_if_the_budget_needs_it_and_then_with_a_margin(budget, expected):
    assert threshold_within(np.arange(100) / 100, budget) == expected


def test_sampling_keeps_rare_classes_and_does_not_distort_the_rates(tmp_path):
    frame = planted_flows(40_000)
    frame.loc[frame.fwd_packets.between(3, 80), "Label"] = "BENIGN"
    frame.loc[frame.fwd_packets.between(81, 95), "Label"] = "BENIGN"
    frame.loc[frame.index[:20], "Label"] = "Rare"
    frame.loc[frame.index[20:2000], "Label"] = "Unlearnable"
    result = trained(frame, tmp_path, max_rows=4000, search="none")
    assert result.account.rows_kept <= 4000
    assert result.account.classes == frame.Label.value_counts().to_dict()
    assert result.scores.classes["Rare"].rows == 4
    whole = evaluate(result.tested, [tmp_path / "flows.csv"]).scores.confusion
    assert result.scores.confusion.accuracy == pytest.approx(whole.accuracy, abs=0.02)
    assert result.scores.confusion.total == pytest.approx(8000, rel=0.01)


def test_a_class_of_identical_one_packet_flows_is_learnt_though_it_cannot_be_scored(tmp_path):
    frame = planted_flows()
    probe = {"flow_duration": 0, "fwd_packets": 1, "bwd_packets": 0, "bwd_len_max": 0}
    probes = frame.head(300).assign(**probe, flow_iat_mean=np.nan, Label="Scan")
    result = trained(pd.concat([frame, probes]), tmp_path)
    assert result.account.repaired_rows == 300
    assert "Scan" not in result.scores.classes
    assert (result.bundle.score(probes) > result.bundle.threshold).all()


def test_columns_that_another_meter_filled_are_not_candidates(tmp_path):
    frame = planted_flows()
    frame["idle_max"] = 1.4e15 + frame.flow_duration * 1e6
    frame["fwd_len_mean"], frame["fwd_segment_size_avg"] = frame.bwd_packets + 1, frame.fwd_packets
    frame["bwd_len_mean"] = frame["bwd_segment_size_avg"] = frame.flow_iat_mean / 3
    frame["bwd_iat_total"], frame["Risk"] = frame.flow_duration, frame.dst_port
    excluded = trained(frame, tmp_path, search="none").account.excluded
    assert "time-out" in excluded["idle_max"]
    assert "disagrees" in excluded["fwd_len_mean"]
    assert excluded["bwd_segment_size_avg"] == "copy of bwd_len_mean"
    assert excluded["bwd_iat_total"] == "copy of flow_duration"
    assert "not a flow feature" in excluded["Risk"]


def test_another_table_trains_on_its_text_and_refuses_packets(tmp_path):
    rng = np.random.default_rng(0)
    colour = rng.choice(["red", "green", "blue"], 400)
    frame = pd.DataFrame({"colour": colour, "weight": rng.normal(size=400)})
    frame["serial"] = [f"part-{number}" for number in range(400)]
    frame["verdict"] = np.where(colour == "green", "broken", "fine")
    result = trained(frame, tmp_path, label="verdict", benign_labels=("fine",))
    assert result.bundle.features == ("colour",)
    assert "identifies" in result.account.excluded["serial"]
    scores = result.bundle.score(pd.DataFrame({"colour": ["green", "red", "blue"]}))
    assert (scores > 0.5).tolist() == [True, False, False]
    with pytest.raises(InputError, match="cannot score packets"):
        result.bundle.require_packets()


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda frame: frame.assign(Label="BENIGN"), {}, "every row is benign"),
        (lambda frame: frame.query("Label != 'BENIGN'"), {}, "benign"),
        (lambda frame: frame.head(0), {}, "no rows"),
        (lambda frame: frame.groupby("Label").head(1), {}, "too few"),
        (lambda frame: frame.assign(fwd_packets=frame.fwd_packets / 100), {}, "scaled"),
        (lambda frame: frame.drop(columns="timestamp"), {"split": "time"}, "timestamp"),
        (lambda frame: frame, {"search": "none", "max_features": 2}, "more than --max-features"),
        (lambda frame: frame, {"include": ("fwd_packet",)}, "nearest are fwd_packets"),
        (lambda frame: frame, {"include": ("dst_port",)}, "--allow-shortcuts"),
        (lambda frame: frame, {"fitness": "best"}, "unknown fitness"),
        (lambda frame: frame, {"max_fpr": float("nan")}, "--max-fpr"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_cause(tmp_path, change, settings, cause):
    with pytest.raises(InputError, match=cause):
        trained(change(planted_flows(200)), tmp_path, **settings)


def test_a_budget_that_overlapping_classes_cannot_meet_does_not_blind_the_model(tmp_path):
    frame = planted_flows(600, flipped=0.3)
    result = trained(frame, tmp_path, search="none")
    assert result.scores.confusion.detection_rate > 0.25
    assert any("budget of 0.50% is not met" in limit for limit in result.limits)


@pytest.mark.parametrize(
    ("search", "learner", "fitness"),
    [("ga", "svm", "a1"), ("sfs", "mlp", "a2"), ("gba", "nb", "b:0.9"), ("sbs", "tree", "f1")],
)
def test_other_searches_learners_and_fitnesses_train(tmp_path, search, learner, fitness):
    settings = {"search": search, "learner": learner, "fitness": fitness, "max_features": 2}
    result = trained(planted_flows(), tmp_path, **settings, iterations=5)
    assert set(result.bundle.features) == PLANTED
    assert result.scores.confusion.accuracy > 0.8
    assert result.bundle.provenance["search"]["complete"]


def test_features_can_be_forced_in_and_out(tmp_path):
    result = trained(planted_flows(), tmp_path, include=("bwd_packets",), exclude=("fwd_packets",))
    assert {"bwd_packets", "bwd_len_max"} <= set(result.bundle.features)
    assert "--exclude" in result.account.excluded["fwd_packets"]
