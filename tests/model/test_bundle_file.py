import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from bundles import small_bundle
from hypothesis import given
from hypothesis import strategies as st

from flowsieve.shared.errors import InputError
from flowsieve.shared.model import load_bundle, save_bundle, storage


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "m.fsm"
    save_bundle(small_bundle(), path)
    return path


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def altered(saved, members=None, compression=zipfile.ZIP_DEFLATED, **fields):
    with zipfile.ZipFile(saved) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["manifest.json"] = json.dumps(json.loads(parts["manifest.json"]) | fields)
    path = saved.with_name("altered.fsm")
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        for name, content in (parts | (members or {})).items():
            if content is not None:
                archive.writestr(name, content)
    return path


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_bundle(path)
    message = str(caught.value)
    assert message.startswith(str(path))
    assert "\n" not in message
    return message


def test_a_loaded_bundle_saves_to_the_same_bytes(saved, tmp_path):
    loaded = load_bundle(saved)
    save_bundle(loaded, tmp_path / "again.fsm")
    assert loaded.model_id == small_bundle().model_id != small_bundle(threshold=0.6).model_id
    assert (tmp_path / "again.fsm").read_bytes() == saved.read_bytes()


def test_loading_needs_no_heavy_library(saved):
    code = (
        "import sys, flowsieve.shared.model as m; m.load_bundle(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, saved], text=True).split()
    assert not {"sklearn", "pandas", "pyarrow", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("detector/input", npy(np.int32([2, -1, -1])), "out of range"),
        ("detector/input", npy(np.int32([-2, -1, -1])), "out of range"),
        ("detector/input", npy(np.int32([0, 0, -1])), "incomplete"),
        ("detector/input", npy(np.int64([0, -1, -1])), "wrong type"),
        ("detector/input", npy(np.int32([])), "wrong shape"),
        ("detector/input", npy(np.array([print])), "plain numbers"),
        ("detector/input", npy(np.int32([0, -1, -1]))[:-4], "cut short"),
        ("detector/input", None, "missing"),
        ("detector/value", npy([2.0, 3]), "wrong shape"),
        ("detector/value", npy([2, np.nan, 1]), "not finite"),
        ("detector/value", npy([2.0, 3, -4]), "do not match its id"),
        ("classifier/baseline", npy([0.0]), "number of outputs"),
        ("classifier/baseline", npy([0.0, 0, 0]), "unequal"),
        ("reference/scores", npy([0.0]), "wrong shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays_are_refused(saved, name, content, cause):
    assert cause in refusal(altered(saved, {f"{name}.npy": content}))


def test_other_files_are_refused_by_cause(saved, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.fsm")
    assert "newer" in refusal(altered(saved, format=2))
    assert "no manifest.json" in refusal(altered(saved, {"manifest.json": None}))
    assert "damaged" in refusal(altered(saved, {"manifest.json": "[" * 100_000}))
    assert "unsupported" in refusal(altered(saved, compression=zipfile.ZIP_BZIP2))
    assert "too large" in refusal(altered(saved, {"big.npy": bytes(storage.MAX_BYTES)}))
    (tmp_path / "text.fsm").write_text("hello")
    assert "not a flowsieve model" in refusal(tmp_path / "text.fsm")


@given(data=st.data())
def test_a_cut_off_file_is_refused(saved, data):
    content = saved.read_bytes()
    path = saved.with_name("cut.fsm")
    path.write_bytes(content[: data.draw(st.integers(2, len(content) - 1))])
    assert "cut short" in refusal(path)


def loads_unchanged_or_is_refused(path):
    try:
        return load_bundle(path).model_id == small_bundle().model_id
    except InputError:
        return True


def test_no_changed_byte_changes_the_model(saved):
    path = saved.with_name("flipped.fsm")
    for position in range(saved.stat().st_size):
        content = bytearray(saved.read_bytes())
        content[position] ^= 1 << position % 8
        path.write_bytes(content)
        assert loads_unchanged_or_is_refused(path)


FIELDS = ["format", "metering", "inputs", "threshold", "classes", "predictors", "held_out"]
KEYS = st.sampled_from(["name", "lowest", "categories", "dialect", "rates", "detector", "idle_gap"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


@given(field=st.sampled_from(FIELDS), value=JSON)
def test_no_manifest_value_changes_the_model(saved, field, value):
    assert loads_unchanged_or_is_refused(altered(saved, **{field: value}))
