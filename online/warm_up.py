"""Loads or compiles the kernels before a live source starts, so that no packet waits for that."""

from ipaddress import ip_network

import numpy as np

from ..shared.meter import Meter
from ..shared.model import Bundle
from ..shared.packets.layout import PACKET
from .incidents import Incidents
from .judge import Judge, new_ledger
from .outputs.eve import flow_events


def warm_up(bundle: Bundle) -> None:
    if bundle.metering is None:
        return
    packets = np.zeros(2, PACKET)
    packets["ends"]["protocol"] = 17
    meter = Meter(bundle.metering, snapshots=True, max_flows=1)
    incidents = Incidents(bundle, [ip_network("::1")])
    for batch in (*meter.add(packets), *meter.advance(1), *meter.snapshot(), *meter.finish()):
        judged = Judge(bundle).metered(batch, new_ledger(1))
        assert judged.evidence is not None
        assert judged.verdicts is not None
        list(incidents.take(judged.evidence))
        list(flow_events(judged.verdicts))
