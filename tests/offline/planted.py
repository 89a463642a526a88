"""Synthetic labelled records in which known columns decide the class."""

import numpy as np
import pandas as pd

from flowsieve.shared.features import FEATURES

PLANTED = {"fwd_packets", "bwd_len_max"}


def planted_flows(rows=1500, seed=0, flipped=0.0):
    """A flood has many forward packets, and a leak large replies. The port gives both away."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "timestamp": pd.Timestamp("2024-05-01") + pd.to_timedelta(rng.permutation(rows), "s"),
            "flow_duration": rng.integers(1, 10**7, rows),
            "fwd_packets": rng.integers(1, 100, rows),
            "bwd_packets": rng.integers(0, 100, rows),
            "bwd_len_max": rng.integers(0, 100, rows) * 14,
            "flow_iat_mean": rng.random(rows) * 1000,
            "icmp_type": -1,
        }
    )
    labels = np.select(
        [frame.fwd_packets > 80, frame.bwd_len_max > 1200], ["Flood", "Leak"], "BENIGN"
    )
    labels = np.where(rng.random(rows) < flipped, "BENIGN", labels)
    return frame.assign(dst_port=np.where(labels == "BENIGN", 443, 80), Label=labels)


def write(frame, path, dialect="fixed2022"):
    headings = {name: each.headings.get(dialect, name) for name, each in FEATURES.items()}
    frame.rename(columns=headings).to_csv(path, index=False)
    return path
