"""The firefly algorithm, in our binary form."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .common import ITERATIONS, POPULATION, sample, score, transfer, winner

_ATTRACTION, _ABSORPTION = 1.0, 1.0
_FIRST_STEP, _STEP_DECAY = 0.2, 0.96


def firefly(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int = POPULATION,
    iterations: int = ITERATIONS,
) -> Mask:
    """Each firefly moves towards every brighter one, less so from afar, and then at random."""
    positions = rng.random((population, evaluator.n_features))
    bits = sample(evaluator, transfer(positions), rng)
    fitness = score(evaluator, bits)
    for iteration in range(iterations):
        for light, brightness in zip(bits, fitness, strict=True):
            way = light - positions
            distance = (way * way).sum(axis=1) / evaluator.n_features
            pull = (fitness < brightness) * _ATTRACTION * np.exp(-_ABSORPTION * distance)
            positions += pull[:, None] * way
        positions += _FIRST_STEP * _STEP_DECAY**iteration * (rng.random(positions.shape) - 0.5)
        positions = positions.clip(0, 1)
        bits = sample(evaluator, transfer(positions), rng)
        fitness = score(evaluator, bits)
        evaluator.end_round((iteration + 1) / iterations)
    return winner(evaluator).mask
