"""Notices a sensor that sees every packet twice, as when both ports of a path are mirrored."""

from ..compiled import Record, RecordArray, kernel, step
from .layout import PacketBatch

_SAMPLE = 256  # from each batch
_LOOK_BACK = 16
_COPY_DELAY = 5_000  # microseconds; a retransmission takes longer


class Copies:
    def __init__(self) -> None:
        self.checked = self.found = 0

    def sample(self, packets: PacketBatch) -> None:
        sample = packets[:_SAMPLE]
        self.checked += len(packets)
        self.found += _count_copies(sample) * len(packets) // max(len(sample), 1)


@kernel
def _count_copies(packets: RecordArray) -> int:
    copies = 0
    for at in range(len(packets)):
        for earlier in range(max(0, at - _LOOK_BACK), at):
            if _is_copy(packets[at], packets[earlier]):
                copies += 1
                break
    return copies


@step
def _is_copy(packet: Record, other: Record) -> bool:
    return (
        packet.fingerprint == other.fingerprint
        and packet.payload == other.payload
        and packet.flags == other.flags
        and packet.ends.src_low == other.ends.src_low
        and packet.ends.dst_low == other.ends.dst_low
        and packet.ends.src_port == other.ends.src_port
        and packet.ends.dst_port == other.ends.dst_port
        and abs(packet.time - other.time) <= _COPY_DELAY
    )
