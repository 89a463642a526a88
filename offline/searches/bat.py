"""The bat algorithm, in our binary form."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .common import ITERATIONS, POPULATION, TOP_SPEED, best_bits, coin_flips, score, sigmoid, winner

_TOP_FREQUENCY, _LOUDNESS_DECAY = 2.0, 0.9
_TOP_PULSE_RATE, _PULSE_GROWTH = 0.9, 0.9


def bat(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int = POPULATION,
    iterations: int = ITERATIONS,
) -> Mask:
    """A bat flies towards the best mask or tries one near it. Each success makes it quieter."""
    bits = coin_flips(evaluator, population, rng)
    fitness = score(evaluator, bits)
    velocity, loudness, pulse = np.zeros(bits.shape), np.ones(population), np.zeros(population)
    for iteration in range(1, iterations + 1):
        best = best_bits(evaluator)
        velocity += _TOP_FREQUENCY * rng.random((population, 1)) * (best - bits)
        velocity = velocity.clip(-TOP_SPEED, TOP_SPEED)
        flown = rng.random(bits.shape) < sigmoid(velocity)
        flips = rng.random(bits.shape) < max(2 * loudness.mean(), 1) / evaluator.n_features
        stays_near = rng.random(population) >= pulse
        tried = np.where(stays_near[:, None], flips != best, flown)
        tried = evaluator.limits.repair(tried, rng)
        found = score(evaluator, tried, fitness)
        accepted = (found > fitness) & (rng.random(population) < loudness)
        bits[accepted], fitness[accepted] = tried[accepted], found[accepted]
        loudness[accepted] *= _LOUDNESS_DECAY
        pulse[accepted] = _TOP_PULSE_RATE * (1 - np.exp(-_PULSE_GROWTH * iteration))
        evaluator.end_round(iteration / iterations)
    return winner(evaluator).mask
