"""The records that pass from the capture reader to the decoder, and on to the meter."""

from enum import IntEnum

import numpy as np

ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58

TCP_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")  # from the lowest bit
FIN, SYN, RST, PSH, ACK = (1 << bit for bit in range(5))

# Where one captured frame lies in a buffer. Times are microseconds since 1970 throughout.
FRAME = np.dtype(
    [("time", "i8"), ("offset", "i8"), ("captured", "i4"), ("length", "u4"), ("link", "i4")],
    align=True,
)

# Who talks to whom. Addresses are split into words as `shared.addresses` describes.
ENDS = np.dtype(
    [
        ("src_high", "u8"),
        ("src_low", "u8"),
        ("dst_high", "u8"),
        ("dst_low", "u8"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("protocol", "u1"),
    ],
    align=True,
)

PACKET = np.dtype(
    [
        ("ends", ENDS),
        ("time", "i8"),
        ("fingerprint", "u4"),  # differs between packets of a flow, but not between two copies
        ("payload", "u2"),
        ("window", "u2"),
        ("header", "u1"),
        ("flags", "u1"),
        ("icmp_type", "u1"),
        ("icmp_code", "u1"),
        ("has_data", "?"),  # `payload` may be only padding
    ],
    align=True,
)

PacketBatch = np.ndarray  # of PACKET


class Fate(IntEnum):
    """What became of a frame: it was kept, or skipped for one of these reasons."""

    KEPT = 0
    NON_IP = 1
    OTHER_PROTOCOL = 2
    FRAGMENT = 3
    TRUNCATED = 4
    MALFORMED = 5
    UNSUPPORTED_LINK = 6
    FILTERED = 7
    STOPPED = 8  # read ahead of a replay that was then stopped
