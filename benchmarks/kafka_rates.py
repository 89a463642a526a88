"""Rates through a real broker: packet batches, record batches and JSON records."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import click

from flowsieve.online.kafka.cluster import Cluster
from flowsieve.online.kafka.sender import Sender
from flowsieve.online.kafka.settings import KafkaSettings, Topic
from flowsieve.shared.features import FEATURES
from flowsieve.shared.model import load_bundle

from .measure import markdown_table
from .workloads import CACHE, MILLION, prepare

FLOWSIEVE = (sys.executable, "-m", "flowsieve")
PARTS = ("packets", "records", "json")
_RECORD_COPIES = 4

Row = list[str]


def timed(what: str, count: int, command: Sequence[object]) -> Row:
    """A consumer's rates count from its joining the group to its exit. Linux only."""
    began = joined = time.monotonic()
    process = subprocess.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    lines, starting_cpu = [], 0.0
    for line in process.stderr or ():
        lines.append(line)
        if "reading partitions" in line:
            joined, starting_cpu = time.monotonic(), cpu_seconds(process.pid)
    _, status, used = os.wait4(process.pid, 0)
    ended = time.monotonic()
    if status:
        raise click.ClickException("".join(lines))
    cpu = used.ru_utime + used.ru_stime - starting_cpu
    figures = [f"{each:,.0f}" for each in (count, count / (ended - joined), count / cpu)]
    print(what, *figures, sep="; ", file=sys.stderr)
    return [what, *figures, f"{ended - began:.1f}"]


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Bench:
    def __init__(self, servers: str, folder: Path, packets: int) -> None:
        self.brokers, self.folder = tuple(servers.split(",")), folder
        version = os.environ.get("FLOWSIEVE_KAFKA_API_VERSION")
        self.cluster = Cluster(self.brokers, KafkaSettings(kafka_api_version=version))
        self.capture = prepare("standard", packets=packets)
        self.flows = folder / "flows.parquet"
        rules = CACHE / "standard.rules.csv"
        command = [*FLOWSIEVE, "flows", self.capture.path, "--labels", rules, "-o", self.flows]
        subprocess.run(command, check=True, capture_output=True)

    def new_topic(self) -> Topic:
        return Topic(self.brokers, f"flowsieve-benchmark-{secrets.token_hex(4)}")

    def watch(self, what: str, topic: Topic, count: int, unit: str) -> Row:
        summary = self.folder / "summary.json"
        options = "--kafka-until-end", "--kafka-group", topic.name, "--summary", summary
        row = timed(what, count, [*FLOWSIEVE, "watch", topic, *options])
        if (read := json.loads(summary.read_text())[unit]) != count:
            raise click.ClickException(f"{what}: {read:,} {unit} were read, not {count:,}")
        return row

    def packets(self, _: int) -> Iterator[Row]:
        topic, count = self.new_topic(), self.capture.written.packets
        yield timed(
            "publish, packets", count, [*FLOWSIEVE, "publish", self.capture.path, "--to", topic]
        )
        yield self.watch("watch, packet batches", topic, count, "packets")

    def records(self, _: int) -> Iterator[Row]:
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        topic, copies = self.new_topic(), self.folder / "copies.parquet"
        table = pq.read_table(self.flows)
        with pq.ParquetWriter(copies, table.schema) as writer:
            for copy in range(_RECORD_COPIES):  # each on a day of its own
                times = pc.add(table["Timestamp"], timedelta(days=copy))
                place = table.column_names.index("Timestamp")
                writer.write_table(table.set_column(place, "Timestamp", times), 65_536)
        count = len(table) * _RECORD_COPIES
        yield timed("publish, records", count, [*FLOWSIEVE, "publish", copies, "--to", topic])
        yield self.watch("watch, record batches", topic, count, "flows")

    def json(self, most: int) -> Iterator[Row]:
        import joblib
        import numpy as np
        import pandas as pd
        from sklearn.ensemble import HistGradientBoostingClassifier

        flows, topic = pd.read_parquet(self.flows).head(most), self.new_topic()
        flows["Timestamp"] = flows["Timestamp"].dt.strftime("%Y-%m-%d %H:%M:%S.%f")
        with closing(Sender(self.cluster, threading.Event())) as sender:
            partitions = sender.partitions(topic)
            headings, columns = list(flows.columns), [flows[name].tolist() for name in flows]
            for number, row in enumerate(zip(*columns, strict=True)):
                record = json.dumps(dict(zip(headings, row, strict=True)))
                sender.send(topic, number % partitions, record.encode())
            warm_up = self.new_topic()  # so that nothing is compiled while it is timed
            sender.send(warm_up, sender.partitions(warm_up) - 1, record.encode())
            sender.flush()
        self.watch("warming up", warm_up, 1, "flows")
        yield self.watch("watch, JSON records", topic, len(flows), "flows")

        bundle, model_file = load_bundle(), self.folder / "plain.joblib"
        headings = [FEATURES[name].headings[str(bundle.dialect)] for name in bundle.features]
        sample = flows.sample(min(len(flows), 20_000), random_state=0)
        inputs = np.nan_to_num(sample[headings].to_numpy(float), posinf=0)
        model = HistGradientBoostingClassifier(random_state=0)
        joblib.dump((headings, model.fit(inputs, sample["Label"] != "BENIGN")), model_file)
        plain = [sys.executable, Path(__file__).with_name("kafka_plain_loop.py")]
        plain += [",".join(self.brokers), ".".join(map(str, self.cluster.version)), topic.name]
        yield timed("plain loop, JSON records", len(flows), [*plain, len(flows), model_file])


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--broker", envvar="FLOWSIEVE_TEST_KAFKA", required=True, metavar="HOST:PORT")
@click.option("--packets", default=20 * MILLION, show_default=True, help="Of the workload.")
@click.option("--json-records", default=300_000, show_default=True)
def main(parts: tuple[str, ...], broker: str, packets: int, json_records: int) -> None:
    """Time `publish` and `watch` on synthetic traffic. It leaves its topics on the broker.

    \b
    Example:
      .ci/kafka-broker .venv/bin/python -m benchmarks.kafka_rates
    """
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(broker, Path(folder), packets)
        rows = [row for part in parts or PARTS for row in getattr(bench, part)(json_records)]
    print(markdown_table(["Job", "Items", "A second", "A CPU second", "Whole run, s"], rows))


if __name__ == "__main__":
    main()
