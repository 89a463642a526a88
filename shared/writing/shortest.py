"""The shortest decimal that reads back as a given double.

The method is Schubfach: R. Giulietti, "The Schubfach way to render doubles", 2020. Library writers
cost more per number than metering a packet does, and none spells numbers as Java does.
"""

import numpy as np

from ..compiled import step
from ..intrinsics import multiply_wide

_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023 + _FRACTION_BITS
_LEAST_POWER, _MOST_POWER = -292, 324
# In fixed point: log10(2) and log10(4/3) with 22 fraction bits, log2(10) with 19.
_LOG10_2, _LOG10_4_3, _LOG2_10 = 1262611, 524031, 1741647


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 128 bits of 10**power, rounded up."""
    shift = 127 - (power * _LOG2_10 >> 19)
    top = 10 ** max(power, 0) << max(shift, 0)
    bottom = 10 ** max(-power, 0) << max(-shift, 0)
    return divmod(-(-top // bottom), 1 << 64)


_POWERS = np.array([_leading_bits(n) for n in range(_LEAST_POWER, _MOST_POWER + 1)], np.uint64)


@step
def shortest_decimal(bits: int) -> tuple[int, int]:
    """For a finite double over 0, digits and a power of ten. The digits may end in zeros."""
    fraction, exponent = bits & (1 << _FRACTION_BITS) - 1, bits >> _FRACTION_BITS
    whole = fraction | 1 << _FRACTION_BITS if exponent else fraction
    binary_power = max(exponent, 1) - _EXPONENT_BIAS
    nearer_below = fraction == 0 and exponent > 1
    power = binary_power * _LOG10_2 - nearer_below * _LOG10_4_3 >> 22
    shift = binary_power + (-power * _LOG2_10 >> 19) + 1

    # The value, and the ends of the interval that rounds to it, in quarters of 10**power.
    is_odd = whole & 1
    value = _scale(4 * whole << shift, -power)
    lowest = _scale(4 * whole - 2 + nearer_below << shift, -power) + is_odd
    highest = _scale(4 * whole + 2 << shift, -power) - is_odd

    below = value >> 2
    tens = np.int64(np.uint64(below) // np.uint64(10))
    below_fits, above_fits = lowest <= 40 * tens, 40 * tens + 40 <= highest
    if below >= 10 and below_fits != above_fits:
        return tens + above_fits, power + 1
    below_fits, above_fits = lowest <= 4 * below, 4 * below + 4 <= highest
    if below_fits != above_fits:
        return below + above_fits, power
    middle = 4 * below + 2
    return below + ((value > middle) | ((value == middle) & (below & 1 == 1))), power


@step
def _scale(number: int, power: int) -> int:
    """The top word of number * 10**power, made odd if anything was cut off."""
    row = np.uint64(power - _LEAST_POWER)
    carried, _ = multiply_wide(_POWERS[row, 1], number)
    top, rest = multiply_wide(_POWERS[row, 0], number)
    rest += carried
    return np.int64(top) + (rest < carried) | (rest > np.uint64(1))
