import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SAMPLES = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def samples():
    """The folder of public captures and flow records, which is no part of the repository."""
    if not SAMPLES.is_dir():
        pytest.skip("the public sample data is not in ../shared/data")
    return SAMPLES


@pytest.fixture(scope="session")
def flowsieve():
    """Run the real command; check its exit code and that it shows no traceback."""

    def run(*arguments, exit_code=0, stdin=b"", **options):
        command = [sys.executable, "-m", "flowsieve", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=600, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == exit_code, done.stderr
        return done

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures, and Kafka's share a broker, so each stays on one worker."""
    for item in items:
        group = "kafka" if item.path.parent.name == "kafka" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
