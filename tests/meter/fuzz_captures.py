"""Mutates small captures and reads them with every array access checked.

python tests/meter/fuzz_captures.py 1000000
"""

import io
import os
import random
import struct
import sys
from collections import Counter
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.append(str(Path(__file__).parents[1]))

from packet_builders import FRAMINGS, block, framed, icmp, ip, pcap, pcapng, tcp, udp, udp_datagram

from flowsieve.shared.errors import InputError
from flowsieve.shared.features import DIALECTS, Metering
from flowsieve.shared.meter import Meter
from flowsieve.shared.packets import Decoder
from flowsieve.shared.packets.capture import Capture
from flowsieve.shared.packets.streams import ByteStream, CutOff

AWKWARD = [0, 1, 4, 5, 6, 8, 17, 20, 44, 47, 0x45, 0x4F, 0x60, 0x7F, 0x80, 0xFF]
EXTENSIONS = b"\x2b\0" + bytes(6) + b"\x2c\0" + bytes(6) + b"\x11" + bytes(7)
PACKETS = [
    tcp(2),
    udp(),
    icmp(3, body=tcp(16)),
    ip("2001:db8::1", "2001:db8::2", 0, EXTENSIONS + udp_datagram(1, 2, 4)),
]


def mutate(data, rng, changes):
    data = bytearray(data)
    for _ in range(changes):
        at, choice = rng.randrange(len(data) + 1), rng.random()
        if choice < 0.65:
            data[at : at + 1] = [rng.choice(AWKWARD) if choice < 0.35 else rng.randrange(256)]
        elif choice < 0.8:
            word = rng.choice([0, 12, 16, 28, 0xFFFF, 0xFFFFFFFF, rng.randrange(200)])
            data[at & ~3 : (at & ~3) + 4] = struct.pack(rng.choice(["<I", ">I"]), word)
        elif choice < 0.9:
            data[at:at] = data[rng.randrange(at + 1) :][: rng.randrange(40)]
        else:
            del data[at:]
    return bytes(data)


def mutant(rng):
    """Half are damaged files; the rest are sound files of damaged and shortened frames."""
    packets = [(rng.random() * 200, packet) for packet in rng.sample(PACKETS, 3)]
    frames, damage_file = framed(packets, rng.choice(list(FRAMINGS))), rng.random() < 0.5
    if not damage_file:
        cut = [mutate(each.data, rng, 2)[: rng.randrange(2 * len(each.data))] for each in frames]
        frames = [
            each._replace(data=data, length=200) for each, data in zip(frames, cut, strict=True)
        ]
    order = rng.choice("<>")
    simple = block(3, struct.pack(f"{order}I", len(frames[0].data)) + frames[0].data, order)
    content = pcap(frames, order) if rng.random() < 0.5 else pcapng(frames, order, 9) + simple
    return mutate(content, rng, rng.randint(1, 4)) if damage_file else content


def fuzz(inputs):
    rng, outcomes = random.Random(0), Counter()
    stages = [
        (Decoder(dialect), Meter(Metering(name), snapshots=True, max_flows=50, batch_rows=16))
        for name, dialect in DIALECTS.items()
    ]
    for _ in range(inputs):
        content, (decoder, meter) = mutant(rng), rng.choice(stages)
        try:
            stream = ByteStream(io.BytesIO(content), "mutant")
            for frames in Capture(stream, rng.choice([64, 4096])):
                assert (
                    frames.places["offset"] + frames.places["captured"] <= len(frames.data)
                ).all()
                outcomes["rows"] += sum(map(len, meter.add(decoder.decode(*frames))))
            outcomes["whole"] += 1
        except (InputError, CutOff) as error:
            outcomes[type(error).__name__] += 1
        except Exception:
            print(f"failed on {content!r}")
            raise
    return outcomes + sum((Counter(decoder.skipped) for decoder, _ in stages), Counter())


if __name__ == "__main__":
    print(dict(fuzz(int(sys.argv[1]))))
