"""Incidents and results as lines for people."""

from collections.abc import Iterator, Sequence

from ...shared.confusion import Confusion
from ..incidents import Incident
from .eve import moment

_SHOWN = 10


def notice_lines(incident: Incident) -> Iterator[str]:
    word = {"open": "ALERT ", "update": "update", "closed": "closed"}[incident.state]
    yield (
        f"{moment(incident.time):%Y-%m-%d %H:%M:%S}  {word}  {incident.headline}"
        f"  ({incident.direction}, {incident.flows:,} flows)"
    )
    if incident.state == "open":
        yield from (f"    {reason}" for reason in incident.reasons)


def closing_lines(
    flows: int, flagged: int, confusion: Confusion, count: int, ranked: Sequence[Incident]
) -> Iterator[str]:
    if not flows:
        return
    incidents = f"{count:,} incident{'s' * (count != 1)}" if count else "no incidents"
    yield f"{flagged:,} of {flows:,} flows flagged ({flagged / flows:.1%}); {incidents}"
    if confusion.total:
        rates = {
            "accuracy": confusion.accuracy,
            "detection": confusion.detection_rate,
            "false positives": confusion.false_positive_rate,
        }
        known = ", ".join(f"{name} {rate:.2%}" for name, rate in rates.items() if rate is not None)
        yield f"on {confusion.total:,} labelled flows: {known}"
    for place, incident in enumerate(ranked[:_SHOWN], 1):
        yield (
            f"{place:3}. {incident.headline}: {incident.flows:,} flows from "
            f"{moment(incident.first):%Y-%m-%d %H:%M:%S} UTC, on {' and '.join(incident.rests_on)}"
        )
    if count > _SHOWN:
        yield f"     and {count - _SHOWN:,} more"
