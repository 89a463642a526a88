"""Sequential forward selection."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .common import winner


def sfs(evaluator: Evaluator, rng: np.random.Generator) -> Mask:
    """Keep adding the best feature, even if fitness falls, and return the best mask on the way."""
    mask, most = evaluator.limits.forced, evaluator.limits.most
    if mask:
        evaluator.scores([mask])
    while len(mask) < most and evaluator.could_improve_at(len(mask) + 1):
        unused = (index for index in range(evaluator.n_features) if index not in mask)
        mask = evaluator.step(mask, [tuple(sorted((*mask, index))) for index in unused])
        evaluator.end_round(len(mask) / most)
    return winner(evaluator).mask
