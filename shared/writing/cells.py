"""The kinds of column that can be written, and how each reads as text."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeGuard

import numpy as np

from ..batch import Categories, FlowBatch
from ..features import MICROS
from .lines import Form, Piece, Template

Clock = Literal["12-hour", "am-pm", "iso", "eve"]


class Times(NamedTuple):
    micros: np.ndarray


class Addresses(NamedTuple):
    words: np.ndarray


class FlowIds(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    first_port: np.ndarray
    second_port: np.ndarray
    protocol: np.ndarray


Cells = np.ndarray | Categories | Times | Addresses | FlowIds


def is_number(cells: Cells) -> TypeGuard[np.ndarray]:
    return isinstance(cells, np.ndarray) and cells.dtype.kind != "S"


def cells_of(batch: FlowBatch, name: str) -> Cells:
    column = batch.columns[name]
    if isinstance(column, Categories):
        return column
    if name == "flow_id":
        return _flow_ids(batch, column)
    if name == "timestamp":
        return Times(column)
    return Addresses(column) if name in ("src_ip", "dst_ip") else column


def _flow_ids(batch: FlowBatch, swap: np.ndarray) -> FlowIds:
    src, dst, src_port, dst_port = (batch[n] for n in ("src_ip", "dst_ip", "src_port", "dst_port"))
    return FlowIds(
        np.where(swap[:, None], dst, src),
        np.where(swap[:, None], src, dst),
        np.where(swap, dst_port, src_port),
        np.where(swap, src_port, dst_port),
        batch["protocol"],
    )


def template_of(cells: Cells, clock: Clock, escape: Callable[[str | None], str]) -> Template:
    match cells:
        case Categories(codes, names):
            return [Piece(Form.CHOICE, codes, [*map(escape, names), escape(None)])]
        case Times(micros):
            return _time(micros, clock)
        case Addresses(words):
            return [Piece(Form.ADDRESS, words)]
        case FlowIds():
            parts = [
                Piece(Form.ADDRESS if part.ndim == 2 else Form.INTEGER, part) for part in cells
            ]
            return [each for part in parts for each in ("-", part)][1:]
        case _ if cells.dtype.kind == "S":
            return [Piece(Form.LETTERS, cells)]
        case _:
            return [Piece(Form.REAL if cells.dtype.kind == "f" else Form.INTEGER, cells)]


def _time(micros: np.ndarray, clock: Clock) -> Template:
    seconds, fraction = np.divmod(micros, MICROS)
    minutes, second = np.divmod(seconds, 60)
    hours, minute = np.divmod(minutes, 60)
    days, hour = np.divmod(hours, 24)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    day_in_month = days - months.astype("datetime64[D]").astype(np.int64)
    years, month_in_year = np.divmod(months.astype(np.int64), 12)

    def two(values: np.ndarray) -> Piece:
        return Piece(Form.TWO_DIGITS, values)

    year, month, day = (
        Piece(Form.INTEGER, years + 1970),
        two(month_in_year + 1),
        two(day_in_month + 1),
    )
    rest = [":", two(minute), ":", two(second)]
    if clock == "eve":
        decimals = [two(fraction // scale % 100) for scale in (10_000, 100, 1)]
        return [year, "-", month, "-", day, "T", two(hour), *rest, ".", *decimals, "+0000"]
    if clock == "iso":
        return [year, "-", month, "-", day, " ", two(hour), *rest, Piece(Form.FRACTION, fraction)]
    half = [Piece(Form.CHOICE, hour // 12, (" AM", " PM"))] if clock == "am-pm" else []
    return [day, "/", month, "/", year, " ", two((hour + 11) % 12 + 1), *rest, *half]
