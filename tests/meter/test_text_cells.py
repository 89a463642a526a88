import struct
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowsieve.shared.addresses import from_words
from flowsieve.shared.writing.cells import Addresses, Times, template_of
from flowsieve.shared.writing.lines import render


def written(cells, size, clock="iso"):
    text = render([*template_of(cells, clock, str), "\n"], size).text
    return text.tobytes().decode().splitlines()


def test_numbers_are_spelled_as_java_spells_them():
    spellings = ["537.0", "1.7914407166666668E7", "NaN", "Infinity", "-Infinity", "-0.0", "0.001"]
    spellings += ["9.99E-4", "9999999.5", "1.0E7", "0.30000000000000004", "1.0E23", "-2.5", "0.05"]
    assert written(np.array([float(text) for text in spellings]), len(spellings)) == spellings


def test_every_double_gets_its_shortest_digits():
    rng = np.random.default_rng(0)
    anywhere = rng.integers(0, 0x7FF0 << 48, 50_000).view(np.float64)
    usual = rng.integers(0, 10**9, 50_000) / rng.integers(1, 10**4, 50_000)
    edges = [2.0**power for power in range(-1074, 1024)] + [
        10.0**power for power in range(-300, 300)
    ]
    values = np.concatenate([anywhere, usual, edges])
    texts = written(values, len(values))
    assert [Decimal(text) for text in texts] == [Decimal(repr(value)) for value in values.tolist()]


@given(st.lists(st.integers(-(2**63) + 1, 2**63 - 1), min_size=1))
def test_integers(values):
    assert written(np.array(values), len(values)) == [str(value) for value in values]


@given(st.lists(st.sampled_from([0, 0, 0, 1, 0xAB, 0xFFFF, 0x1000]), min_size=8, max_size=8))
def test_addresses_are_written_as_python_writes_them(groups):
    words = struct.unpack(">QQ", struct.pack(">8H", *groups))
    assert written(Addresses(np.array([words], np.uint64)), 1) == [str(from_words(*words))]


@given(st.integers(0, 4 * 10**9), st.sampled_from([0, 1, 5000, 123_456]))
def test_times(seconds, micros):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds, microseconds=micros)
    cells = Times(np.array([seconds * 10**6 + micros]))
    fraction = {0: "", 5000: ".005"}.get(micros, f".{micros:06}")
    assert written(cells, 1) == [f"{moment:%Y-%m-%d %H:%M:%S}{fraction}"]
    assert written(cells, 1, "am-pm") == [f"{moment:%d/%m/%Y %I:%M:%S %p}"]
    assert written(cells, 1, "eve") == [f"{moment:%Y-%m-%dT%H:%M:%S.%f%z}"]
