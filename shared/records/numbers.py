"""Numbers as meters, spreadsheets and people write them."""

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrays import is_text, matches, pc, to_numpy, to_strings

# Cells that stand for no value.
BLANKS = ("", "?", "-", "NA", "N/A", "n/a", "null", "NULL", "None", "#N/A", "#DIV/0!", "#NUM!")
PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17, "icmpv6": 58}

_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)"
_BLANK = "|".join(rf"\Q{blank}\E" for blank in BLANKS)
_MARKS = {".": r"\.", ",": ","}
_OTHER = {".": ",", ",": "."}
_SPACES = r"[ '’\x{a0}\x{202f}\x{2009}]"
_RESPELLINGS = (
    (r"^['=\x22 ]+|\x22$", ""),
    ("−", "-"),
    ("∞", "inf"),
    (rf"(\d){_SPACES}(\d\d\d)", r"\1\2"),
    (rf"(\d){_SPACES}(\d\d\d)", r"\1\2"),  # again, since neighbouring groups overlap
    ("(?i)^true$", "1"),
    ("(?i)^false$", "0"),
)


def _grouped(separator: str) -> str:
    """A number with `separator` between its thousands."""
    mark = _MARKS[_OTHER[separator]]
    return rf"[+-]?[1-9]\d{{0,2}}({_MARKS[separator]}\d{{3}})+({mark}\d*)?"


def decimal_mark(strings: pa.Array) -> str | None:
    """The mark that these cells show, if any does: 1,5 and 1.234.567 do, and 1,234 does not."""
    votes = {}
    for mark, other in _OTHER.items():
        fraction = matches(strings, rf"[+-]?\d*{_MARKS[mark]}\d+(e[+-]?\d+)?")
        shown = fraction | matches(strings, _grouped(other))
        votes[mark] = np.count_nonzero(shown & ~is_ambiguous(strings, ".,"))
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def is_ambiguous(strings: pa.Array, marks: str) -> np.ndarray:
    return matches(strings, rf"[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}")


def refuse_ambiguous(strings: pa.Array, marks: str, where: str) -> None:
    for row in np.flatnonzero(is_ambiguous(strings, marks))[:1]:
        raise InputError(
            f"{where}: {strings[row].as_py()!r} could be a fraction or a number of thousands; "
            "save the table with decimal points, commas between cells and no digit grouping"
        )


def to_numbers(
    array: pa.Array, usual_mark: str | None = None, where: str = ""
) -> tuple[np.ndarray, np.ndarray]:
    """A column as float64, and which of its cells are not numbers. Those and blanks are NaN."""
    if not is_text(array) or usual_mark != ",":
        try:
            numbers = to_numpy(array.cast(pa.float64(), safe=False), np.float64, np.nan)
            return numbers, np.zeros(len(array), bool)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    encoded = to_strings(array).dictionary_encode()
    numbers, is_text_cell = _parse(encoded.dictionary, usual_mark, where)
    rows = to_numpy(encoded.indices, np.int32, -1)
    return np.append(numbers, np.nan)[rows], np.append(is_text_cell, False)[rows]


def _parse(strings: pa.Array, usual_mark: str | None, where: str) -> tuple[np.ndarray, np.ndarray]:
    if not matches(strings, r"[\d.,e+-]*|nan|inf|infinity").all():
        for pattern, replacement in _RESPELLINGS:
            strings = pc.replace_substring_regex(strings, pattern, replacement)
    mark = decimal_mark(strings) or usual_mark
    if mark is None:
        refuse_ambiguous(strings, ",", where)
    separator = _OTHER[mark or "."]
    grouped = pc.match_substring_regex(strings, f"^{_grouped(separator)}$")
    strings = pc.if_else(grouped, pc.replace_substring(strings, separator, ""), strings)
    strings = pc.replace_substring(strings, ",", ".")
    plain = pc.match_substring_regex(strings, f"(?i)^{_PLAIN}$")
    is_number = to_numpy(plain, bool)
    numbers = np.full(len(strings), np.nan)
    numbers[is_number] = to_numpy(strings.filter(plain).cast(pa.float64()), np.float64)
    return numbers, ~is_number & ~matches(strings, _BLANK)


def holds_numbers(sample: pa.Array) -> bool:
    """Whether a column is one of numbers, allowing for a few stray cells."""
    numbers, is_text_cell = to_numbers(sample, ".")
    return bool(is_text_cell.sum() <= 0.25 * np.count_nonzero(~np.isnan(numbers)))
