"""The approximate ways to spare a sequential search most of its fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .assessor import THIN_SHARE, Effort, Job
from .fitness import FoldResult
from .limits import Limits
from .results import Results
from .screening import Screen
from .settings import Approximations
from .task import Mask

_FINALISTS = 3
_FEWEST_THIN_ROWS = 200
_SHED_SHARE = 0.2


@dataclass(frozen=True)
class Racing:
    approximations: Approximations
    screen: Screen | None = None

    def finalists(
        self,
        parent: Mask,
        masks: Sequence[Mask],
        results: Results,
        value: Callable[[FoldResult, int], float],
    ) -> Sequence[Mask]:
        """Screen the masks or try them on a few rows. Then the worse half leave after each fold."""

        def leaders(count: int, folds: int, effort: int = Effort.USUAL) -> Sequence[Mask]:
            if len(masks) <= count:
                return masks
            jobs = [Job(mask, fold, effort) for mask in masks for fold in range(folds)]
            totals = dict.fromkeys(masks, 0.0)
            for job, result in zip(jobs, results.get(jobs), strict=True):
                totals[job.mask] += value(result, len(job.mask))
            kept = set(sorted(masks, key=totals.__getitem__, reverse=True)[:count])
            return [mask for mask in masks if mask in kept]

        shortlist, folds = self.approximations.shortlist, results.task.folds
        if self.screen and len(masks) > shortlist:
            by_change = {min(set(mask) ^ set(parent)): mask for mask in masks}
            adds = len(masks[0]) > len(parent)
            rank = self.screen.most_promising if adds else self.screen.least_used
            order = results.ranking(rank, parent)
            masks = [by_change[index] for index in order if index in by_change][:shortlist]
        elif THIN_SHARE * len(folds[0][0]) >= _FEWEST_THIN_ROWS:
            masks = leaders(max(shortlist, len(masks) // 4), 1, Effort.THIN)
        for done in range(1, len(folds)):
            masks = leaders(max(len(masks) // 2, _FINALISTS), done)
        return masks

    def shed(self, mask: Mask, limits: Limits, results: Results) -> Mask:
        """Far above the limit, drop at once the features that the model leans on least."""
        count = min(int(_SHED_SHARE * len(mask)), len(mask) - 2 * limits.most)
        if self.screen is None or count < 2:
            return mask
        order = results.ranking(self.screen.least_used, mask)
        spare = [index for index in order if index not in limits.forced]
        return tuple(index for index in mask if index not in spare[:count])
