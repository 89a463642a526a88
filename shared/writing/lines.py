"""Renders columns as lines of text, following a template of pieces."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .digits import (
    LONGEST_ADDRESS,
    LONGEST_NUMBER,
    put,
    put_address,
    put_fraction,
    put_integer,
    put_padded,
    put_real,
)


class Form(IntEnum):
    INTEGER = 0
    REAL = 1
    TWO_DIGITS = 2
    FRACTION = 3
    ADDRESS = 4
    CHOICE = 5  # the values index `choices`; -1 is the last
    LETTERS = 6  # an array of ASCII strings


class Piece(NamedTuple):
    form: Form
    values: np.ndarray
    choices: Sequence[str] = ()


Template = Sequence[Piece | str]

# A piece and the fixed text before it. Texts are numbered; `cell` is the piece's first column.
_STEP = np.dtype([("form", "i4"), ("before", "i4"), ("cell", "i4"), ("choices", "i4")])


class Lines(NamedTuple):
    text: np.ndarray
    offsets: np.ndarray  # where each line starts, and where the last one ends


def render(template: Template, size: int) -> Lines:
    texts, steps, cells = [b""], [], []
    longest_line = 0
    for piece in template:
        if isinstance(piece, str):
            texts[-1] += piece.encode()
            longest_line += len(piece.encode())
            continue
        if piece.form == Form.LETTERS:
            words = -(-piece.values.itemsize // 8)
            for word in piece.values.astype(f"S{8 * words}").view("<i8").reshape(size, words).T:
                steps.append((piece.form, len(texts) - 1, len(cells), 0))
                texts.append(b"")
                cells.append(word)
            longest_line += 8 * words
            continue
        steps.append((piece.form, len(texts) - 1, len(cells), len(piece.choices)))
        choices = [choice.encode(errors="replace") for choice in piece.choices]
        texts += [*choices, b""]
        cells += list(piece.values.T) if piece.form == Form.ADDRESS else [piece.values]
        longest = LONGEST_ADDRESS if piece.form == Form.ADDRESS else LONGEST_NUMBER
        longest_line += max(map(len, choices), default=longest)

    # An odd stride keeps the columns from competing for one set of the cache.
    matrix = np.empty((len(cells), size + -size % 16 + 8), np.int64)
    for column, values in zip(matrix, cells, strict=True):
        column.view(np.float64 if values.dtype.kind == "f" else np.int64)[:size] = values
    lines = Lines(np.empty(size * longest_line, np.uint8), np.zeros(size + 1, np.int64))
    letters = np.frombuffer(b"".join(texts), np.uint8)
    bounds = np.cumsum([0, *map(len, texts)])
    _render(np.array(steps, _STEP), letters, bounds, matrix, matrix.view(np.float64), *lines)
    return Lines(lines.text[: lines.offsets[-1]], lines.offsets)


@kernel
def _render(
    steps: np.ndarray,
    letters: np.ndarray,
    bounds: np.ndarray,
    integers: np.ndarray,
    reals: np.ndarray,
    text: np.ndarray,
    offsets: np.ndarray,
) -> None:
    def put_text(at: int, number: int) -> int:
        for place in range(bounds[np.uint64(number)], bounds[np.uint64(number + 1)]):
            at = put(text, at, letters[np.uint64(place)])
        return at

    at = 0
    for row in range(len(offsets) - 1):
        for piece in steps:
            at = put_text(at, piece.before)
            cell = np.uint64(piece.cell)
            value = integers[cell, row]
            if piece.form == Form.REAL:
                at = put_real(text, at, reals[cell, row], value)
            elif piece.form == Form.INTEGER:
                at = put_integer(text, at, value)
            elif piece.form == Form.TWO_DIGITS:
                at = put_padded(text, at, value, 2)
            elif piece.form == Form.FRACTION:
                at = put_fraction(text, at, value)
            elif piece.form == Form.ADDRESS:
                at = put_address(text, at, value, integers[piece.cell + 1, row])
            elif piece.form == Form.LETTERS:
                while value > 0:
                    at, value = put(text, at, value & 0xFF), value >> 8
            else:
                at = put_text(at, piece.before + 1 + value % piece.choices)
        offsets[row + 1] = at = put_text(at, len(bounds) - 2)
