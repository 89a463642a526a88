"""The meter against the original Java meters' rows for the sample captures."""

import csv
import gzip
import math
from collections import defaultdict

import pytest

from flowsieve.shared.captures import Flows
from flowsieve.shared.features import DIALECTS

TEXT_COLUMNS = (0, 1, 3, 6)


def grouped(rows):
    groups = defaultdict(list)
    for row in rows:
        key = tuple(cell if at in TEXT_COLUMNS else float(cell) for at, cell in enumerate(row[:10]))
        groups[key].append([float(cell) for cell in row[10:-1]])
    return groups


def same(ours, theirs):
    return all(
        a == b or (math.isnan(a) and math.isnan(b)) or abs(a - b) <= 1e-6 + 1e-9 * abs(b) < math.inf
        for a, b in zip(ours, theirs, strict=True)
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_row_and_value_matches(samples, dialect, tmp_path):
    expected_files = sorted((samples / "expected" / dialect).glob("*.csv.gz"))
    assert expected_files
    for expected_file in expected_files:
        capture = samples / "captures" / expected_file.name.removesuffix(".csv.gz")
        Flows(capture, dialect).write(tmp_path / "rows.csv")
        header, *ours = csv.reader((tmp_path / "rows.csv").read_text().splitlines())
        with gzip.open(expected_file, "rt") as text:
            their_header, *theirs = csv.reader(text)
        assert header == their_header
        ours, theirs = grouped(row for row in ours if ":" not in row[1]), grouped(theirs)
        assert ours.keys() == theirs.keys(), capture.name
        for key, rows in theirs.items():
            assert len(ours[key]) == len(rows), (capture.name, key)
            for row in rows:
                match = next((each for each in ours[key] if same(each, row)), None)
                assert match is not None, (capture.name, key, ours[key], row)
                ours[key].remove(match)
