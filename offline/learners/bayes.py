"""Naive Bayes on MDL bins. Its features are independent, so one fit serves every mask."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...shared.model.evidence import Evidence
from ..information import Bins
from ..kernels.sums import add_rows
from ..task import Mask, Table
from .learner import Margins


@dataclass(frozen=True)
class Bayes:
    seed: int = 0
    search_rows: ClassVar[int] = 400_000

    def for_search(self) -> "Bayes":
        return self

    def fit(self, table: Table) -> Evidence:
        bins = bins_of(table)
        arrays = {
            "bins": np.array([len(each.counts) for each in bins], np.int32),
            "top": np.concatenate([np.r_[each.cuts, np.finfo(float).max] for each in bins]),
            "evidence": np.concatenate([_evidence(each) for each in bins]),
            "prior": np.array([_prior(table)]),
        }
        return Evidence(arrays, len(bins))

    def on_fold(self, table: Table, test: np.ndarray) -> Margins:
        pairs = zip(bins_of(table), test, strict=True)
        evidence = np.array([_evidence(bins)[bins.cuts.searchsorted(row)] for bins, row in pairs])
        prior = _prior(table)

        def margins(mask: Mask) -> np.ndarray:
            sums = np.empty(evidence.shape[1])
            add_rows(evidence, np.array(mask), prior, sums)
            return sums

        return margins


def bins_of(table: Table) -> list[Bins]:
    return [
        Bins.fit(values, table.targets, index in table.nominal)
        for index, values in enumerate(table.matrix)
    ]


def _evidence(bins: Bins) -> np.ndarray:
    benign, attack = bins.log_likelihoods().T
    return attack - benign


def _prior(table: Table) -> float:
    attacks = np.count_nonzero(table.targets)
    return float(np.log((attacks + 1) / (len(table) - attacks + 1)))
