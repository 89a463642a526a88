"""Sequential forward selection."""

import math

import numpy as np

from ..evaluator import Evaluator
from ..fitness import Mask


def sfs(evaluator: Evaluator, max_features: int, rng: np.random.Generator) -> Mask:
    """Keep adding the best feature, even if fitness falls, and return the best mask on the way."""
    mask: Mask = ()
    best, best_fitness = mask, -math.inf
    while len(mask) < max_features and evaluator.ceiling(len(mask) + 1) > best_fitness:
        unused = (index for index in range(evaluator.n_features) if index not in mask)
        additions = [tuple(sorted((*mask, index))) for index in unused]
        mask = evaluator.best_of(additions, parent=mask)
        if (fitness := evaluator.score(mask)) > best_fitness:
            best, best_fitness = mask, fitness
    return best
