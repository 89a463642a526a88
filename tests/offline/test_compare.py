import numpy as np
import pandas as pd
import pytest
from planted import planted_flows, write
from tasks import PLANTED, planted_table

from flowsieve.offline.compare.c45 import grow_c45
from flowsieve.offline.compare.checkers import check
from flowsieve.offline.compare.plan import load_plan
from flowsieve.offline.compare.run import compare
from flowsieve.offline.settings import Running
from flowsieve.offline.task import Table
from flowsieve.shared.errors import InputError

PLAN = """
title = "<b>mine</b>"
published = [["fixed2022", "sfs", "a2", "as printed"]]
[[grid]]
searches = ["sfs", "gba"]
learners = ["nb", "tree"]
fitnesses = ["a2", "f1"]
folds = [2]
seeds = 2
iterations = 3
checkers = ["c45"]
"""


@pytest.fixture
def plan(tmp_path):
    (path := tmp_path / "plan.toml").write_text(PLAN, encoding="utf-8-sig")
    return path


@pytest.fixture
def records(tmp_path):
    return write(planted_flows(600), tmp_path / "=flows.csv")


def test_every_cell_and_baseline_is_written(flowsieve, plan, records, tmp_path):
    done = flowsieve("compare", records, "--plan", plan, "-o", tmp_path / "out")
    cells = pd.read_csv(tmp_path / "out" / "cells.csv")
    counts = {"random mask": 12, "sfs": 8, "gba": 8, "all features": 4}
    assert cells.search.value_counts().to_dict() == counts
    assert cells.query("search == 'sfs'").accuracy.min() > 0.97
    assert set(cells.dataset) == {"'=flows"}
    assert not cells.features.str.contains("dst_port").any()
    report = (tmp_path / "out" / "report.html").read_text()
    assert all(part in report for part in ("as printed", "Wilcoxon", "<svg", "&lt;b&gt;mine"))
    assert "as printed" in done.stdout


def test_the_paper_protocol_lets_the_shortcut_in(plan, tmp_path):
    records = write(planted_flows(600, flipped=0.3), tmp_path / "flows.csv")
    cells = compare([records], load_plan(plan), tmp_path / "out", "paper").cells
    assert (cells[0]["features"], cells[0]["test_rows"]) == (["dst_port"], 180)


def test_a_run_that_was_cut_short_goes_on_to_the_same_cells(plan, records, tmp_path):
    def cells(folder, **running):
        done = compare([records], load_plan(plan), tmp_path / folder, running=Running(**running))
        return [cell | {"cpu_seconds": 0} for cell in done.cells]

    assert len(cells("a", time_budget=1e-9)) == 8
    assert cells("a") == cells("b")


def test_test_records_play_no_part_in_any_choice(plan, records, tmp_path):
    frames = planted_flows(200), planted_flows(200, seed=3, flipped=0.5)
    first, second = (
        compare([records], load_plan(plan), tmp_path / "out", test_paths=[test]).cells
        for test in (write(frame, tmp_path / "test.csv") for frame in frames)
    )
    for name in ("features", "validation_accuracy"):
        assert [cell[name] for cell in first] == [cell[name] for cell in second]
    assert first[0]["accuracy"] > second[0]["accuracy"]


def test_the_built_in_plans_hold_the_papers_grids():
    (grid,) = load_plan("paper-a").grid
    assert np.prod([*map(len, (grid.searches, grid.learners, grid.folds, grid.fitnesses))]) == 36
    assert [len(grid.seed_list) for grid in load_plan("paper-b").grid] == [20, 20]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seeds", "seed", "unknown field `seed`"),
        ('"gba"', '"best"', "'best' is not one of"),
        ("[2]", "[1]", "folds"),
        ('"f1"', '"f9"', "unknown fitness"),
        ("[[grid]]", "[[grid", "line 4"),
    ],
)
def test_a_wrong_plan_is_refused_with_the_cause(plan, old, new, cause):
    plan.write_text(PLAN.replace(old, new))
    with pytest.raises(InputError, match=f"plan.toml.*{cause}"):
        load_plan(plan)


@pytest.mark.parametrize("checker", ["c45", "ripper"])
def test_the_checkers_learn_a_rule(checker):
    if checker == "ripper":
        pytest.importorskip("wittgenstein")
    fit, test = (planted_table(seed).features(PLANTED) for seed in range(2))
    rounded = (Table(each.matrix.round(), each.targets) for each in (fit, test))
    assert check(checker, *rounded) == 1


def test_the_c45_tree_prunes_noise_away():
    table = planted_table(noise=0.1)
    tree = grow_c45(Table(table.matrix[:3].round(), table.targets))
    assert tree.test.feature == 1
    assert not any(child.test for child in tree.children.values())
