"""Evidence from flow records, which may be a sample, out of order, and without TCP's detail.

Rates and repetition cannot be trusted there, so only the model's verdicts count.
"""

import numpy as np

from ...shared.batch import FlowBatch
from ...shared.meter.layout import BACKWARD, FORWARD
from .evidence import EVIDENCE, FLAGGED, PROBE, SEEN, UNFINISHED

COLUMNS = ("flow_duration", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes")
_MOST_PADDING = 6  # the oldest dialect counts this much of a bare packet as payload
_LARGEST = 1e15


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
