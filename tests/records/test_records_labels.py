import pytest
from records.record_tables import read, save

from flowsieve.shared.errors import InputError


@pytest.fixture
def labelled(tmp_path):
    """Read files that hold these labels; give the classes and the notes."""

    def run(*files, **options):
        for number, labels in enumerate(files):
            cells = [each if isinstance(each, bytes) else each.encode() for each in labels]
            content = b"size,Label\n" + b"".join(b"1,%s\n" % cell for cell in cells)
            save(tmp_path, content, f"{number}.csv")
        table, records = read(tmp_path, **options)
        return table["label"], " ".join(records.account.notes)

    return run


@pytest.mark.parametrize("name", ["Benign", " BENIGN ", "normal.", "Legit", "0", "0.0", "FALSE"])
def test_the_usual_spellings_are_benign(labelled, name):
    assert labelled([name, "DDoS"])[0] == ["BENIGN", "DDoS"]


@pytest.mark.parametrize(
    "files",
    [
        [["Harmlos", "DDoS"]],
        [["BENIGN", "DDoS"], ["Harmlos", "DDoS"]],
        [["BENIGN", "Bengin", "DDoS"]],
        [["BENIGN", "Benign (DNS scan)"]],
        [["1", "2"]],
        [["-1", "1"]],
        [["0", "1", "2"]],
    ],
)
def test_a_label_that_may_be_benign_is_refused_with_the_way_out(labelled, files):
    with pytest.raises(InputError, match="--benign-label"):
        labelled(*files)


def test_benign_label_settles_it(labelled):
    assert labelled(["Harmlos", "DDoS"], benign_labels=("harmlos",))[0] == ["BENIGN", "DDoS"]
    assert labelled(["0", "1"], benign_labels=("1",))[0] == ["0", "BENIGN"]
    assert labelled(["Red", "Blue"], benign_labels=("BENIGN",))[0] == ["Red", "Blue"]
    with pytest.raises(InputError, match="Harmlos"):
        labelled(["Harmlos", "DDoS"], benign_labels=("Harmls",))


def test_attacks_alone_are_read(labelled):
    assert labelled(["DDoS", "PortScan", "anomaly"]) == (["DDoS", "PortScan", "anomaly"], "")
    assert labelled(["RED", "blue"], model_classes=("Red", "Blue")) == (["Red", "Blue"], "")


@pytest.mark.parametrize("labels", [["Quux"], ["BENIGN", "Quux"]])
def test_an_unfamiliar_class_is_an_attack_but_never_in_silence(labelled, labels):
    classes, notes = labelled(labels)
    assert classes == labels
    assert "taken to mean attacks: 'Quux'" in notes


def test_spellings_of_one_class_share_its_first_name(labelled):
    dashes = [b"\x96", *(dash.encode() for dash in ("\x96", "\ufffd", "ï¿½", "–", "â€“", "-"))]
    classes, _ = labelled([b"Web Attack %s XSS" % dash for dash in dashes], ["web attack  -xss"])
    assert classes == ["Web Attack - XSS"] * 8


def test_placeholders_attempts_and_guarded_text(labelled):
    classes, notes = labelled(["No Label", "NeedManualLabel", "", "DoS - Attempted", "'=DoS"])
    assert classes == [None, None, None, "BENIGN", "=DoS"]
    assert "counted as benign: 1" in notes


def test_the_label_column_can_be_chosen(tmp_path):
    path = save(tmp_path, "size,Verdict\n1,normal\n")
    assert not read(path)[1].labelled
    assert read(path, label="verdict")[0] == {"size": [1], "label": ["BENIGN"]}
    with pytest.raises(InputError, match="no column 'kind'"):
        read(path, label="kind")
