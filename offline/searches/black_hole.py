"""The black hole algorithm, and GBA: the same from gain ratios (Issa et al., 2023)."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .common import ITERATIONS, POPULATION, best_bits, sample, transfer, winner


def bha(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int = POPULATION,
    iterations: int = ITERATIONS,
    start: np.ndarray | None = None,
) -> Mask:
    """Stars move towards the best mask. One that gets there restarts, at `start` or anywhere."""
    positions = np.empty((population, evaluator.n_features))

    def begin(stars: np.ndarray) -> None:
        positions[stars] = rng.random(positions[stars].shape) if start is None else start
        shine(evaluator, positions[stars], rng)

    begin(np.arange(population))
    for iteration in range(iterations):
        if len(swallowed := fall(evaluator, positions, rng)):
            begin(swallowed)
        evaluator.end_round((iteration + 1) / iterations)
    return winner(evaluator).mask


def gba(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int = POPULATION,
    iterations: int = ITERATIONS,
) -> Mask:
    ratios = evaluator.gain_ratios
    start = ratios / ratios.max() if ratios.any() else None
    return bha(evaluator, rng, population, iterations, start)


def fall(evaluator: Evaluator, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move and score the stars, and return those within the event horizon.

    The horizon's radius is under the distance between any two masks, so those are the stars whose
    mask is the black hole's.
    """
    positions += rng.random(positions.shape) * (best_bits(evaluator) - positions)
    bits = shine(evaluator, positions, rng)
    return np.flatnonzero((bits == best_bits(evaluator)).all(axis=1))


def shine(evaluator: Evaluator, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample a mask for each star. One that beats the black hole becomes it."""
    bits = sample(evaluator, transfer(positions), rng)
    rival = evaluator.best.fitness if evaluator.best else -np.inf
    evaluator.best_of(evaluator.limits.masks(bits), rival)
    return bits
