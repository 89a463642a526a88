"""What the embedded model's recipe catches, and how quiet it is, on captures that it never saw.

The captures are dealt into folds. For each fold the whole recipe runs without them (search,
threshold and fit), and they are then replayed through that model.

    python -m benchmarks.detection ../shared/data
"""

import argparse
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from ipaddress import ip_address, ip_network
from pathlib import Path

import numpy as np

from flowsieve.online.incidents import Incident, Incidents
from flowsieve.online.incidents.evidence import FLAGGED, SEEN, Evidence
from flowsieve.online.judge import Judge, new_ledger
from flowsieve.online.settings import PRIVATE_NETWORKS
from flowsieve.shared.batch import BENIGN
from flowsieve.shared.meter import Event, Meter
from flowsieve.shared.model import Bundle, load_bundle, save_bundle
from flowsieve.shared.packets import CaptureFiles
from tools import embedded_model as embedded
from tools.embedded_model import Capture, Source

from .measure import markdown_table

MAX_FLOWS = 50_000
HOME = [ip_network(network) for network in PRIVATE_NETWORKS]


def without_model(reports: np.ndarray) -> None:
    for prefix in ("", "earlier_"):
        reports[f"{prefix}traits"] &= 0xFFFF ^ FLAGGED
        reports[f"{prefix}odds"] = 0


def without_behaviour(reports: np.ndarray) -> None:
    reports["new_repeats"] = 0
    for name in ("traits", "earlier_traits"):
        reports[name] &= SEEN | FLAGGED


MODES: dict[str, Callable[[np.ndarray], None]] = {
    "both": lambda reports: None,
    "behaviour alone": without_model,
    "model alone": without_behaviour,
}


@dataclass
class Replay:
    capture: Capture
    counts: Counter[str] = field(default_factory=Counter)
    incidents: dict[str, list[Incident]] = field(default_factory=dict)

    def found(self, mode: str) -> list[Incident]:
        """An incident counts for an attack only if it names the attacker, where there is one."""
        attacker = self.capture.attacker and ip_address(self.capture.attacker)
        return [each for each in self.incidents[mode] if attacker in ("", each.sources.example)]


def replay(capture: Capture, bundle: Bundle) -> Replay:
    result, evidence = Replay(capture), list[Evidence]()
    meter = Meter(embedded.METERING, snapshots=True, max_flows=MAX_FLOWS)
    judge, ledger = Judge(bundle), new_ledger(MAX_FLOWS)
    for batch in meter.run(CaptureFiles([capture.path], embedded.METERING.switches)):
        judged = judge.metered(batch, ledger)
        assert judged.verdicts is not None
        assert judged.evidence is not None
        is_snapshot = batch.rows["event"][batch.rows["changed"]] == Event.SNAPSHOT
        result.counts.update(
            final=len(judged.verdicts),
            final_flagged=int(judged.verdicts.flagged.sum()),
            provisional=int(is_snapshot.sum()),
            provisional_flagged=np.count_nonzero(
                judged.evidence.reports["traits"][is_snapshot] & FLAGGED
            ),
        )
        evidence.append(judged.evidence)
    for mode, hide in MODES.items():
        stage, notices = Incidents(bundle, HOME), list[Incident]()
        for each in evidence:
            reports = each.reports.copy()
            hide(reports)
            notices += stage.take(each._replace(reports=reports))
        notices += stage.close_all()
        result.incidents[mode] = [each for each in notices if each.state == "closed"]
    return result


def without_flows_of(source: Source, held_out: list[Source]) -> Source:
    """Two captures are slices of CIC-IDS2017, so the records may hold their very flows."""
    keep = ~np.isin(source.starts, np.concatenate([each.starts for each in held_out]))
    return replace(source, matrix=source.matrix[:, keep], starts=source.starts[keep])


def cross_validate(samples: Path, folds: int, models: Path | None) -> Iterator[Replay]:
    captures = embedded.captures_in(samples)
    np.random.default_rng(0).shuffle(captures)
    captures.sort(key=lambda capture: capture.kind != BENIGN)
    metered, records = map(embedded.capture_source, captures), embedded.record_sources(samples)
    metered, records = list(metered), [*records, *embedded.synthetic_sources()]
    for fold in range(folds):
        kept = models and models / f"fold-{fold}-of-{folds}.fsm"
        if kept and kept.exists():
            bundle = load_bundle(kept)
        else:
            others = [each for at, each in enumerate(metered) if at % folds != fold]
            unseen = [without_flows_of(each, metered[fold::folds]) for each in records]
            bundle = embedded.build([*unseen, *others])
            if kept:
                save_bundle(bundle, kept)
        yield from (replay(capture, bundle) for capture in captures[fold::folds])


def print_results(replays: list[Replay]) -> None:
    def kinds(each: Replay, mode: str) -> str:
        return ", ".join(incident.kind.name for incident in each.found(mode)) or "none"

    ordinary = [each for each in replays if each.capture.kind == BENIGN]
    notable = [each for each in replays if each.capture.kind != BENIGN or each.found("both")]
    rows = [
        [
            each.capture.path.name,
            each.capture.kind,
            f"{each.counts['final_flagged']:,} of {each.counts['final']:,}",
            *(kinds(each, mode) for mode in MODES),
        ]
        for each in sorted(notable, key=lambda each: each.capture.kind)
    ]
    print(markdown_table(["capture", "holds", "flows flagged", *MODES], rows), end="\n\n")
    for mode in MODES:
        noisy = sum(bool(each.found(mode)) for each in ordinary)
        print(f"{mode}: incidents on {noisy} of {len(ordinary)} ordinary captures")
    totals = sum((each.counts for each in ordinary), Counter[str]())
    for name in ("final", "provisional"):
        flagged, flows = totals[f"{name}_flagged"], totals[name]
        print(f"{name} verdicts: {flagged:,} of {flows:,} flagged ({flagged / flows:.2%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--models", type=Path, help="keep the folds' models here, and reuse them")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print_results(list(cross_validate(arguments.samples, arguments.folds, arguments.models)))
