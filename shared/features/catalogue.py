"""The canonical flow features. Headers, meter output and docs all follow `catalogue.csv`."""

import csv
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from .dialects import DIALECTS, SHUFFLED_FLAGS


class Kind(Enum):
    IDENTITY = "identity"  # names the flow; never a model's input
    COUNT = "count"
    REAL = "real"


class Soundness(Enum):
    """How far a column can be trusted within one dialect."""

    SOUND = "S"
    QUIRKY = "Q"  # not quite what its name says, but reproducible
    ALWAYS_ZERO = "Z"
    NOT_REPRODUCIBLE = "N"  # the published values cannot be had from packets
    SHORTCUT = "H"  # identifies hosts, the time or the TCP stack
    ABSENT = "-"


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    family: str  # the statistics that the meter must keep for it, if any
    unit: str
    meaning: str
    soundness: dict[str, Soundness]
    headings: dict[str, str]  # by dialect, exactly as its CSV spells them

    def meaning_in(self, dialect: str) -> str:
        """Say what the column really holds, which is not always what its heading says."""
        switches = DIALECTS[dialect]
        flag = self.name.removesuffix("_flag_count")
        if switches.shuffled_first_flags and flag in SHUFFLED_FLAGS:
            return f"whether the first packet has {SHUFFLED_FLAGS[flag].upper()}"
        if switches.first_direction_flags and self.name in ("fwd_psh_flags", "fwd_urg_flags"):
            return f"whether the first packet has {self.name.split('_')[1].upper()}"
        return self.meaning


def _read_catalogue() -> dict[str, Feature]:
    with Path(__file__).with_name("catalogue.csv").open(encoding="utf-8", newline="") as table:
        return {
            row["name"]: Feature(
                name=row["name"],
                kind=Kind(row["kind"]),
                family=row["family"],
                unit=row["unit"],
                meaning=row["meaning"],
                soundness=dict(zip(DIALECTS, map(Soundness, row["soundness"]), strict=True)),
                headings={dialect: row[dialect] for dialect in DIALECTS if row[dialect]},
            )
            for row in csv.DictReader(table)
        }


FEATURES = _read_catalogue()


def features_of(dialect: str) -> list[Feature]:
    """The columns of a dialect's CSV in file order, without the label."""
    return [feature for feature in FEATURES.values() if dialect in feature.headings]
