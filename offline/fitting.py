"""From training rows to a model: the mask, the threshold and the fit. It sees no other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..shared.errors import InputError
from ..shared.features import Metering
from ..shared.model import PERCENTILES, Bundle, Input, Predictor, Reference, encode
from .columns import with_categories
from .evaluator import Evaluator, Task
from .fitness import LogLoss, Mask, Trial
from .labels import BENIGN_CODE
from .learners import LEARNERS, Boost
from .progress import Progress
from .sampling import Sample, draw, quotas
from .searches import SEARCHES
from .settings import USUAL_MAX_FEATURES, TrainSettings
from .splitting import Fold, Layout

USUAL_THRESHOLD = 0.5
# Long stretches favour features that hold as time passes. But they hide whole bursts from each
# fit, so a threshold from them would suit a far weaker model than the one that ships.
_SEARCH_STRETCHES, _THRESHOLD_STRETCHES = 5, 100
_CLASSIFIER_ROWS = 40_000
_NAMED_CLASSES = 64  # the commonest; each costs trees of its own


class Stream(IntEnum):
    """Each use of chance has its own stream, so that changing one leaves the others alone."""

    SAMPLE = 0
    SPLIT = 1
    SEARCH = 2

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self])


@dataclass(frozen=True, eq=False)
class Recipe:
    """What was chosen on the training rows, and stays fixed for the final fit."""

    inputs: tuple[Input, ...]
    threshold: float
    benign_scores: np.ndarray  # out of fold


@dataclass(frozen=True, eq=False)
class Fitter:
    sample: Sample
    layout: Layout
    settings: TrainSettings
    metering: Metering | None
    source: str

    def select(
        self, candidates: Sequence[Input], progress: Progress
    ) -> tuple[list[Input], list[Trial]]:
        """The chosen features, most useful first, and the best mask that was tried at each size."""
        settings = self.settings
        if settings.search == "none":
            if len(candidates) > (settings.max_features or len(candidates)):
                raise InputError(
                    f"--search none keeps all {len(candidates)} candidate features, "
                    f"which is more than --max-features {settings.max_features}"
                )
            return list(candidates), []
        limit = min(settings.max_features or USUAL_MAX_FEATURES, len(candidates))
        evaluator = Evaluator(
            self._task(candidates, self._search_rows(), _SEARCH_STRETCHES),
            LEARNERS[settings.learner](settings.seed).for_search(),
            LogLoss(),
            settings.approximations,
            on_trial=lambda trial: progress("choosing features", len(trial.mask) / limit),
        )
        mask = SEARCHES[settings.search](evaluator, limit, Stream.SEARCH.rng(settings.seed))
        path = evaluator.best_by_size
        ranked = sorted(mask, key=lambda index: -sum(index in trial.mask for trial in path))
        return [candidates[index] for index in ranked], path

    def calibrate(self, inputs: Sequence[Input]) -> Recipe:
        """Raise the threshold only as far as the folds' benign rows need to meet the budget."""
        task = self._task(inputs, np.arange(len(self.sample)), _THRESHOLD_STRETCHES)
        learner = LEARNERS[self.settings.learner](self.settings.seed)
        mask: Mask = tuple(range(len(inputs)))
        margins = np.concatenate(
            [task.margins(learner, mask, fold)[~task.is_attack[fold[1]]] for fold in task.folds]
        )
        scores = np.exp(-np.logaddexp(0, -margins))
        return Recipe(tuple(inputs), threshold_within(scores, self.settings.max_fpr), scores)

    def fit(self, recipe: Recipe, name_classes: bool) -> Bundle:
        sample, settings = self.sample, self.settings
        inputs = tuple(with_categories(each, sample.rows) for each in recipe.inputs)
        matrix, _ = encode(inputs, sample.rows)
        classes, classifier = self._fit_classes(matrix) if name_classes else (("attack",), None)
        benign = matrix[:, ~sample.is_attack]
        benign_scores = recipe.benign_scores if len(recipe.benign_scores) else np.zeros(1)
        return Bundle(
            inputs=inputs,
            metering=self.metering,
            threshold=recipe.threshold,
            search=settings.search,
            learner=settings.learner,
            classes=classes,
            detector=LEARNERS[settings.learner](settings.seed).fit(matrix, sample.is_attack),
            classifier=classifier,
            reference=Reference(_percentiles(benign), _percentiles(benign_scores)),
        )

    def _fit_classes(self, matrix: np.ndarray) -> tuple[tuple[str, ...], Predictor | None]:
        labels, sizes = self.sample.labels, self.sample.class_sizes
        attacks = [code for code in np.flatnonzero(sizes).tolist() if code != BENIGN_CODE]
        attacks.sort(key=lambda code: (-sizes[code], labels.names[code]))
        named = attacks[:_NAMED_CLASSES]
        names = tuple(labels.names[code] for code in named)
        if len(named) == 1:
            return names, None
        output_of = np.full(len(sizes), -1)
        output_of[named] = np.arange(len(named))
        limits = np.where(output_of < 0, 0, quotas(sizes, _CLASSIFIER_ROWS))
        rows = draw(labels.codes, self.layout.lots, limits)
        outputs = output_of[labels.codes[rows]]
        return names, Boost(self.settings.seed).fit_classes(matrix[:, rows], outputs)

    def _search_rows(self) -> np.ndarray:
        """All rows, or a sample with rare classes whole."""
        approximations = self.settings.approximations
        if approximations is None or len(self.sample) <= approximations.rows:
            return np.arange(len(self.sample))
        limits = quotas(self.sample.class_sizes, approximations.rows)
        return draw(self.layout.classes, self.layout.lots, limits)

    def _task(self, inputs: Sequence[Input], rows: np.ndarray, stretches: int) -> Task:
        matrix, _ = encode(inputs, self.sample.rows.take(rows, [each.name for each in inputs]))
        is_attack = self.sample.is_attack[rows]
        folds = self.layout.take(rows).folds(self.settings.folds, stretches)
        usable: list[Fold] = [fold for fold in folds if 0 < is_attack[fold[0]].mean() < 1]
        if not usable:
            raise InputError(f"{self.source}: too few different rows to train on and to test")
        return Task(matrix, is_attack, usable)


def threshold_within(benign_scores: np.ndarray, max_fpr: float) -> float:
    """The lowest threshold from 0.5 up that flags no more than this share of the rows."""
    allowed = int(max_fpr * len(benign_scores))
    if allowed >= len(benign_scores):
        return USUAL_THRESHOLD
    return max(USUAL_THRESHOLD, float(np.sort(benign_scores)[-1 - allowed]))


def _percentiles(values: np.ndarray) -> np.ndarray:
    found = np.percentile(values, PERCENTILES, axis=-1, method="inverted_cdf")
    return np.ascontiguousarray(found.T, values.dtype)
