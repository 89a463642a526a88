"""Builds the embedded model: `python -m tools.embedded_model SAMPLES MODEL`."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from flowsieve.demo.traffic import HostSweep, PortScan, Traffic, write_capture
from flowsieve.offline.embedded import (
    Capture,
    Source,
    build,
    capture_source,
    captures_in,
    record_sources,
)
from flowsieve.shared.batch import BENIGN
from flowsieve.shared.model import save_bundle

_SCANNER = "203.0.113.1"


def synthetic_sources() -> Iterator[Source]:
    """Ordinary talk of all sizes, without which a model guesses wherever the labs had no flows,
    and scans over longer distances than the labs'.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "synthetic.pcap")
        for seed, round_trip in enumerate((0.0003, 0.003, 0.03, 0.15), 100):
            write_capture(path, Traffic(seed, seconds=150, rate=12))
            yield replace(capture_source(Capture(path, BENIGN, "")), most_flows=2000)
            scans = tuple(
                scan(_SCANNER, target, size=100, round_trip=round_trip)
                for scan, target in ((PortScan, "10.0.0.5"), (HostSweep, "10.1.0.0/24"))
            )
            write_capture(path, Traffic(seed, seconds=30, rate=0, attacks=scans))
            yield capture_source(Capture(path, "scan", _SCANNER))


if __name__ == "__main__":
    folder, model = map(Path, sys.argv[1:])
    captures = map(capture_source, captures_in(folder))
    save_bundle(build([*record_sources(folder), *synthetic_sources(), *captures]), model)
