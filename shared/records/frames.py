"""A pandas DataFrame as a batch, under the same rules as a file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from ..batch import FlowBatch
from ..errors import InputError
from .columns import Converter, is_text_column
from .headings import Header

if TYPE_CHECKING:
    import pandas as pd


def frame_to_batch(frame: "pd.DataFrame", columns: Sequence[str]) -> tuple[FlowBatch, str | None]:
    """Every row of `columns`, and the dialect if the headings show just one."""
    header = Header("the DataFrame", [str(heading) for heading in frame.columns])
    positions = header.require(columns)
    arrays = {position: _to_arrow(frame.iloc[:, position]) for position in positions.values()}
    texts = {name for name in columns if is_text_column(name, header, arrays.__getitem__)}
    converted = Converter(header, positions, texts).convert(len(frame), arrays)
    # No row can be set aside here: results must line up with the frame.
    for reason, rows in (converted.set_aside + converted.unreadable).items():
        raise InputError(f"{header.source} has rows that cannot be read ({reason}: {rows:,})")
    dialect = header.dialects[0] if len(header.dialects) == 1 else None
    return FlowBatch(len(frame), converted.columns), dialect


def _to_arrow(series: "pd.Series") -> pa.Array:
    array = pa.array(series.astype("string") if series.dtype.kind == "O" else series)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
