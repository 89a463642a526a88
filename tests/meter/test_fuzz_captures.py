import ast
import subprocess
import sys
from pathlib import Path


def test_mutated_captures_never_crash_hang_or_read_out_of_bounds():
    command = [sys.executable, Path(__file__).with_name("fuzz_captures.py"), "10000"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    reached = ast.literal_eval(done.stdout).keys()
    assert reached >= {
        "whole",
        "rows",
        "CutOff",
        "InputError",
        "truncated",
        "malformed",
        "fragment",
    }
