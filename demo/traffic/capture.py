"""Writing traffic to a capture file, and the rules that label it."""

from dataclasses import dataclass

from ...shared.batch import BENIGN
from ...shared.files import PathLike, replacing
from .containers import file_header
from .dialogue import MICROSECONDS
from .frames import Framing, encode
from .schedule import Traffic

_PACKETS_AT_ONCE = 1 << 15
_USUAL = Framing()


@dataclass
class Written:
    packets: int = 0
    conversations: int = 0  # a meter that cuts long conversations finds a few more flows
    seconds: float = 0.0


def write_capture(
    path: PathLike, traffic: Traffic, framing: Framing = _USUAL, max_packets: int | None = None
) -> Written:
    """Write until the traffic's time is up, or `max_packets` are written."""
    written = Written()
    with replacing(path) as stream:
        stream.write(file_header(framing.pcapng, framing.snap_length))
        for due in traffic.packets():
            due = due if max_packets is None else due[: max_packets - written.packets]
            for first in range(0, len(due), _PACKETS_AT_ONCE):
                packets = due[first : first + _PACKETS_AT_ONCE]
                stream.write(encode(packets, framing, traffic.epoch).data)
                written.packets += len(packets)
                written.conversations += int(packets["is_first"].sum())
                written.seconds = int(packets["time"][-1]) / MICROSECONDS
            if written.packets == max_packets:
                break
    return written


def write_rules(path: PathLike, traffic: Traffic, framing: Framing = _USUAL) -> None:
    """Label each attack by its attacker and target, and everything else as benign."""
    rows = [
        f"{attack.label},{framing.network(attack.attacker)},{framing.network(attack.target)}"
        for attack in traffic.attacks
    ]
    with replacing(path) as stream:
        stream.write("\n".join(["label,src,dst", *rows, f"{BENIGN},,", ""]).encode())
