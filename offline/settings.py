"""What a user can set about training. Light enough for `--help` to import."""

from dataclasses import dataclass

from ..shared.errors import InputError
from ..shared.features import Metering

SEARCH_NAMES = ("sfs", "none")
LEARNER_NAMES = ("boost",)
SPLIT_NAMES = ("auto", "time", "file", "random")
USUAL_MAX_FEATURES = 12


@dataclass(frozen=True)
class Approximations:
    """What a search gives up for speed. Candidates also race: the worse half leave at each fold."""

    rows: int = 30_000  # the search sees a sample of the training rows
    shortlist: int = 8  # of the features that a step could add, so many are fitted
    patience: int = 3  # masks grow by so many features past the best one


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    search: str = "sfs"
    learner: str = "boost"
    max_features: int | None = None  # None: the usual limit for a search, and none without one
    folds: int = 3
    seed: int = 0
    max_fpr: float = 0.005
    allow_shortcuts: bool = False
    split: str = "auto"
    max_rows: int = 400_000  # larger inputs are sampled
    baseline: bool = True  # also score all candidate features, for comparison
    approximations: Approximations | None = Approximations()  # None: an exact search
    flow_timeout: float = Metering.flow_timeout
    idle_gap: float = Metering.idle_gap
    label: str | None = None
    benign_labels: tuple[str, ...] = ()
    dialect: str | None = None

    def __post_init__(self) -> None:
        choices = {"search": SEARCH_NAMES, "learner": LEARNER_NAMES, "split": SPLIT_NAMES}
        for name, known in choices.items():
            if (value := getattr(self, name)) not in known:
                raise InputError(f"unknown {name} {value!r}: choose from {', '.join(known)}")
        ranges = {
            "max_features": (1, 4096),
            "folds": (2, 100),
            "seed": (0, 2**32 - 1),
            "max_fpr": (0, 1),
            "max_rows": (1000, 10**9),
        }
        for name, (lowest, highest) in ranges.items():
            if (value := getattr(self, name)) is not None and not lowest <= value <= highest:
                option = name.replace("_", "-")
                raise InputError(f"--{option} must be from {lowest} to {highest}, not {value}")
        Metering(flow_timeout=self.flow_timeout, idle_gap=self.idle_gap)  # checks them

    def metering(self, dialect: str | None) -> Metering | None:
        return Metering(dialect, self.flow_timeout, self.idle_gap) if dialect else None
