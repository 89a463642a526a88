"""On a first run, compiles the incident stage on another core while this one compiles the meter."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..shared.compiled import awaits_first_compile


@contextmanager
def compiling_incidents() -> Iterator[None]:
    """If the other process fails or is late, the stage is just compiled when it is needed."""
    if not awaits_first_compile(Path(__file__).with_name("incidents") / "casework.py"):
        yield
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


def _take_one_report() -> None:
    import numpy as np

    from ..shared.model import load_bundle
    from .incidents import Incidents
    from .incidents.evidence import EVIDENCE, Evidence

    evidence = Evidence.empty(clock=0)._replace(reports=np.zeros(1, EVIDENCE))
    incidents = Incidents(load_bundle(), home=[])
    list(incidents.take(evidence))


if __name__ == "__main__":
    _take_one_report()
