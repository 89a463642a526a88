"""Particle swarm optimisation, in our binary form."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .common import (
    ITERATIONS,
    POPULATION,
    TOP_SPEED,
    best_bits,
    coin_flips,
    sample,
    score,
    sigmoid,
    winner,
)

_OWN_PULL = _SWARM_PULL = 0.1


def pso(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int = POPULATION,
    iterations: int = ITERATIONS,
) -> Mask:
    bits = coin_flips(evaluator, population, rng)
    own_best, own_fitness = bits.astype(float), score(evaluator, bits)
    velocity = np.zeros(bits.shape)
    for iteration in range(iterations):
        velocity += _OWN_PULL * rng.random(bits.shape) * (own_best - bits)
        velocity += _SWARM_PULL * rng.random(bits.shape) * (best_bits(evaluator) - bits)
        velocity = velocity.clip(-TOP_SPEED, TOP_SPEED)
        bits = sample(evaluator, sigmoid(velocity), rng)
        fitness = score(evaluator, bits, own_fitness)
        better = fitness > own_fitness
        own_best[better], own_fitness[better] = bits[better], fitness[better]
        evaluator.end_round((iteration + 1) / iterations)
    return winner(evaluator).mask
