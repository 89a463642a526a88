import json
import os
import re
import subprocess
import sys

import pytest

from flowsieve.demo.scenes import MONDAY, TUESDAY


@pytest.fixture(scope="module")
def kept(tmp_path_factory, flowsieve):
    folder = tmp_path_factory.mktemp("demo") / "kept files"
    return folder, flowsieve("demo", "--keep", folder).stdout


def test_it_says_synthetic_first_and_names_the_users_command_last(kept):
    lines = kept[1].splitlines()
    assert "synthetic" in lines[0]
    assert lines[-1].strip() == "flowsieve watch my.pcap"
    assert len(lines) < 45


def test_each_attack_raises_one_alert_and_nothing_else_does(kept):
    alerts = [line for line in kept[1].splitlines() if "ALERT" in line]
    assert len(alerts) == len(TUESDAY.attacks)
    for alert, attack in zip(alerts, TUESDAY.attacks, strict=True):
        assert attack.label.split()[-1].lower() in alert
        assert f"against {attack.target} " in alert


def test_what_it_shows_is_what_the_commands_give_for_its_files(kept, flowsieve, tmp_path):
    folder, shown = kept
    model = folder / "model.fsm"
    features = json.loads(flowsieve("inspect", model, "--json").stdout)["features"]
    assert all(re.search(rf"{name} +\w", shown) for name in features)
    options = ["--model", model, "--labels", folder / "tuesday.rules.csv"]
    flowsieve("watch", folder / "tuesday.pcap", *options, "--summary", tmp_path / "summary.json")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert re.search(rf"{summary['flows']:,} Tuesday flows +{summary['accuracy']:.2%}", shown)
    assert summary["detection_rate"] > 0.9
    assert summary["false_positive_rate"] < 0.01


def test_the_two_days_share_no_attacker_or_target():
    monday, tuesday = (
        {host for attack in day.attacks for host in (attack.attacker, attack.target)}
        for day in (MONDAY, TUESDAY)
    )
    assert not monday & tuesday


def test_by_default_it_leaves_no_file_behind(flowsieve, tmp_path):
    flowsieve("demo", cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".pcap", ".csv", ".fsm")]


def test_it_will_not_overwrite_a_users_files(flowsieve, tmp_path):
    (tmp_path / "model.fsm").write_text("mine")
    assert "not empty" in flowsieve("demo", "--keep", tmp_path, exit_code=2).stderr
    assert (tmp_path / "model.fsm").read_text() == "mine"


def test_the_head_start_runs_cleanly_though_the_demo_would_hide_its_failure():
    subprocess.run([sys.executable, "-m", "flowsieve.online.head_start"], check=True)
