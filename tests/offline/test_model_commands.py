import json
import shutil

import pytest
from planted import PLANTED, planted_flows, write

HOSTILE = "<img src=x onerror=alert(1)>\x1b[2J"
KEYS = {"rows", "accuracy", "detection_rate", "false_positive_rate", "precision", "f1", "mcc"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, flowsieve):
    """Holds records, and what `train` made of them."""
    folder = tmp_path_factory.mktemp("commands")
    write(planted_flows().replace("Leak", HOSTILE), folder / "train.csv")
    write(planted_flows(seed=1, flipped=0.2), folder / "noisy.csv")
    options = ("--report", "report.html", "--json", "--idle-gap", 2)
    done = flowsieve("train", "train.csv", "-o", "m.fsm", *options, cwd=folder)
    assert "Read 1,500 rows" in done.stderr
    assert "\x1b" not in done.stderr
    (folder / "train.json").write_text(done.stdout)
    return folder


def test_train_and_inspect_print_json(folder, flowsieve):
    trained = json.loads((folder / "train.json").read_text())
    described = json.loads(flowsieve("inspect", folder / "m.fsm", "--json").stdout)
    assert KEYS | {"per_class", "features"} <= set(trained)
    assert set(trained["features"]) == set(described["features"]) == PLANTED
    assert described["metering"] == {"dialect": "fixed2022", "flow_timeout": 120, "idle_gap": 2}
    assert described["held_out"]["rates"]["accuracy"] == trained["accuracy"]
    assert "largest backward payload" in flowsieve("inspect", folder / "m.fsm").stdout


def test_evaluate_counts_every_row_and_a_missed_gate_gives_exit_code_3(folder, flowsieve):
    noisy = planted_flows(seed=1, flipped=0.2)
    benign = noisy[noisy.Label == "BENIGN"]
    expected = ((benign.fwd_packets > 80) | (benign.bwd_len_max > 1200)).mean()
    gates = ("--min-detection", 0.99, "--max-fpr", 0.01)
    done = flowsieve("evaluate", "m.fsm", "noisy.csv", "--json", *gates, cwd=folder, exit_code=3)
    result = json.loads(done.stdout)
    assert (result["rows"], result["detection_rate"]) == (1500, 1)
    assert result["false_positive_rate"] == pytest.approx(expected)
    assert "false-positive rate" in done.stderr.splitlines()[-1]
    done = flowsieve("evaluate", "m.fsm", "train.csv", *gates, cwd=folder)
    assert "trained on train.csv, so this score flatters it" in done.stdout


def test_a_gate_that_the_records_cannot_test_is_not_met(folder, flowsieve):
    write(planted_flows().query("Label == 'BENIGN'"), folder / "benign.csv")
    options = ("--min-detection", 0.5, "--report", "benign.html")
    done = flowsieve("evaluate", "m.fsm", "benign.csv", *options, cwd=folder, exit_code=3)
    assert "needs attack rows" in done.stderr
    assert "wrongly flagged 0% of benign flows" in (folder / "benign.html").read_text()


def test_records_of_another_dialect_are_refused(folder, flowsieve):
    write(planted_flows().drop(columns="icmp_type"), folder / "old.csv", "cic2018")
    done = flowsieve("evaluate", "m.fsm", "old.csv", cwd=folder, exit_code=2)
    assert "cic2018" in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize("output", ["train.csv", "absent/m.fsm"])
def test_a_bad_output_is_refused_before_training(folder, flowsieve, output):
    before = (folder / "train.csv").read_bytes()
    done = flowsieve("train", "train.csv", "-o", output, cwd=folder, exit_code=2)
    assert done.stderr.startswith(f"error: {output}")
    assert (folder / "train.csv").read_bytes() == before


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_report_fits_a_phone_fetches_nothing_and_keeps_markup_as_text(folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "report.html").as_uri())
        assert len(requests) == 1
        assert "caught 100% of attack flows" in page.inner_text("h1")
        assert "<img src=x onerror=alert(1)>" in page.inner_text("main")
        assert (page.locator("img").count(), page.locator("svg").count()) == (0, 2)
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
