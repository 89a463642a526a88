"""The genetic algorithm of Almaghthawi, Ahmad and Alsaadi (2022)."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask

_TOURNAMENT = 3
_CROSSOVER, _SWAP = 0.6, 0.6  # the chance for a pair, and then for each bit
_MUTATION, _FLIP = 0.1, 0.1
_NARROW = 41  # up to so many features, the paper uses its smaller settings


def ga(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int | None = None,
    iterations: int | None = None,
) -> Mask:
    limits, is_narrow = evaluator.limits, evaluator.n_features <= _NARROW
    population = population or (60 if is_narrow else 80)
    iterations = iterations or (50 if is_narrow else 65)
    sizes = rng.integers(limits.fewest, limits.most + 1, (population, 1))
    bits = limits.repair(rng.random((population, limits.n_features)).argsort() < sizes, rng)
    ranked = bits[_order(evaluator, bits)]
    for iteration in range(iterations):
        children = ranked[rng.integers(population, size=(population - 1, _TOURNAMENT)).min(axis=1)]
        _cross(children, rng)
        mutants = rng.random((len(children), 1)) < _MUTATION
        children ^= mutants & (rng.random(children.shape) < _FLIP)
        bits = np.vstack([ranked[0], children | limits.bits(limits.forced)])
        ranked = bits[_order(evaluator, bits)]
        evaluator.end_round((iteration + 1) / iterations)
    return limits.masks(ranked[:1])[0]


def _cross(children: np.ndarray, rng: np.random.Generator) -> None:
    firsts, seconds = children[:-1:2], children[1::2]
    swaps = (rng.random((len(firsts), 1)) < _CROSSOVER) & (rng.random(firsts.shape) < _SWAP)
    swaps &= firsts != seconds
    firsts ^= swaps
    seconds ^= swaps


def _order(evaluator: Evaluator, bits: np.ndarray) -> list[int]:
    """The fittest first, then the smallest, then the steadiest. A mask of a wrong size is last."""
    masks = evaluator.limits.masks(bits)
    admitted = list(dict.fromkeys(filter(evaluator.limits.admit, masks)))
    keys = {
        mask: (-fitness, len(mask), evaluator.spread(mask))
        for mask, fitness in zip(admitted, evaluator.scores(admitted).tolist(), strict=True)
    }
    return sorted(range(len(masks)), key=lambda index: keys.get(masks[index], (np.inf,)))
