"""Live capture between two network namespaces of its own, on synthetic traffic. Needs root."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from flowsieve.demo.traffic import BruteForce, PortScan, SynFlood, Traffic, write_capture

from .measure import markdown_table
from .meters import FLOWSIEVE, METERS
from .namespaces import DEVICE, Namespace, linked_namespaces, own_synthetic_addresses

_METRICS_PORT = 9105
_SETTLE_SECONDS = 5


@contextmanager
def _lab() -> Iterator[tuple[Namespace, Namespace, Path]]:
    with linked_namespaces() as (sender, sensor), tempfile.TemporaryDirectory() as folder:
        own_synthetic_addresses(sensor)
        yield sender, sensor, Path(folder)


def _watch(folder: Path, *options: object) -> list[object]:
    files = "--out", folder / "eve.json", "--summary", folder / "summary.json"
    return [FLOWSIEVE, "watch", "-i", DEVICE, *files, *options]


def _wait_for_capture(sensor: Namespace) -> None:
    deadline = time.monotonic() + 120
    while DEVICE not in sensor.run("ss", "--packet", "--all"):
        if time.monotonic() > deadline:
            raise click.ClickException("the sensor never began to capture")
        time.sleep(0.2)
    time.sleep(1)


def _stop(process: subprocess.Popen[str]) -> float:
    """Return the CPU seconds of the process's whole life."""
    process.send_signal(signal.SIGINT)
    _, _, used = os.wait4(process.pid, 0)
    return used.ru_utime + used.ru_stime


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--packets", default=10_000_000, show_default=True)
def rate(packets: int) -> None:
    """Send as fast as this machine can, to flowsieve and then to argus."""
    rows = []
    with _lab() as (sender, sensor, folder):
        load = folder / "load.pcap"
        write_capture(load, Traffic(seed=9, seconds=1e5, rate=450, hosts=2000), max_packets=packets)
        argus = "argus", "-X", "-S", 60, "-i", DEVICE, "-w", folder / "flows.argus"
        for name, command in (("watch", _watch(folder)), ("argus", argus)):
            with sensor.running(*command) as process:
                _wait_for_capture(sensor)
                sent = sender.run("tcpreplay", "-i", DEVICE, "--topspeed", "-K", load, seconds=600)
                time.sleep(_SETTLE_SECONDS)
                seconds = _stop(process)
            seen = METERS[name].count(folder).packets
            speed = float(re.findall(r"([\d.]+) pps", sent)[0])
            rows.append([name, f"{speed:,.0f}", f"{packets - seen:,}", f"{seconds:.1f}"])
    print(markdown_table(["Tool", "Packets / s sent", "Packets missed", "CPU s"], rows))


@main.command()
@click.option("--minutes", default=30, show_default=True)
@click.option("--max-flows", default=100_000, show_default=True)
def soak(minutes: int, max_flows: int) -> None:
    """Watch churning traffic with attacks, reloads and scrapes, and print the memory in use."""
    attacks = [
        attack
        for minute in range(minutes)
        for attack in (
            PortScan(f"10.0.200.{minute % 250 + 1}", "10.0.0.5", start=60 * minute),
            BruteForce(f"10.0.201.{minute % 250 + 1}", "10.0.0.6", start=60 * minute, size=30),
            SynFlood("198.19.0.0/16", f"10.0.1.{minute % 250 + 1}", 60 * minute, size=10_000),
        )
    ]
    with _lab() as (sender, sensor, folder):
        load = folder / "load.pcap"
        write_capture(load, Traffic(5, 60 * minutes, rate=100, hosts=2000, attacks=tuple(attacks)))
        options = "--metrics", _METRICS_PORT, "--max-flows", max_flows, "--verdicts", os.devnull
        with sensor.running(*_watch(folder, *options)) as service:
            _wait_for_capture(sensor)
            with sender.running("tcpreplay", "-i", DEVICE, "--timer=nano", load):
                for minute in range(1, minutes + 1):
                    time.sleep(60)
                    service.send_signal(signal.SIGHUP)
                    service.send_signal(signal.SIGUSR2)
                    print(f"minute {minute}: {_resident_bytes(sensor) / 2**20:.0f} MiB", flush=True)
            _stop(service)
        summary = json.loads((folder / "summary.json").read_text())
    print({name: summary[name] for name in ("packets", "packets_dropped", "flows", "incidents")})


def _resident_bytes(sensor: Namespace) -> float:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with sensor.entered(), opener.open(f"http://127.0.0.1:{_METRICS_PORT}/metrics") as answer:
        return float(
            re.findall(r"\nprocess_resident_memory_bytes (\S+)", answer.read().decode())[0]
        )


if __name__ == "__main__":
    sys.exit(main())
