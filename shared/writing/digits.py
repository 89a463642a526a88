"""Writes numbers and addresses as text. Each function returns where its text ends."""

import numpy as np

from ..address_words import is_ipv4
from ..compiled import routine, step
from .shortest import shortest_decimal

LONGEST_NUMBER = 26
LONGEST_ADDRESS = 39


def _letters(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


_PAIRS = _letters("".join(f"{pair:02}" for pair in range(100)))
_HEX, _NAN, _INFINITY = _letters("0123456789abcdef"), _letters("NaN"), _letters("Infinity")
_ZERO, _POINT, _MINUS, _COLON, _EXPONENT = b"0.-:E"
_TENS = 10 ** np.arange(20, dtype=np.uint64)
_WITHOUT_SIGN = (1 << 63) - 1
_PLAIN_FROM, _PLAIN_BELOW = -3, 7  # powers of ten; Java writes an exponent outside them
_GROUPS = 8


@step
def put(text: np.ndarray, at: int, letter: int) -> int:
    text[np.uint64(at)] = letter
    return at + 1


@step
def put_all(text: np.ndarray, at: int, letters: np.ndarray) -> int:
    for letter in letters:
        at = put(text, at, letter)
    return at


@step
def _width(number: np.uint64, at_least: int) -> int:
    while number >= _TENS[np.uint64(at_least)]:
        at_least += 1
    return at_least


@step
def put_padded(text: np.ndarray, at: int, number: int, width: int) -> int:
    left, place = np.uint64(number), at + width
    while place - at >= 2:
        pair = left % np.uint64(100) * np.uint64(2)
        left //= np.uint64(100)
        place -= 2
        put(text, put(text, place, _PAIRS[pair]), _PAIRS[pair + np.uint64(1)])
    if place > at:
        put(text, at, _ZERO + np.int64(left))
    return at + width


@step
def put_integer(text: np.ndarray, at: int, number: int) -> int:
    if number < 0:
        at, number = put(text, at, _MINUS), -number
    if 0 <= number < 10:
        return put(text, at, _ZERO + number)
    return put_padded(text, at, number, _width(np.uint64(number), 2))


@step
def put_real(text: np.ndarray, at: int, number: float, bits: int) -> int:
    """As Java writes a double, like the datasets: 537.0, 1.79E7, NaN, Infinity."""
    if number != number:
        return put_all(text, at, _NAN)
    if bits < 0:
        at, number = put(text, at, _MINUS), -number
    if number < 10.0**_PLAIN_BELOW and number == np.floor(number):
        return put(text, put(text, put_integer(text, at, np.int64(number)), _POINT), _ZERO)
    if number == np.inf:
        return put_all(text, at, _INFINITY)
    return _put_decimal(text, at, bits & _WITHOUT_SIGN)


@routine
def _put_decimal(text: np.ndarray, at: int, bits: int) -> int:
    digits, power = shortest_decimal(bits)
    width = _width(np.uint64(digits), 15 if digits >= 10**14 else 1)
    magnitude = width + power - 1
    is_plain = _PLAIN_FROM <= magnitude < _PLAIN_BELOW
    if is_plain and magnitude < 0:  # the leading zeros are padding
        width, whole_digits = width - magnitude, 1
    else:
        whole_digits = magnitude + 1 if is_plain else 1
    end = put_padded(text, at + 1, digits, width)
    for place in range(at, at + whole_digits):
        put(text, place, text[np.uint64(place + 1)])
    first_decimal = put(text, at + whole_digits, _POINT)
    end = put(text, end, _ZERO)
    while end > first_decimal + 1 and text[np.uint64(end - 1)] == _ZERO:
        end -= 1
    return end if is_plain else put_integer(text, put(text, end, _EXPONENT), magnitude)


@step
def put_fraction(text: np.ndarray, at: int, micros: int) -> int:
    """Six decimals, three on a whole millisecond, and none on a whole second."""
    if micros == 0:
        return at
    at = put(text, at, _POINT)
    if micros % 1000:
        return put_padded(text, at, micros, 6)
    return put_padded(text, at, micros // 1000, 3)


@routine
def put_address(text: np.ndarray, at: int, high: int, low: int) -> int:
    if is_ipv4(high, low):
        for shift in range(24, 0, -8):
            at = put(text, put_integer(text, at, low >> shift & 0xFF), _POINT)
        return put_integer(text, at, low & 0xFF)
    gap_start, gap_end = _longest_zeros(high, low)
    for position in range(_GROUPS):
        if position == gap_start:
            at = put(text, put(text, at, _COLON), _COLON)
        elif not gap_start < position < gap_end:
            if position not in (0, gap_end):
                at = put(text, at, _COLON)
            at = _put_hex(text, at, _group(high, low, position))
    return at


@step
def _group(high: int, low: int, position: int) -> int:
    return (high if position < _GROUPS // 2 else low) >> 48 - 16 * (position & 3) & 0xFFFF


@step
def _longest_zeros(high: int, low: int) -> tuple[int, int]:
    """The groups that `::` stands for in RFC 5952: the first longest run of two or more."""
    best_start, best_end, start = -2, -1, 0
    for position in range(_GROUPS):
        if _group(high, low, position):
            start = position + 1
        elif position + 1 - start > best_end - best_start:
            best_start, best_end = start, position + 1
    return best_start, best_end


@step
def _put_hex(text: np.ndarray, at: int, group: int) -> int:
    for shift in range(12, -1, -4):
        if group >> shift or shift == 0:
            at = put(text, at, _HEX[group >> shift & 0xF])
    return at
