"""Integers from bytes. Callers check the length first."""

import numpy as np

from ..compiled import step


@step
def byte(data: np.ndarray, at: int) -> int:
    # An unsigned index spares the test for a negative one.
    return np.int64(data[np.uint64(at)])  # pyright: ignore[reportReturnType]


@step
def big16(data: np.ndarray, at: int) -> int:
    return byte(data, at) << 8 | byte(data, at + 1)


@step
def big32(data: np.ndarray, at: int) -> int:
    return big16(data, at) << 16 | big16(data, at + 2)


@step
def big64(data: np.ndarray, at: int) -> int:
    return big32(data, at) << 32 | big32(data, at + 4)


@step
def ordered16(data: np.ndarray, at: int, big_endian: bool) -> int:
    return big16(data, at) if big_endian else byte(data, at) | byte(data, at + 1) << 8


@step
def ordered32(data: np.ndarray, at: int, big_endian: bool) -> int:
    if big_endian:
        return big32(data, at)
    return ordered16(data, at, False) | ordered16(data, at + 2, False) << 16
