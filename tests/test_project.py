"""What holds for the project as a whole: its layers, its wheel, its cache and its manual."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest
from packet_builders import pcap

from flowsieve.shared.features import FEATURES

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "shared": {"shared"},
    "offline": {"shared", "offline"},
    "online": {"shared", "online"},
    "demo": {"shared", "offline", "online", "demo"},
    "cli": {"shared", "offline", "online", "demo", "cli"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_layers_import_only_downwards(layer):
    for source in (ROOT / layer).rglob("*.py"):
        package = ".".join(("flowsieve", *source.relative_to(ROOT).parent.parts))
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                parts = resolve_name("." * node.level + (node.module or ""), package).split(".")
                assert set(parts[1:2]) <= MAY_IMPORT[layer], f"{source} imports {parts}"


def test_the_wheel_holds_every_module_and_data_file_and_nothing_else(tmp_path):
    shipped = [each for layer in MAY_IMPORT for each in (ROOT / layer).rglob("*.*")]
    shipped = [each for each in (*shipped, *ROOT.glob("*.py")) if "__pycache__" not in each.parts]
    for source in (*shipped, *(ROOT / name for name in ("pyproject.toml", "README.md", "LICENSE"))):
        copy = tmp_path / source.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    names = zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))).namelist()
    expected = {f"flowsieve/{each.relative_to(ROOT).as_posix()}" for each in shipped}
    assert {name for name in names if ".dist-info/" not in name} == expected


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc as a folder that cannot be written")
def test_compiled_code_is_cached_without_a_writable_home(tmp_path):
    (tmp_path / "in.pcap").write_bytes(pcap([]))
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "/proc/nowhere")
    script = (
        "import logging, flowsieve.shared.packets as packets; logging.basicConfig(level='INFO');"
        "packets.holds_packets('in.pcap')"
    )
    options = {"cwd": tmp_path, "env": os.environ | nowhere | {"TMPDIR": str(tmp_path)}}
    first, second = (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, **options)
        for _ in range(2)
    )
    assert b"compiling" in first.stderr
    assert second.stderr == b""


def test_the_manual_lists_the_catalogue():
    rows = [
        f"| `{each.name}` | {each.meaning} | {each.unit} | "
        f"`{''.join(soundness.value for soundness in each.soundness.values())}` |"
        for each in FEATURES.values()
    ]
    table = "\n".join(rows)
    assert table in (ROOT / "docs" / "features.md").read_text(), f"the table should be:\n{table}"
