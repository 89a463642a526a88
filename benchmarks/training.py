"""Time `train` on full-size records, and `evaluate` and `watch` beside pandas and scikit-learn."""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv

from flowsieve.offline.learners import Boost
from flowsieve.shared.features import FEATURES
from flowsieve.shared.model import load_bundle

from .measure import Measurement, markdown_table, measure, warm
from .meters import FLOWSIEVE
from .workloads import CACHE, MILLION, prepare

_BLOCKS = 16  # different ones; larger sets repeat them
_BLOCK_ROWS = 175_000
_ROWS_A_FILE = 2 * MILLION
_RELABELLED = 0.001  # so that no few features are perfect, and the search has work to do
_DIALECT = "fixed2022"
_WORKLOAD = "standard-2m"

# What a user would write. With "all", it reads every column; otherwise only those that it needs.
_PEER = """
import pickle, sys
import numpy as np, pandas as pd
model, columns = pickle.load(open(sys.argv[1], "rb"))
wrong = 0
for path in sys.argv[3:]:
    frame = pd.read_csv(path, usecols=None if sys.argv[2] == "all" else [*columns, "Label"])
    inputs = np.nan_to_num(frame[columns].to_numpy(), posinf=0)
    wrong += (model.predict(inputs) != (frame["Label"] != "BENIGN")).sum()
print(wrong)
"""


def metered_flows(folder: Path) -> pa.Table:
    """Synthetic traffic, metered and labelled."""
    capture, flows = prepare(_WORKLOAD), folder / "seed.csv"
    rules = CACHE / f"{_WORKLOAD}.rules.csv"
    measure([FLOWSIEVE, "flows", capture.path, "--labels", rules, "-o", flows])
    table = pyarrow.csv.read_csv(flows)
    flows.unlink()
    return table


def perturbed(flows: pa.Table, rng: np.random.Generator) -> pa.Table:
    """Random rows, each a little slower or faster, and a few with another row's label."""
    block = flows.take(rng.integers(len(flows), size=_BLOCK_ROWS))
    pace = rng.uniform(0.8, 1, _BLOCK_ROWS)
    columns = dict(zip(block.column_names, block.columns, strict=True))
    for feature in FEATURES.values():
        if (heading := feature.headings.get(_DIALECT)) and feature.unit == "µs":
            columns[heading] = pa.array((columns[heading].to_numpy() * pace).round())
    rows = np.arange(_BLOCK_ROWS)
    swapped = np.where(rng.random(_BLOCK_ROWS) < _RELABELLED, rng.permutation(rows), rows)
    return pa.table(columns | {"Label": columns["Label"].take(swapped)})


def write_records(flows: pa.Table, rows: int, folder: Path) -> list[Path]:
    rng, texts = np.random.default_rng(0), []
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    count = -(-rows // _BLOCK_ROWS)
    for _ in range(min(count, _BLOCKS)):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(perturbed(flows, rng), text, options)
        texts.append(text.getvalue())
    paths = []
    for day, blocks in enumerate(np.array_split(range(count), -(-rows // _ROWS_A_FILE))):
        paths.append(folder / f"day-{day}.csv")
        with paths[-1].open("wb") as stream:
            stream.write(",".join(flows.column_names).encode() + b"\n")
            stream.writelines(texts[block % _BLOCKS] for block in blocks)
    return paths


def write_peer_model(flows: pa.Table, features: tuple[str, ...], path: Path) -> None:
    """The same learner on the same columns."""
    columns = [FEATURES[name].headings[_DIALECT] for name in features]
    block = perturbed(flows, np.random.default_rng(1))
    matrix = np.nan_to_num([block[column].to_numpy() for column in columns], posinf=0)
    is_attack = block["Label"].to_numpy() != "BENIGN"
    path.write_bytes(pickle.dumps((Boost().estimator(matrix, is_attack), columns)))


def time_scoring(flows: pa.Table, model: Path, records: Path) -> list[list[str]]:
    peer = model.with_suffix(".pickle")
    write_peer_model(flows, load_bundle(model).features, peer)
    commands = {
        "evaluate": [FLOWSIEVE, "evaluate", "--json", model],
        "watch": [FLOWSIEVE, "watch", "--model", model],
        "pandas + scikit-learn": [sys.executable, "-c", _PEER, peer, "all"],
        "the same with `usecols`": [sys.executable, "-c", _PEER, peer, "some"],
    }
    start = records.with_name("start.csv")
    with records.open("rb") as stream:
        start.write_bytes(b"".join(stream.readlines(1 << 20)))
    for command in commands.values():
        measure([*command, start])  # fills the compile cache
    warm(records)
    runs = {job: measure([*command, records]) for job, command in commands.items()}
    rows, ours = json.loads(runs["evaluate"].stdout)["rows"], (runs["evaluate"], runs["watch"])
    return [
        [
            *_cells(job, rows, run),
            *(f"{run.cpu_seconds / own.cpu_seconds:.2f}" for own in ours),
            *(f"{run.wall_seconds / own.wall_seconds:.2f}" for own in ours),
        ]
        for job, run in runs.items()
    ]


def _cells(job: str, rows: int, run: Measurement) -> list[str]:
    figures = (f"{run.cpu_seconds:.1f}", f"{run.wall_seconds:.1f}", f"{run.peak_bytes >> 20:,}")
    return [job, f"{rows:,}", *figures]


@click.command()
@click.option("--rows", "sizes", multiple=True, type=int, default=(2_800_000, 16 * MILLION))
@click.option("--folder", type=Path, default=CACHE, help="Needs about 450 bytes a row for a while.")
@click.option("--scoring/--no-scoring", default=True, help="Also time scoring, at the first size.")
def main(sizes: tuple[int, ...], folder: Path, scoring: bool) -> None:
    """Generate synthetic records of each size, time the commands, and print Markdown tables.

    \b
    Example:
      python -m benchmarks.training --rows 2800000
    """
    folder.mkdir(parents=True, exist_ok=True)
    headings = ["Job", "Rows", "CPU s", "Wall s", "Peak MiB"]
    for index, size in enumerate(sizes):
        with tempfile.TemporaryDirectory(dir=folder) as name:
            flows, model = metered_flows(Path(name)), Path(name, "model.fsm")
            paths = write_records(flows, size, Path(name))
            run = measure([FLOWSIEVE, "train", *paths, "-o", model, "--json"])
            trained = json.loads(run.stdout)
            job = f"train ({len(trained['features'])} features chosen)"
            row = _cells(job, trained["data"]["rows_read"], run)
            print(markdown_table(headings, [row]), end="\n\n", flush=True)
            if scoring and index == 0:
                ratios = [f"{t} ÷ {own}" for t in ("CPU", "Wall") for own in ("evaluate", "watch")]
                table = time_scoring(flows, model, paths[0])
                print(markdown_table(headings + ratios, table), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
