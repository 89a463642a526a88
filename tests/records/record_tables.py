"""Small synthetic tables, and a way to read them back whole."""

import random
from collections import defaultdict

from flowsieve.shared.batch import Categories
from flowsieve.shared.features import features_of
from flowsieve.shared.records import RecordOptions, open_records

IDENTITY = ("src_ip", "dst_ip", "timestamp")


def flow_table(labels=("BENIGN", "DoS Hulk", "PortScan") * 4, dialect="fixed2022", **given):
    """A header and a row for each label. `given` replaces columns, by canonical name."""
    draw = random.Random(0)
    features = features_of(dialect)
    rows = [[feature.headings[dialect] for feature in features] + ["Label"]]
    for row, label in enumerate(labels):
        cells = {
            feature.name: str(draw.randrange(70_000))
            if feature.kind.value == "count"
            else repr(draw.random() * 10 ** draw.randrange(8))
            for feature in features
        }
        cells |= {"flow_id": f"flow-{row}", "src_ip": f"10.0.0.{row % 250}", "protocol": "6"}
        cells |= {"dst_ip": "2001:db8::1", "timestamp": f"2017-07-16 13:40:{row % 60:02}"}
        cells |= {name: values[row] for name, values in given.items()}
        rows.append([*cells.values(), label])
    return rows


def as_text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def save(folder, content, name="flows.csv"):
    content = as_text(content) if isinstance(content, list) else content
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def texts(column):
    return [column.names[code] if code >= 0 else None for code in column.codes]


def read(*paths, columns=None, optional=IDENTITY, **options):
    """Every column as a list, with the labels under "label", and the records."""
    records = open_records(paths, RecordOptions(**options))
    if columns is None:
        columns = [name for name in records.columns if name not in IDENTITY]
    table = defaultdict(list)
    for batch in records.batches(columns, optional):
        for name, column in [*batch.columns.items(), ("label", batch.labels)]:
            if column is not None:
                table[name] += texts(column) if isinstance(column, Categories) else column.tolist()
    return dict(table), records
