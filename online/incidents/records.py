"""Evidence from flow records, which may be a sample, out of order, and without TCP's detail.

Rates and repetition cannot be trusted there, so only the model's verdicts count.
"""

import numpy as np

from ...shared.batch import FlowBatch
from ...shared.features import MICROS
from ...shared.meter.layout import BACKWARD, FORWARD
from .evidence import EVIDENCE, FLAGGED, PROBE, SEEN, UNFINISHED, Evidence

COLUMNS = ("flow_duration", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes")
_MOST_PADDING = 6  # the oldest dialect counts this much of a bare packet as payload
_LARGEST = 1e15
SORTED_AT_ONCE = 250_000
_FAR_BACK = 600 * MICROS


def report_records(
    batch: FlowBatch,
    ends: np.ndarray,
    ids: np.ndarray,
    scores: np.ndarray,
    odds: np.ndarray,
    flagged: np.ndarray,
) -> np.ndarray:
    def amount(name: str) -> np.ndarray:
        values = batch[name] if name in batch else np.zeros(len(batch))
        return np.where((values >= 0) & (values < _LARGEST), values, 0).astype(np.int64)

    reports = np.zeros(len(batch), EVIDENCE)
    reports["ends"], reports["id"], reports["score"], reports["odds"] = ends, ids, scores, odds
    reports["time"] = reports["start"] = batch.columns.get("timestamp", 0)
    reports["last"] = reports["start"] + amount("flow_duration")
    for side, prefix in ((FORWARD, "fwd"), (BACKWARD, "bwd")):
        reports["packets"][:, side] = amount(f"{prefix}_packets")
        reports["bytes"][:, side] = amount(f"{prefix}_bytes")
    packets = reports["new_packets"] = amount("fwd_packets") + amount("bwd_packets")
    is_bare = (packets > 0) & (amount("fwd_bytes") + amount("bwd_bytes") <= _MOST_PADDING * packets)
    reports["traits"] = SEEN | flagged * (FLAGGED | is_bare * (PROBE | UNFINISHED))
    return reports


class Sorter:
    """Puts the evidence of a file in time order, as far as bounded memory allows."""

    def __init__(self) -> None:
        self.went_back = False
        self._waiting: list[Evidence] = []
        self._clock = np.iinfo(np.int64).min // 2

    def add(self, evidence: Evidence | None) -> Evidence | None:
        self._waiting += [evidence] if evidence else []
        is_full = sum(len(each.reports) for each in self._waiting) >= SORTED_AT_ONCE
        return self.release() if is_full else None

    def release(self) -> Evidence | None:
        if not self._waiting:
            return None
        evidence, self._waiting = Evidence.in_time_order(self._waiting), []
        times = evidence.reports["time"]
        # Meters write a flow when it ends, so a little overlap is usual. More is a new recording.
        if times[0] < self._clock - _FAR_BACK:
            self.went_back = True
        else:
            np.maximum(times, self._clock, out=times)
        self._clock = int(times[-1])
        return evidence._replace(clock=self._clock)
