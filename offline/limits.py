"""Which masks a search may return."""

from dataclasses import dataclass

import numpy as np

from .task import Mask


@dataclass(frozen=True)
class Limits:
    n_features: int
    most: int
    fewest: int = 1
    forced: Mask = ()  # in every mask

    def admit(self, mask: Mask) -> bool:
        return self.fewest <= len(mask) <= self.most

    def masks(self, bits: np.ndarray) -> list[Mask]:
        """One for each row of bits."""
        chosen, ends = bits.nonzero()[1].tolist(), bits.sum(axis=1).cumsum().tolist()
        return [tuple(chosen[start:end]) for start, end in zip([0, *ends], ends, strict=False)]

    def bits(self, mask: Mask) -> np.ndarray:
        bits = np.zeros(self.n_features, bool)
        bits[list(mask)] = True
        return bits

    def repair(self, bits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Switch on the forced bits, and then random ones on or off until each row is admitted."""
        forced = self.bits(self.forced)
        bits = bits | forced
        sizes = bits.sum(axis=1)
        for row in np.flatnonzero((sizes < self.fewest) | (sizes > self.most)):
            surplus = sizes[row] - min(max(sizes[row], self.fewest), self.most)
            movable = np.flatnonzero((bits[row] == (surplus > 0)) & ~forced)
            bits[row, rng.choice(movable, abs(surplus), replace=False)] ^= True
        return bits

    def trimmed(self, mask: Mask, merits: np.ndarray) -> Mask:
        """The nearest admitted mask, keeping or adding the features of most merit."""
        ranked = sorted(
            range(self.n_features),
            key=lambda index: (index not in self.forced, index not in mask, -merits[index]),
        )
        size = min(max(len(mask) or self.most, self.fewest), self.most)
        return tuple(sorted(ranked[:size]))
