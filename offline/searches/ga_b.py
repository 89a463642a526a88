"""The genetic algorithm that Issa et al. (2023) compare with, in our binary form."""

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .common import ITERATIONS, POPULATION, coin_flips, score, winner

_ELITE, _CROSSOVER_SHARE = 2, 0.8


def ga_b(
    evaluator: Evaluator,
    rng: np.random.Generator,
    population: int = POPULATION,
    iterations: int = ITERATIONS,
) -> Mask:
    """Keep the two best. The rest are uniform crosses or mutants of tournament winners."""
    bits = coin_flips(evaluator, population, rng)
    fitness = score(evaluator, bits)
    crosses = round(_CROSSOVER_SHARE * (population - _ELITE))
    for iteration in range(iterations):
        one, other = rng.integers(population, size=(2, 2, population - _ELITE))
        mothers, fathers = bits[np.where(fitness[one] >= fitness[other], one, other)]
        draws = rng.random(mothers.shape)
        children = np.where(draws < 0.5, mothers, fathers)
        children[crosses:] = (mothers ^ (draws < 1 / evaluator.n_features))[crosses:]
        elite = bits[np.argsort(-fitness, kind="stable")[:_ELITE]]
        bits = np.vstack([elite, evaluator.limits.repair(children, rng)])
        fitness = score(evaluator, bits)
        evaluator.end_round((iteration + 1) / iterations)
    return winner(evaluator).mask
