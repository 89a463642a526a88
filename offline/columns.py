"""Which columns a search may choose from, and why the others are left out."""

import hashlib
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import numpy as np

from ..shared.batch import Categories, FlowBatch
from ..shared.errors import InputError
from ..shared.features import FEATURES, Kind, Metering, Soundness
from ..shared.model import Input
from .invariants import copies, failures

Excluded = dict[str, str]  # column -> reason

IDENTIFIER = "identifies a flow, a host or a time"
SHORTCUT = "shortcut that identifies a service or a TCP stack (see --allow-shortcuts)"
_UNSOUND = {
    Soundness.ABSENT: "not a feature of this dialect",
    Soundness.ALWAYS_ZERO: "always 0 in this dialect",
    Soundness.NOT_REPRODUCIBLE: "cannot be reproduced from packets",
}
_FEW_CATEGORIES = 20


def admit(
    columns: Sequence[str], dialect: str | None, allow_shortcuts: bool
) -> tuple[list[Input], Excluded]:
    """Judge columns by name alone. Their order in the file has no effect on flow features."""
    reasons = {name: _reason_by_name(name, dialect, allow_shortcuts) for name in columns}
    excluded = {name: reason for name, reason in reasons.items() if reason}
    admitted = [name for name in columns if name not in excluded]
    if dialect is None:
        return [Input(name) for name in admitted], excluded
    return [Input.flow_feature(name) for name in FEATURES if name in admitted], excluded


def as_asked(
    admitted: Sequence[Input], excluded: Excluded, include: Sequence[str], exclude: Sequence[str]
) -> tuple[list[Input], Excluded]:
    known = [*(each.name for each in admitted), *excluded]
    for name in (*include, *exclude):
        if name not in known:
            nearest = ", ".join(get_close_matches(name.lower(), known, cutoff=0))
            raise InputError(f"the records have no feature {name!r}; the nearest are {nearest}")
    excluded = dict.fromkeys(exclude, "named by --exclude") | excluded
    require_included(include, excluded)
    return [each for each in admitted if each.name not in excluded], excluded


def require_included(include: Sequence[str], excluded: Excluded) -> None:
    for name in include:
        if name in excluded:
            raise InputError(f"--include {name}: it cannot be a feature ({excluded[name]})")


def _reason_by_name(name: str, dialect: str | None, allow_shortcuts: bool) -> str | None:
    if name == "file":  # the reader answers to this name with the index of each row's file
        return IDENTIFIER
    feature = FEATURES.get(name)
    if feature is None:
        return "not a flow feature that the meter computes" if dialect else None
    if feature.kind == Kind.IDENTITY:
        return IDENTIFIER
    verdicts = {feature.soundness[dialect]} if dialect else set(feature.soundness.values())
    if verdicts == {Soundness.SHORTCUT}:
        return None if allow_shortcuts else SHORTCUT
    return _UNSOUND.get(feature.soundness[dialect]) if dialect else None


def candidates(
    inputs: Sequence[Input], rows: FlowBatch, metering: Metering | None
) -> tuple[list[Input], Excluded]:
    """Judge admitted columns by the training rows, and list the categories of the text ones."""
    excluded = (copies(rows, metering) | failures(rows, metering)) if metering else {}
    excluded |= _uninformative([each.name for each in inputs if each.name not in excluded], rows)
    return [with_categories(each, rows) for each in inputs if each.name not in excluded], excluded


def _uninformative(names: Sequence[str], rows: FlowBatch) -> Iterator[tuple[str, str]]:
    first_with: dict[bytes, str] = {}
    for name in names:
        column = rows.columns[name]
        is_text = isinstance(column, Categories)
        values = column.codes if isinstance(column, Categories) else column
        original = first_with.setdefault(hashlib.sha256(values.tobytes()).digest(), name)
        if values.min() == values.max():
            yield name, "constant"
        elif original != name:
            yield name, f"copy of {original}"
        elif is_text and len(np.unique(values)) > max(len(values) / 2, _FEW_CATEGORIES):
            yield name, IDENTIFIER


def with_categories(each: Input, rows: FlowBatch) -> Input:
    """Commonest first, so that unknown text, which comes last, is treated as rare text is."""
    column = rows.columns[each.name]
    if not isinstance(column, Categories):
        return each
    codes, counts = np.unique(column.codes[column.known], return_counts=True)
    ranked = sorted(zip(-counts, (str(column.names[code]) for code in codes.tolist()), strict=True))
    return Input(each.name, categories=tuple(name for _, name in ranked))
