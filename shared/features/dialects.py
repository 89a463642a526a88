"""The four CICFlowMeter dialects, as one table of switches over one algorithm."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from ..errors import InputError

MICROS = 1_000_000
LONGEST_TIMEOUT_S = 86_400
DEFAULT_MAX_FLOWS = 1_000_000


class FlowEnd(IntEnum):
    """Which TCP packets end a flow before its time-out."""

    FIRST_FIN = 0
    BACKWARD_FIN_OR_RST = 1
    NEW_SYN_AFTER_GOODBYE = 2


class Subflows(IntEnum):
    """What the subflow columns divide by."""

    ONE = 0
    LONG_GAPS = 1
    PACKETS = 2


class Bulk(IntEnum):
    """Which side a bulk transfer is booked to."""

    NONE = 0
    ALL_BACKWARD = 1
    PER_DIRECTION = 2


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What one dataset's meter did. Many switches are its faults, which models have learnt."""

    name: str
    padding_is_payload: bool
    icmp_has_flows: bool  # otherwise an ICMP error passes for the packet that it quotes
    no_window: int
    sorted_key: bool  # otherwise the flow id faces the way of the first packet seen
    end: FlowEnd
    restart_counts_forward: bool  # otherwise a restarted flow's first packet keeps its direction
    min_packets: int
    first_payload_twice: bool
    shuffled_first_flags: bool  # the flag counts describe the first packet, under wrong headings
    first_direction_flags: bool  # PSH and URG by direction describe the first packet
    whole_ratio: bool
    bulk: Bulk
    subflows: Subflows
    closing_packet_ends_idle: bool
    clock: Literal["12-hour", "am-pm", "iso"]
    label_heading: str
    no_label: str


_CIC2017 = Dialect(
    name="cic2017",
    padding_is_payload=True,
    icmp_has_flows=False,
    no_window=-1,
    sorted_key=True,
    end=FlowEnd.FIRST_FIN,
    restart_counts_forward=True,
    min_packets=2,
    first_payload_twice=True,
    shuffled_first_flags=True,
    first_direction_flags=True,
    whole_ratio=True,
    bulk=Bulk.NONE,
    subflows=Subflows.ONE,
    closing_packet_ends_idle=False,
    clock="12-hour",
    label_heading=" Label",
    no_label="No Label",
)
_CIC2018 = replace(_CIC2017, name="cic2018", padding_is_payload=False, label_heading="Label")
_V4 = replace(
    _CIC2018,
    name="v4",
    no_window=0,
    sorted_key=False,
    end=FlowEnd.BACKWARD_FIN_OR_RST,
    shuffled_first_flags=False,
    bulk=Bulk.ALL_BACKWARD,
    subflows=Subflows.LONG_GAPS,
    closing_packet_ends_idle=True,
    clock="am-pm",
    no_label="NeedManualLabel",
)
_FIXED2022 = replace(
    _V4,
    name="fixed2022",
    icmp_has_flows=True,
    end=FlowEnd.NEW_SYN_AFTER_GOODBYE,
    restart_counts_forward=False,
    min_packets=1,
    first_payload_twice=False,
    first_direction_flags=False,
    whole_ratio=False,
    bulk=Bulk.PER_DIRECTION,
    subflows=Subflows.PACKETS,
    clock="iso",
)

DIALECTS = {dialect.name: dialect for dialect in (_CIC2017, _CIC2018, _V4, _FIXED2022)}
DEFAULT_DIALECT = _FIXED2022.name

# Under `shuffled_first_flags`: the heading's flag -> the flag that the column really holds.
SHUFFLED_FLAGS = {
    "fin": "rst",
    "syn": "psh",
    "rst": "ece",
    "psh": "syn",
    "ack": "ack",
    "urg": "fin",
    "cwr": "urg",
    "ece": "cwr",
}


@dataclass(frozen=True)
class Metering:
    """All that decides the rows of a capture. A model freezes it. Times are in seconds."""

    dialect: str = DEFAULT_DIALECT
    flow_timeout: float = 120.0
    idle_gap: float = 5.0

    def __post_init__(self) -> None:
        if self.dialect not in DIALECTS:
            raise InputError(f"unknown dialect {self.dialect!r}: choose from {', '.join(DIALECTS)}")
        for name, seconds in (("flow time-out", self.flow_timeout), ("idle gap", self.idle_gap)):
            if not 0 < seconds <= LONGEST_TIMEOUT_S:
                raise InputError(
                    f"the {name} must be over 0 and at most {LONGEST_TIMEOUT_S} s, not {seconds}"
                )

    @property
    def switches(self) -> Dialect:
        return DIALECTS[self.dialect]
