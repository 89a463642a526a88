"""The tools that the metering benchmark times: how each is run, and what it found."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyarrow import csv

from .workloads import CHECKOUT

FLOWSIEVE = Path(sys.executable).with_name("flowsieve")

_PEERS_PYTHON = CHECKOUT / "build" / "peers" / "bin" / "python"
_NFSTREAM_SCRIPT = """
import sys, nfstream
nfstream.NFStreamer(
    sys.argv[1], statistical_analysis=True, n_dissections=0, n_meters=1, active_timeout=120,
    decode_tunnels=False,
).to_csv(sys.argv[2])
"""


@dataclass(frozen=True)
class Found:
    packets: int
    flows: int


@dataclass(frozen=True)
class Meter:
    """Both functions are given a folder for the tool's output, empty before it runs."""

    command: Callable[[Path, Path], Sequence[object]]  # from the capture and the folder
    count: Callable[[Path], Found] | None
    programs: Sequence[Path | str] = ()
    install: str = ""
    slow: bool = False  # timed on the first packets of a large capture, unless asked otherwise


def _count_summary(folder: Path) -> Found:
    summary = json.loads((folder / "summary.json").read_text())
    return Found(summary["packets"] - sum(summary["packets_skipped"].values()), summary["flows"])


def _count_csv(folder: Path, packet_columns: list[str]) -> Found:
    options = csv.ConvertOptions(include_columns=packet_columns)
    table = csv.read_csv(folder / "flows.csv", convert_options=options)
    return Found(sum(int(column.to_numpy().sum()) for column in table.columns), len(table))


def _count_argus(folder: Path) -> Found:
    records, packets = _numbers(["racount", "-r", folder / "flows.argus"], r"sum +(\d+) +(\d+)")
    return Found(packets, records)


def _count_nfpcapd(folder: Path) -> Found:
    flows, packets = _numbers(["nfdump", "-R", folder, "-I"], r"Flows: (\d+).*Packets: (\d+)")
    return Found(packets, flows)


def _numbers(command: list[Path | str], pattern: str) -> list[int]:
    report = subprocess.run(command, capture_output=True, text=True).stdout
    match = re.search(pattern, report, re.DOTALL)
    return [int(number) for number in match.groups()] if match else [0, 0]


METERS = {
    "watch": Meter(
        lambda capture, folder: (
            [
                FLOWSIEVE,
                "watch",
                capture,
                "--out",
                "/dev/null",
                "--summary",
                folder / "summary.json",
            ]
        ),
        _count_summary,
    ),
    "flows": Meter(
        lambda capture, folder: [FLOWSIEVE, "flows", capture, "-o", folder / "flows.csv"],
        lambda folder: _count_csv(folder, ["Total Fwd Packet", "Total Bwd packets"]),
    ),
    # -X skips the system's settings, and -S spares it a record every 5 s for each open flow.
    "argus": Meter(
        lambda capture, folder: (
            ["argus", "-X", "-S", 60, "-r", capture, "-w", folder / "flows.argus"]
        ),
        _count_argus,
        programs=["argus", "racount"],
        install="apt install argus-server argus-client",
    ),
    # A cache that starts small and grows finds the same flows, with less start-up time and memory.
    "nfpcapd": Meter(
        lambda capture, folder: ["nfpcapd", "-B", 32768, "-r", capture, "-w", folder],
        _count_nfpcapd,
        programs=["nfpcapd", "nfdump"],
        install="apt install nfdump",
    ),
    # One meter process and no payload dissection is its least CPU time for flow statistics.
    "nfstream": Meter(
        lambda capture, folder: (
            [_PEERS_PYTHON, "-c", _NFSTREAM_SCRIPT, capture, folder / "flows.csv"]
        ),
        lambda folder: _count_csv(folder, ["bidirectional_packets"]),
        programs=[_PEERS_PYTHON],
        install="python -m venv build/peers && build/peers/bin/pip install nfstream==6.6.0",
        slow=True,
    ),
    # The floor: it only reads the packets.
    "tcpdump": Meter(
        lambda capture, _: ["tcpdump", "-r", capture, "-w", "/dev/null"],
        None,
        programs=["tcpdump"],
        install="apt install tcpdump",
    ),
}
