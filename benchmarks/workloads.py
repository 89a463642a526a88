"""The captures that the benchmarks read, generated once and kept in build/benchmarks."""

import hashlib
import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from flowsieve.demo import traffic as generator
from flowsieve.demo.traffic import Framing, Traffic, Written
from flowsieve.shared.errors import InputError

CHECKOUT = Path(__file__).parents[1]
CACHE = CHECKOUT / "build" / "benchmarks"
REAL_CAPTURES = CHECKOUT.parent / "shared" / "data"
MILLION = 1_000_000

_OFFICE = Traffic(
    seconds=3600,
    rate=420,
    hosts=3000,
    attacks=(
        generator.PortScan("203.0.113.10", "10.0.0.5", start=40, size=1000, seconds=30),
        generator.BruteForce("203.0.113.20", "10.0.0.6", start=90, size=500, seconds=600),
        generator.HostSweep("203.0.113.30", "10.1.0.0/20", start=400, size=4096, seconds=60),
        generator.SlowConnections("203.0.113.40", "10.0.0.7", start=800, size=500, seconds=60),
        generator.SynFlood("100.64.0.0/10", "10.0.0.8", start=1300, size=10_000, answered=0.2),
    ),
)
_FLOOD = Traffic(
    rate=0,
    attacks=(generator.SynFlood("100.64.0.0/10", "10.0.0.8", size=10 * MILLION, seconds=100),),
)


@dataclass(frozen=True)
class Workload:
    packets: int
    traffic: Traffic | None = _OFFICE  # None: stitched from real captures
    framing: Framing = Framing()  # noqa: RUF009 (it is frozen)


WORKLOADS = {
    "standard": Workload(20 * MILLION),
    "standard-2m": Workload(2 * MILLION),
    "full-size": Workload(3 * MILLION, framing=Framing(snap_length=None)),
    "pcapng": Workload(20 * MILLION, framing=Framing(pcapng=True)),
    "ipv6": Workload(20 * MILLION, framing=Framing(ipv6=True)),
    "stitched": Workload(10 * MILLION, traffic=None),
    "flood": Workload(10 * MILLION, traffic=_FLOOD),
    "small": Workload(10_000, traffic=Traffic()),
}


@dataclass(frozen=True)
class Capture:
    path: Path
    written: Written


def prepare(name: str, real_captures: Path = REAL_CAPTURES, packets: int | None = None) -> Capture:
    """A workload's capture, or just its first `packets`. InputError says why there is none."""
    workload = WORKLOADS[name]
    if workload.traffic is None and not real_captures.is_dir():
        raise InputError(f"{real_captures}: no such folder of real captures")
    packets = min(packets or workload.packets, workload.packets)
    stem = name if packets == workload.packets else f"{name}-first-{packets}"
    path = CACHE / f"{stem}.{'pcapng' if workload.framing.pcapng else 'pcap'}"
    note, recipe = path.with_suffix(".json"), _recipe(workload, real_captures)
    if (
        path.exists()
        and note.exists()
        and (kept := json.loads(note.read_text()))["recipe"] == recipe
    ):
        return Capture(path, Written(**kept["written"]))

    print(f"generating {path.name}", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    if workload.traffic is None:
        from .stitching import stitch

        written = stitch(path, real_captures, packets)
    else:
        written = generator.write_capture(path, workload.traffic, workload.framing, packets)
        generator.write_rules(CACHE / f"{name}.rules.csv", workload.traffic, workload.framing)
    note.write_text(json.dumps({"recipe": recipe, "written": asdict(written)}))
    return Capture(path, written)


def _recipe(workload: Workload, real_captures: Path) -> str:
    """Changes whenever the capture might."""
    sources = sorted(Path(generator.__file__).parent.glob("*.py"))
    digest = hashlib.sha256(repr(workload).encode())
    if workload.traffic is None:
        sources.append(Path(__file__).with_name("stitching.py"))
        digest.update(repr(sorted(real_captures.resolve().rglob("*"))).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()


real_captures_option = click.option(
    "--real-captures",
    type=click.Path(path_type=Path),
    default=REAL_CAPTURES,
    metavar="FOLDER",
    help="The captures that `stitched` is made of.  [default: ../shared/data]",
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@real_captures_option
def main(names: tuple[str, ...], real_captures: Path) -> None:
    """Generate the named workloads, or all of them (about 14 GB).

    \b
    Example:
      python -m benchmarks.workloads standard flood
    """
    for name in names or WORKLOADS:
        try:
            capture = prepare(name, real_captures)
        except InputError as error:
            print(f"{name}: skipped: {error}")
            continue
        written, megabytes = capture.written, capture.path.stat().st_size / MILLION
        print(
            f"{capture.path}: {written.packets:,} packets over {written.seconds:,.0f} s, "
            f"{megabytes:,.0f} MB"
        )


if __name__ == "__main__":
    main()
