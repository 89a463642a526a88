"""Time `flowsieve watch` and `flowsieve flows` beside other flow meters."""

import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import click

from flowsieve.shared.errors import InputError

from .measure import GIB, CommandError, Measurement, markdown_table, measure, median_run, warm
from .meters import FLOWSIEVE, METERS, Found, Meter
from .workloads import CACHE, MILLION, WORKLOADS, Capture, prepare, real_captures_option

# NFStream's time goes by flows more than by packets, so where flows are short it gets fewer.
_SAMPLE_PACKETS = {"flood": 50_000, "stitched": 500_000}
_USUAL_SAMPLE_PACKETS = MILLION
_LEAST_SHARE_METERED = 0.98  # meters differ over a few odd packets of real traffic
_MEMORY_LIMIT = 4 * GIB  # argus would otherwise fill the machine on the flood
_SHORT_SECONDS, _SHORT_RUNS = 1.5, 5
_HEADINGS = (
    *("Workload", "Tool", "CPU s", "Wall s", "Peak MiB", "M packets / CPU s", "Flows"),
    *("CPU ÷ watch", "CPU ÷ flows", "Note"),
)


@dataclass(frozen=True)
class Result:
    used: Measurement | None = None  # None: the note says why
    found: Found | None = None
    note: str = ""


@dataclass(frozen=True)
class Bench:
    real_captures: Path
    runs: int
    time_limit: float
    whole: bool

    def time(self, meter: Meter, workload: str, capture: Capture) -> Result:
        if not all(map(shutil.which, meter.programs)):
            return Result(note=f"skipped: not installed (`{meter.install}`)")
        try:
            warm_up = self._run(meter, prepare("small"))  # fills the compile cache too
            sample = _SAMPLE_PACKETS.get(workload, _USUAL_SAMPLE_PACKETS)
            if meter.slow and not self.whole and capture.written.packets > 2 * sample:
                start = prepare(workload, self.real_captures, sample)
                return self._estimate(meter, start, capture, warm_up[0])
            return Result(*self._median(meter, capture))
        except CommandError as error:
            return Result(note=f"failed: {error}")

    def _median(self, meter: Meter, capture: Capture) -> tuple[Measurement, Found | None]:
        warm(capture.path)
        first, found = self._run(meter, capture)
        runs = max(self.runs, _SHORT_RUNS) if first.wall_seconds < _SHORT_SECONDS else self.runs
        return median_run([first, *(self._run(meter, capture)[0] for _ in range(runs - 1))]), found

    def _run(self, meter: Meter, capture: Capture) -> tuple[Measurement, Found | None]:
        """A run counts only if the tool's own output accounts for the capture's packets."""
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            command = meter.command(capture.path, Path(folder))
            used = measure(command, self.time_limit, _MEMORY_LIMIT)
            found = meter.count(Path(folder)) if meter.count else None
        if found and found.packets < _LEAST_SHARE_METERED * capture.written.packets:
            raise CommandError(
                f"its {found.flows:,} flows hold {found.packets:,} of the "
                f"{capture.written.packets:,} packets, after {used.cpu_seconds:.2f} s of CPU time"
            )
        return used, found

    def _estimate(self, meter: Meter, start: Capture, whole: Capture, idle: Measurement) -> Result:
        """Scale up the time for the start of a capture, counting the tool's start-up only once."""
        used, _ = self._median(meter, start)
        scale = whole.written.packets / start.written.packets
        cpu = idle.cpu_seconds + scale * (used.cpu_seconds - idle.cpu_seconds)
        wall = idle.wall_seconds + scale * (used.wall_seconds - idle.wall_seconds)
        note = f"estimated from the first {start.written.packets:,} packets"
        return Result(replace(used, cpu_seconds=cpu, wall_seconds=wall, peak_bytes=0), note=note)


def _time_help() -> Result:
    try:
        return Result(median_run(measure([FLOWSIEVE, "--help"]) for _ in range(_SHORT_RUNS)))
    except CommandError as error:
        return Result(note=f"failed: {error}")


def table_rows(workload: str, packets: int, results: dict[str, Result]) -> list[list[str]]:
    ours = [results.get(tool, Result()).used for tool in ("watch", "flows")]
    rows = []
    for tool, result in results.items():
        cells = [""] * (len(_HEADINGS) - 3)
        if used := result.used:
            cells = [
                f"{used.cpu_seconds:.2f}",
                f"{used.wall_seconds:.2f}",
                f"{used.peak_bytes / 2**20:,.0f}" if used.peak_bytes else "",
                f"{packets / MILLION / used.cpu_seconds:.2f}" if packets else "",
                f"{result.found.flows:,}" if result.found else "",
                *(f"{used.cpu_seconds / own.cpu_seconds:.2f}" if own else "" for own in ours),
            ]
        rows.append([workload, tool, *cells, result.note])
    return rows


@click.command()
@click.option("-w", "--workload", "workloads", multiple=True, type=click.Choice(list(WORKLOADS)))
@click.option("-t", "--tool", "tools", multiple=True, type=click.Choice(list(METERS)))
@click.option("--runs", default=1, type=click.IntRange(1), help="Report the median of so many.")
@click.option("--time-limit", default=300.0, show_default=True, help="Seconds for any one run.")
@click.option("--whole", is_flag=True, help="Run NFStream on whole captures, for minutes each.")
@real_captures_option
def main(
    workloads: tuple[str, ...],
    tools: tuple[str, ...],
    runs: int,
    time_limit: float,
    whole: bool,
    real_captures: Path,
) -> None:
    """Time the chosen tools on the chosen workloads (by default all) and print a Markdown table.

    Caches are warm, and times include start-up and every process of a tool. Short runs are
    repeated. Flow counts differ by design: nfpcapd's flows are one-way, and each tool has its own
    time-outs. The exit code is 1 if flowsieve itself failed.

    \b
    Example:
      python -m benchmarks.metering -w standard -t watch -t nfpcapd
    """
    bench, rows, failed = Bench(real_captures, runs, time_limit, whole), [], False
    for workload in workloads or WORKLOADS:
        try:
            capture = prepare(workload, real_captures)
        except InputError as error:
            rows += table_rows(workload, 0, {"": Result(note=f"skipped: {error}")})
            continue
        results = {}
        for tool in tools or METERS:
            result = results[tool] = bench.time(METERS[tool], workload, capture)
            failed |= tool in ("watch", "flows") and not result.used
            outcome = f"{result.used.cpu_seconds:.2f} s" if result.used else result.note
            print(f"{workload}, {tool}: {outcome}", file=sys.stderr)
        rows += table_rows(workload, capture.written.packets, results)
    helping = _time_help()
    rows += table_rows("", 0, {"`flowsieve --help`": helping})
    print(markdown_table(_HEADINGS, rows))
    sys.exit(failed or not helping.used)


if __name__ == "__main__":
    main()
