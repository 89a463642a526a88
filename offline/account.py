"""What became of the input's rows and columns."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class DataAccount:
    files: list[str]
    dialect: str | None
    rows_read: int
    set_aside: dict[str, int]  # by reason
    classes: dict[str, int]  # labelled rows
    repaired_rows: int  # with a missing, infinite or impossible value
    notes: list[str]
    # Of training alone:
    rows_kept: int | None = None  # after sampling
    twins: int | None = None  # kept rows whose features repeat those of another
    candidates: list[str] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)  # column -> reason
