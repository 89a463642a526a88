"""Addresses inside kernels. Kept apart from `addresses`, which must not import Numba."""

import numpy as np

from .addresses import IPV4_PREFIX
from .compiled import step


@step
def is_ipv4(high: int, low: int) -> bool:
    return high == 0 and int(np.int64(low)) >> 32 == IPV4_PREFIX >> 32
