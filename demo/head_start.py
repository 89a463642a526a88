"""Compiles the incident stage on another core while the demo meters and trains.

Compiling it would otherwise take about a quarter of a first run's time.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def compiling_incidents() -> Iterator[None]:
    """If the other process fails, the stage is just compiled when it is first needed."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        except BaseException:
            process.kill()
            raise


def _take_one_report() -> None:
    import numpy as np

    from ..online.incidents import Incidents
    from ..online.incidents.evidence import EVIDENCE, Evidence
    from ..shared.model import load_bundle

    evidence = Evidence.empty(clock=0)._replace(reports=np.zeros(1, EVIDENCE))
    list(Incidents(load_bundle(), home=[]).take(evidence))


if __name__ == "__main__":
    _take_one_report()
