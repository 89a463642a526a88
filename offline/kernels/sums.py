"""Adding up chosen rows of a table."""

import numpy as np

from ...shared.compiled import kernel


@kernel
def add_rows(table: np.ndarray, chosen: np.ndarray, start: float, sums: np.ndarray) -> None:
    for column in range(len(sums)):
        sums[column] = start
    for row in chosen:
        values = table[row]
        for column in range(len(sums)):
            sums[column] += values[column]
