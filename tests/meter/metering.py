"""Runs the meter on capture bytes."""

import tempfile
from pathlib import Path

import numpy as np
from packet_builders import framed, pcap

from flowsieve.shared.features import Metering
from flowsieve.shared.meter import FlowStream, Meter
from flowsieve.shared.packets import CaptureFiles


def meter_files(*contents, dialect="fixed2022", buffer_bytes=1 << 16, bpf=None, **options):
    """The rows as dicts, and the account."""
    metering = Metering(dialect) if isinstance(dialect, str) else dialect
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.pcap") for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        source = CaptureFiles(paths, metering.switches, bpf, buffer_bytes)
        stream = FlowStream(source, Meter(metering, **{"max_flows": 1000} | options))
        rows = [row for batch in stream for row in as_dicts(batch)]
    source.raise_problems()
    return rows, stream.account()


def meter(packets, **options):
    return meter_files(pcap(framed(packets)), **options)[0]


def as_dicts(batch):
    columns = {name: batch[name].tolist() for name in batch.columns}
    columns |= {name: batch.rows[name].tolist() for name in ("event", "judged_at", "changed")}
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(_comparable, row), strict=True)) for row in rows]


def _comparable(value):
    return "NaN" if isinstance(value, float) and np.isnan(value) else value
