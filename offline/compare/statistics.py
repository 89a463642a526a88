"""Whether one search differs from another by more than chance."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def wilcoxon(differences: Sequence[float]) -> float:
    """The two-sided signed-rank p-value, with zero differences dropped."""
    nonzero = [each for each in np.round(differences, 12) if each]
    return float(stats.wilcoxon(nonzero)[1]) if nonzero else 1.0  # pyright: ignore


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is the chosen level."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
