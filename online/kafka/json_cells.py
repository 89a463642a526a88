"""Cuts the wanted values out of flat JSON objects whose keys are known, without parsing the rest.

An object that differs in any way is only marked, and left to a real parser.
"""

import json
import string
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...shared.compiled import Record, kernel, step

_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _SPACE, _LAST_ASCII = b'"\\:,{} \x7f'
_IS_BARE = np.isin(np.arange(256), list(f"+-.{string.digits}{string.ascii_letters}".encode()))
_NULL = int.from_bytes(b"null", "little")
_WORD = 8
_NO_MATCH = -1
_KEY = np.dtype([("size", "i8"), ("first_word", "i8"), ("column", "i8")])


class Texts:
    """Messages in one buffer. A zero byte, which JSON cannot hold, ends each."""

    def __init__(self, values: Sequence[bytes]) -> None:
        joined = b"\0".join([*values, bytes(_WORD)])
        self.data = np.frombuffer(joined, np.uint8)
        self.words = np.ndarray(len(joined) - _WORD + 1, "<u8", joined, strides=(1,))
        self.starts = np.append(
            0, np.fromiter(map(len, values), np.int64, len(values)) + 1
        ).cumsum()


class Cutter:
    def __init__(self, keys: Sequence[str], wanted: Sequence[int]) -> None:
        self._wanted = wanted
        self._keys, words = np.zeros(len(keys), _KEY), b""
        for at, key in enumerate(keys):
            quoted = json.dumps(key).encode()
            column = wanted.index(at) if at in wanted else _NO_MATCH
            self._keys[at] = len(quoted), len(words) // _WORD, column
            words += quoted + bytes(-len(quoted) % _WORD)
        self._words = np.frombuffer(words, "<u8")
        self._masks = np.where(np.frombuffer(words, np.uint8), 0xFF, 0).astype(np.uint8).view("<u8")

    def cut(self, texts: Texts, rows: np.ndarray) -> tuple[np.ndarray, dict[int, pa.Array]]:
        """Which of `rows` have these keys, and their wanted values as text, by the key's place."""
        spans = np.zeros((len(rows), len(self._wanted), 2), np.int64)
        fits = np.empty(len(rows), bool)
        keys = self._keys, self._words, self._masks
        _find_values(texts.data, texts.words, texts.starts, rows, *keys, spans, fits)
        spans = spans[fits]
        return fits, {at: _strings(texts, spans[:, n].copy()) for n, at in enumerate(self._wanted)}


def _strings(texts: Texts, spans: np.ndarray) -> pa.Array:
    offsets = np.append(0, spans[:, 1] - spans[:, 0]).cumsum().astype(np.int32)
    letters = np.empty(offsets[-1], np.uint8)
    _gather(texts.data, spans, letters)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    return pa.Array.from_buffers(pa.string(), len(spans), buffers)


@kernel
def _gather(data: np.ndarray, spans: np.ndarray, letters: np.ndarray) -> None:
    to = 0
    for row in range(len(spans)):
        for at in range(spans[row, 0], spans[row, 1]):
            letters[np.uint64(to)] = data[np.uint64(at)]
            to += 1


@kernel
def _find_values(
    data: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    keys: np.ndarray,
    key_words: np.ndarray,
    masks: np.ndarray,
    spans: np.ndarray,
    fits: np.ndarray,
) -> None:
    for place in range(len(rows)):
        at, mark = starts[rows[place]], _OPEN
        for key in keys:
            at = _after_key(words, _after(data, at, mark), key, key_words, masks)
            start, mark = _after(data, at, _COLON), _COMMA
            at = _after_value(data, start, key.column != _NO_MATCH)
            if at == _NO_MATCH:
                break
            if key.column != _NO_MATCH:
                is_null = at - start == len("null") and words[start] & 0xFFFFFFFF == _NULL
                quotes = 2 if is_null else np.int64(data[start] == _QUOTE)
                spans[place, key.column, 0] = start + quotes
                spans[place, key.column, 1] = at - quotes
        fits[place] = _after(data, at, _CLOSE) == starts[rows[place] + 1] - 1


# Each of these takes a place and gives a later one, and passes on `_NO_MATCH`.
@step
def _after(data: np.ndarray, at: int, mark: int) -> int:
    if at == _NO_MATCH:
        return _NO_MATCH
    at = _after_space(data, at)
    return _after_space(data, at + 1) if data[np.uint64(at)] == mark else _NO_MATCH


@step
def _after_space(data: np.ndarray, at: int) -> int:
    while 0 < data[np.uint64(at)] <= _SPACE:
        at += 1
    return at


@step
def _after_key(
    words: np.ndarray, at: int, key: Record, key_words: np.ndarray, masks: np.ndarray
) -> int:
    """A word that holds a message's end cannot match, so none is read past the buffer."""
    if at == _NO_MATCH:
        return _NO_MATCH
    word = np.uint64(key.first_word)
    for offset in range(0, key.size, _WORD):
        if words[np.uint64(at + offset)] & masks[word] != key_words[word]:
            return _NO_MATCH
        word += np.uint64(1)
    return at + key.size


@step
def _after_value(data: np.ndarray, start: int, is_wanted: bool) -> int:
    """Wanted text must be plain ASCII."""
    if start == _NO_MATCH:
        return _NO_MATCH
    at = start
    if data[np.uint64(at)] != _QUOTE:
        while _IS_BARE[data[np.uint64(at)]]:
            at += 1
        return at if at > start else _NO_MATCH
    at += 1
    while data[np.uint64(at)] != _QUOTE:
        letter = np.int64(data[np.uint64(at)])
        if letter in (0, _BACKSLASH) or (is_wanted and letter > _LAST_ASCII):
            return _NO_MATCH
        at += 1
    return at + 1
