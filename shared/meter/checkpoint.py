"""A meter's open flows as plain records, and a meter that carries on from them.

No slot, link or hash is taken from a checkpoint: the table is built anew, so that a damaged one
can give wrong flows but never a wild index.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import RecordArray, kernel
from ..errors import InputError
from ..features import Metering
from .keys import find, hash_ends
from .layout import BACKWARD, FLOW, ORIGIN, Table
from .meter import Meter
from .timers import first_slot

OPEN_FLOW = np.dtype(
    [("flow", FLOW), ("due", "i8"), ("review_due", "i8"), ("review_place", "i4")], align=True
)
STUB = np.dtype([("origin", ORIGIN), ("due", "i8")], align=True)


class Checkpoint(NamedTuple):
    clock: int
    flows: np.ndarray  # of OPEN_FLOW; like the stubs, in the order in which they time out
    stubs: np.ndarray  # of STUB


def save(meter: Meter) -> tuple[Checkpoint, np.ndarray]:
    """The checkpoint, and the slot of each flow in it. Take it straight after `advance`."""
    table, state = meter._table, meter._state
    assert meter._held is None
    assert not state["rows"]
    slots, reviewed = (_queue(each, state["flows"]) for each in (table.timeouts, table.reviews))
    places = np.zeros(slots.max(initial=0) + 1, np.int32)
    places[reviewed] = np.arange(len(reviewed))
    flows = np.zeros(len(slots), OPEN_FLOW)
    flows["flow"], flows["due"] = table.flows.take(slots), table.timeouts["due"][slots]
    flows["review_due"], flows["review_place"] = table.reviews["due"][slots], places[slots]
    flows["flow"]["slot"] = flows["flow"]["origin"]["hash"] = 0

    stub_slots = _queue(table.stub_timeouts, state["stubs"])
    stubs = np.zeros(len(stub_slots), STUB)
    stubs["origin"] = table.stubs.take(stub_slots)
    stubs["due"], stubs["origin"]["hash"] = table.stub_timeouts["due"][stub_slots], 0
    return Checkpoint(int(state["clock"]), flows, stubs), slots


def restore(checkpoint: Checkpoint, metering: Metering, max_flows: int) -> Meter:
    """A meter with snapshots and every feature. The checkpoint's flows get slots 1, 2, 3..."""
    flows, stubs = checkpoint.flows, checkpoint.stubs
    packets = flows["flow"]["packets"]
    if (flows["flow"]["first_side"] > BACKWARD).any() or (packets < 0).any():
        raise InputError("the checkpoint holds an impossible flow")
    meter = Meter(metering, snapshots=True, max_flows=max(max_flows, len(flows) + len(stubs)))
    table, state = meter._table, meter._state
    state["clock"] = state["now"] = checkpoint.clock
    state["flows"], state["stubs"] = len(flows), len(stubs)
    state["next_due"] = np.iinfo(np.int64).min  # the first timer to fire works it out

    slots, stub_slots = np.arange(1, len(flows) + 1), np.arange(1, len(stubs) + 1)
    table.flows[slots], table.stubs[stub_slots] = flows["flow"], stubs["origin"]
    table.flows["slot"][slots] = slots
    reviewed = np.flatnonzero(flows["flow"]["changed"])
    reviewed = reviewed[flows["review_place"][reviewed].argsort()]
    _link(table.timeouts, slots, flows["due"])
    _link(table.reviews, slots[reviewed], flows["review_due"][reviewed])
    _link(table.stub_timeouts, stub_slots, stubs["due"])
    if not _index_all(table, state["seeds"]):
        raise InputError("the checkpoint holds a flow twice")
    return meter


def _queue(timers: np.ndarray, most: int) -> np.ndarray:
    slots = np.empty(most, np.int64)
    return slots[: _walk(timers, slots)]


@kernel
def _walk(timers: RecordArray, slots: np.ndarray) -> int:
    count, slot = 0, first_slot(timers)
    while slot:
        slots[count] = slot
        count, slot = count + 1, timers[slot].after
    return count


def _link(timers: np.ndarray, slots: np.ndarray, dues: np.ndarray) -> None:
    ring = np.append(0, slots)
    timers["due"][slots] = dues
    timers["before"][ring], timers["after"][ring] = np.roll(ring, 1), np.roll(ring, -1)


@kernel
def _index_all(table: Table, seeds: np.ndarray) -> bool:
    state = table.state[0]
    for slot in range(-state.stubs, state.flows + 1):
        if slot:
            origin = table.flows[slot].origin if slot > 0 else table.stubs[-slot]
            origin.hash = hash_ends(origin.ends, seeds)
            entry = table.index[find(table, origin.ends, origin.hash)]
            if entry.slot:
                return False
            entry.hash, entry.slot = origin.hash, slot
    return True
