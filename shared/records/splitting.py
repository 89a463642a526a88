"""Cutting the wanted columns out of delimited text, as Arrow arrays of their bytes.

A model needs a tenth of a flow table's columns. Arrow's CSV reader copies every cell before it
drops the others, which costs several times as much as all the rest of the reading.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from ..compiled import Record, kernel, step
from ..intrinsics import prefetch, trailing_zeros
from .account import EMPTY, INSIDE_QUOTES, WRONG_WIDTH

_STRIDE = 64  # bytes compared at once
_LONGEST_QUOTED_ROW = 1 << 16
_ROWS_AHEAD = 16
_LF, _CR, _SPACE, _TAB = b"\n\r \t"
_FILLER = np.isin(np.arange(256), list(b',;|\t "-%\x1a'))  # all that an empty row holds
_SAME = np.arange(256, dtype=np.uint8)
_SWAPPED_MARKS = np.frombuffer(bytes.maketrans(b".,", b",."), np.uint8).copy()
_STATE = np.dtype(
    [
        *((name, np.uint8) for name in ("delimiter", "quote")),
        *((name, np.int64) for name in ("width", "rows", "empty", "wrong_width", "inside_quotes")),
    ],
    align=True,
)


def split_columns(
    parts: Sequence[Any],
    syntax: tuple[str, str, int],
    positions: Sequence[int],
    swapped: Collection[int] = (),
) -> tuple[int, dict[int, pa.Array], Counter[str]]:
    """The number of rows, the columns at `positions`, and the lines set aside.

    `parts` together are whole lines, and `syntax` is their delimiter, quote and number of cells.
    Blank cells are null. In the columns `swapped`, points and commas trade places.
    """
    delimiter, quote, width = syntax
    text = np.concatenate([np.frombuffer(part, np.uint8) for part in (*parts, bytes(_STRIDE))])
    states = np.array([(ord(delimiter), ord(quote), width, 0, 0, 0, 0)], _STATE)
    spans = np.empty((len(positions), len(text) // width + 1, 2), np.int32)
    _find_spans(text, states, np.array(positions, np.int64), np.empty(width + 2, np.int64), spans)
    state = states[0]
    rows = int(state["rows"])
    columns = {}
    for position, cells in zip(positions, spans[:, :rows], strict=True):
        data = np.empty((cells[:, 1] - cells[:, 0]).sum(), np.uint8)
        offsets, filled = np.zeros(rows + 1, np.int32), np.empty(rows, bool)
        spelling = _SWAPPED_MARKS if position in swapped else _SAME
        _copy_cells(text, cells, ord(quote), spelling, data, offsets, filled)
        buffers = (np.packbits(filled, bitorder="little"), offsets, data)
        columns[position] = pa.Array.from_buffers(pa.binary(), rows, [*map(pa.py_buffer, buffers)])
    reasons = {EMPTY: "empty", WRONG_WIDTH: "wrong_width", INSIDE_QUOTES: "inside_quotes"}
    return rows, columns, Counter({why: int(state[name]) for why, name in reasons.items()})


@intrinsic
def _bytes_equal(typing: Any, text: Any, start: Any, byte: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = (ir.VectorType(ir.IntType(bits), _STRIDE) for bits in (8, 32))
        data = context.make_array(text)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        first = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, lanes(None))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), repeated)
        return builder.bitcast(equal, ir.IntType(_STRIDE))

    return types.int64(text, types.int64, types.uint8), build


# bytes_equal(text, start, byte): one bit for each of the 64 bytes from `start` that equals `byte`.
bytes_equal: Any = _bytes_equal


@kernel
def _find_spans(
    text: np.ndarray, states: np.ndarray, wanted: np.ndarray, bounds: np.ndarray, spans: np.ndarray
) -> None:
    """Fill `spans[column, row]` with where each wanted cell starts and ends."""
    state = states[0]
    start, stop = 0, len(text) - _STRIDE
    while start < stop:
        cells, end, breaks = _scan_row(text, start, stop, state, bounds)
        if _is_empty(text, start, end):
            state.empty += 1
        elif cells == state.width:
            for column, position in enumerate(wanted):
                spans[column, state.rows, 0] = bounds[position] + 1
                spans[column, state.rows, 1] = bounds[position + 1]
            state.rows += 1
            state.inside_quotes += breaks
        else:
            state.wrong_width += 1
            end = _line_end(text, start, end)  # so that a stray quote costs only its own line
        start = end + (2 if text[end] == _CR and text[end + 1] == _LF else 1)


@step
def _scan_row(
    text: np.ndarray, start: int, stop: int, state: Record, bounds: np.ndarray
) -> tuple[int, int, int]:
    """Put the places around each cell in `bounds`.

    Returns the number of cells (0 if a quote stays open), the row's end, and its quoted lines.
    """
    delimiter, quote, spare = state.delimiter, state.quote, len(bounds) - 1
    cells, breaks, quoted, closed_at = 1, 0, False, -2
    bounds[0] = start - 1
    for base in range(start, stop, _STRIDE):
        marks = bytes_equal(text, base, delimiter) | bytes_equal(text, base, quote)
        marks |= bytes_equal(text, base, _LF) | bytes_equal(text, base, _CR)
        while marks:
            place = base + trailing_zeros(marks)
            marks &= marks - 1
            byte = text[np.uint64(place)]
            if byte == delimiter:
                bounds[np.uint64(min(cells, spare))] = place
                cells += not quoted
            elif byte == quote:
                if quoted:
                    quoted, closed_at = False, place
                else:
                    cell_start = bounds[min(cells - 1, spare)] + 1
                    quoted = closed_at == place - 1 or _only_spaces(text, cell_start, place)
            elif quoted:
                breaks += byte == _LF
                if cells > state.width or place - start > _LONGEST_QUOTED_ROW:
                    return 0, place, breaks  # or every stray quote could scan the whole block
            else:
                bounds[min(cells, spare)] = place
                return cells, place, breaks
    bounds[min(cells, spare)] = stop
    return 0 if quoted else cells, stop, breaks


@step
def _only_spaces(text: np.ndarray, start: int, end: int) -> bool:
    while end > start and text[end - 1] == _SPACE:
        end -= 1
    return end <= start


@step
def _is_empty(text: np.ndarray, start: int, end: int) -> bool:
    while start < end and _FILLER[text[start]]:
        start += 1
    return start == end


@step
def _line_end(text: np.ndarray, start: int, end: int) -> int:
    while start < end and text[start] != _LF and text[start] != _CR:
        start += 1
    return start


@kernel
def _copy_cells(
    text: np.ndarray,
    spans: np.ndarray,
    quote: int,
    spelling: np.ndarray,
    data: np.ndarray,
    offsets: np.ndarray,
    filled: np.ndarray,
) -> None:
    """Pack the cells of one column without their quotes and outer spaces."""
    size = 0
    for row in range(len(spans)):
        prefetch(text, spans[min(row + _ROWS_AHEAD, len(spans) - 1), 0], 0)
        start, end = _trim(text, spans[row, 0], spans[row, 1])
        if end - start > 1 and text[start] == quote and text[end - 1] == quote:
            start, end = _trim(text, start + 1, end - 1)
            escape = quote
        else:
            escape = -1
        filled[row] = start < end
        doubled = False  # a quote inside quotes is written twice
        for place in range(start, end):
            byte = text[np.uint64(place)]
            data[np.uint64(size)] = spelling[byte]
            doubled = byte == escape and not doubled
            size += not doubled
        offsets[row + 1] = size


@step
def _trim(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end and (text[start] == _SPACE or text[start] == _TAB):
        start += 1
    while start < end and (text[end - 1] == _SPACE or text[end - 1] == _TAB):
        end -= 1
    return start, end
