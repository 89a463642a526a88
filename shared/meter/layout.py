"""The meter's state. A finished flow or a snapshot is a copy of its `FLOW` record."""

from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from ..by_reference import by_reference
from ..compiled import RecordArray
from ..packets.layout import ENDS, TCP_FLAGS

FORWARD, BACKWARD = 0, 1


class Event(IntEnum):
    """Why a row left the table."""

    SNAPSHOT = 0  # the flow is still open
    TIMEOUT = 1
    FIN = 2
    RST = 3
    REUSED = 4  # a new connection, or another kind of ICMP message, took the same key
    EVICTED = 5
    NEW_RECORDING = 6
    SHUTDOWN = 7


class Family(IntFlag):
    """The statistics that are kept only if a wanted feature needs them."""

    NONE = 0
    GAPS = 1
    FLAGS = 2
    ACTIVITY = 4
    BULK = 8
    HEADERS = 16


GAPS, FLAGS, ACTIVITY, BULKS, HEADERS = map(int, Family)

OPEN, ONE_FIN, BOTH_FINS, DONE = range(4)  # how far a TCP connection's goodbye has come

# `spread` is the sum of squared distances from the mean. The count is kept by the owner.
SERIES = np.dtype([("total", "f8"), ("least", "f8"), ("most", "f8"), ("spread", "f8")], align=True)

BULK = np.dtype(
    [
        ("seen", "i8"),
        ("run_start", "i8"),
        ("run_bytes", "u4"),
        ("run_packets", "u4"),
        ("bulks", "u4"),
        ("packets", "u4"),
        ("bytes", "i8"),
        ("time", "i8"),
    ],
    align=True,
)

# What a flow passes on to the next one under its key.
ORIGIN = np.dtype(
    [
        ("ends", ENDS),
        ("start", "i8"),
        ("connection_start", "i8"),
        ("hash", "u4"),
        ("id_reversed", "?"),  # the flow id faces the other way than the ends
        ("goodbye", "u1"),
    ],
    align=True,
)

# Fields come in groups of whole cache lines, so that an unwanted family is never loaded.
FLOW = np.dtype(
    [
        ("origin", ORIGIN),
        # every packet
        ("last", "i8"),
        ("packets", "i8", (2,)),
        ("judged_at", "i8"),  # in the table: the latest time for the next snapshot
        ("slot", "i4"),
        ("turns", "u4"),  # runs of payload from one side
        ("data_packets", "u4"),
        ("first_payload", "u2"),
        ("first_window", "u2"),
        ("backward_window", "u2"),
        ("flags_seen", "u1", (2,)),
        ("first_flags", "u1"),
        ("first_side", "u1"),
        ("fin_sides", "u1"),
        ("icmp_type", "u1"),
        ("icmp_code", "u1"),
        ("changed", "?"),  # since the last snapshot
        ("event", "u1"),
        ("least_header", "u1"),
        ("had_snapshot", "?"),
        ("talker", "u1"),  # the side that last sent payload, plus 1
        ("lengths", SERIES, (2,)),
        # GAPS
        ("gaps", SERIES),
        ("side_gaps", SERIES, (2,)),
        ("side_last", "i8", (2,)),
        ("subflow_gaps", "i8"),
        ("active_start", "i8"),
        # FLAGS
        ("flag_counts", "u4", (2, len(TCP_FLAGS))),
        # HEADERS and BULK
        ("header_bytes", "i8", (2,)),
        ("bulk", BULK, (2,)),
        # ACTIVITY
        ("busy_periods", "i8"),
        ("pauses", "i8"),
        ("active", SERIES),
        ("idle", SERIES),
    ],
    align=True,
)

# An index entry points to a flow (> 0), to the stub of a flow that timed out (< 0), or nowhere.
ENTRY = np.dtype([("hash", "u4"), ("slot", "i4")])

TIMER = np.dtype([("due", "i8"), ("before", "i4"), ("after", "i4")])

# The fields of `Dialect` that the kernels read.
SWITCHES = (
    "end",
    "bulk",
    "min_packets",
    "sorted_key",
    "restart_counts_forward",
    "closing_packet_ends_idle",
    "no_window",
    "first_payload_twice",
    "shuffled_first_flags",
    "first_direction_flags",
    "whole_ratio",
    "subflows",
)
_SETTINGS = ("flow_timeout", "idle_gap", "limit", "families", "takes_snapshots", "is_brief")
COUNTS = (
    "repeated_fins",
    "lone_packets",
    "stubs_dropped",
    "late_packets",
    "wrong_times",
    "new_recordings",
    "connected_packets",
    "one_way_packets",
)
STATE = np.dtype(
    [
        ("clock", "i8"),  # the latest packet time
        ("now", "i8"),  # trails the clock while timers fire
        ("next_due", "i8"),  # no timer is due before this
        ("flows", "i8"),
        ("stubs", "i8"),
        ("rows", "i8"),
        ("seeds", "u8", (4,)),
        ("events", "i8", (len(Event),)),
        *((name, "i8") for name in (*COUNTS, *SWITCHES, *_SETTINGS)),
    ],
    align=True,
)


@by_reference
class Table(NamedTuple):
    """Slots count from 1: flow 0 is the blank, stub 0 is scratch, and timer 0 heads its queue."""

    state: RecordArray
    index: RecordArray
    flows: RecordArray
    free_flows: RecordArray  # the slots from position `state.flows` on are free
    timeouts: RecordArray
    reviews: RecordArray
    stubs: RecordArray
    free_stubs: RecordArray
    stub_timeouts: RecordArray
    rows: RecordArray  # the output
