"""Small bundles built without the trainer."""

import numpy as np

from flowsieve.shared.features import Metering
from flowsieve.shared.model import PERCENTILES, Bundle, Input, Reference
from flowsieve.shared.model.trees import LEAF, Trees


def trees(nodes, n_inputs, baseline=(0.0,)):
    inputs, values = zip(*nodes, strict=True)
    arrays = {
        "input": np.array(inputs, np.int32),
        "value": np.array(values, float),
        "baseline": np.array(baseline, float),
    }
    return Trees(arrays, n_inputs)


def small_bundle(**changes):
    """Flags flows of at most 2 forward packets. Of those, the ones over 100 µs are `slow`."""
    parts = {
        "inputs": (Input.flow_feature("fwd_packets"), Input.flow_feature("flow_duration")),
        "metering": Metering(),
        "threshold": 0.5,
        "search": "none",
        "learner": "boost",
        "classes": ("fast", "slow"),
        "detector": trees([(0, 2), (LEAF, 3), (LEAF, -3)], 2),
        "classifier": trees([(LEAF, 0), (1, 100), (LEAF, -1), (LEAF, 1)], 2, (0, 0)),
        "reference": Reference(np.zeros((2, len(PERCENTILES)), "f4"), np.zeros(len(PERCENTILES))),
    }
    return Bundle(**parts | changes)
