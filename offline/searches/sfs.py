"""Sequential forward selection."""

import numpy as np

from ..evaluator import Evaluator
from ..fitness import Mask


def sfs(evaluator: Evaluator, max_features: int, rng: np.random.Generator) -> Mask:
    """Keep adding the best feature, even if fitness falls, and return the best mask on the way."""
    mask: Mask = ()
    path: list[Mask] = []
    while len(mask) < max_features and evaluator.could_improve_at(len(mask) + 1):
        unused = (index for index in range(evaluator.n_features) if index not in mask)
        additions = [tuple(sorted((*mask, index))) for index in unused]
        mask = evaluator.best_of(additions, parent=mask)
        path.append(mask)
    return max(path, key=evaluator.score)
