"""Columns as Arrow arrays, for Parquet files and DataFrames."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..batch import Categories
from .cells import Cells, Times, is_number, template_of
from .lines import render


def to_arrow(names: Sequence[str], columns: Sequence[Cells], size: int) -> pa.Table:
    return pa.Table.from_arrays([_array(cells, size) for cells in columns], names=list(names))


def _array(cells: Cells, size: int) -> pa.Array:
    # Built from buffers, because `pa.array` imports pandas.
    if isinstance(cells, Times):
        return _array(cells.micros, size).view(pa.timestamp("us", "UTC"))
    if is_number(cells):
        values = pa.py_buffer(np.ascontiguousarray(cells))
        return pa.Array.from_buffers(pa.from_numpy_dtype(cells.dtype), size, [None, values])
    text, offsets = render(template_of(cells, "iso", lambda name: name or ""), size)
    known = None
    if isinstance(cells, Categories):
        known = pa.py_buffer(np.packbits(cells.known, bitorder="little"))
    buffers = [known, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(text.copy())]
    return pa.Array.from_buffers(pa.string(), size, buffers)
