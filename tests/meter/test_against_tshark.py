"""Packets and payload bytes of each conversation in the sample captures, against tshark's.

Where tshark sees more than the meter is meant to, `conversation` applies the documented rule.
"""

import shutil
import subprocess
from collections import Counter, defaultdict
from itertools import islice

import pytest

from flowsieve import Flows, InputError

FIELDS = [
    *("frame.protocols", "ip.src", "ip.dst", "ip.len", "ip.hdr_len", "ip.flags.mf"),
    *("ipv6.src", "ipv6.dst", "ipv6.plen", "ipv6.fraghdr.more"),
    *("tcp.srcport", "tcp.dstport", "tcp.len", "tcp.hdr_len"),
    *("udp.srcport", "udp.dstport", "udp.length"),
]
PROTOCOLS = {"tcp": 6, "udp": 17, "icmp": 1, "icmpv6": 58}


def conversation(packet):
    """The packet's conversation and payload, or None if it is in no flow."""
    layers, depth, network = packet["frame.protocols"][0].split(":"), Counter(), None
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        depth[layer] += 1
        if layer in ("radiotap", "pwethcw"):  # not read: 802.11, and Ethernet inside MPLS
            return None
        if layer in ("ip", "ipv6"):
            network = layer
        # The outermost transport counts, unless it carries mirrored traffic.
        elif layer in PROTOCOLS and following not in ("vxlan", "geneve"):
            break
    else:
        return None

    def field(name, of):
        return packet[name][depth[of] - 1]

    hosts = field(f"{network}.src", network), field(f"{network}.dst", network)
    if layer.startswith("icmp"):  # no ports and no payload
        return (PROTOCOLS[layer], *sorted((host, 0) for host in hosts)), 0
    ports = (int(field(f"{layer}.{end}port", layer)) for end in ("src", "dst"))
    header = int(field("tcp.hdr_len", "tcp")) if layer == "tcp" else 8
    # The IP header's length counts, for a first fragment too and whatever PPPoE's says.
    if network == "ip" and (field("ip.flags.mf", "ip") == "1" or "pppoes" in layers):
        payload = int(field("ip.len", "ip")) - int(field("ip.hdr_len", "ip")) - header
    elif layer == "tcp":
        payload = int(field("tcp.len", "tcp"))
    elif packet["ipv6.fraghdr.more"][0] == "1":
        payload = int(field("ipv6.plen", "ipv6")) - 8 - header
    else:
        payload = int(field("udp.length", "udp")) - 8
    return (PROTOCOLS[layer], *sorted(zip(hosts, ports, strict=True))), payload


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_conversations_agree(samples, tmp_path):
    captures = sorted(p for n in ("captures", "everyday") for p in (samples / n).glob("*.*cap*"))
    subprocess.run(["mergecap", "-a", "-w", tmp_path / "all.pcapng", *captures], check=True)
    options = ["ip.defragment:FALSE", "ipv6.defragment:FALSE", "tcp.desegment_tcp_streams:FALSE"]
    command = ["tshark", "-n", "-r", tmp_path / "all.pcapng", "-T", "fields"]
    command += [f"-o{option}" for option in options] + [f"-e{name}" for name in FIELDS]
    lines = iter(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    )
    differences, compared = [], 0
    for capture in captures:
        flows, ours, theirs = (
            Flows(capture, max_flows=20_000),
            defaultdict(Counter),
            defaultdict(Counter),
        )
        try:
            rows = list(flows.to_pandas().itertuples())
        except InputError:
            rows = []
        for row in rows:
            key = row.protocol, *sorted([(row.src_ip, row.src_port), (row.dst_ip, row.dst_port)])
            ours[key].update(
                packets=row.fwd_packets + row.bwd_packets, bytes=row.fwd_bytes + row.bwd_bytes
            )
        summary = flows.stream.account().summary()
        assert sum(each["packets"] for each in ours.values()) == summary["packets_metered"]
        for line in islice(lines, summary["packets"]):
            packet = dict(zip(FIELDS, (cell.split(",") for cell in line.split("\t")), strict=True))
            if found := conversation(packet):
                key, payload = found
                theirs[key].update(packets=1, bytes=payload)
        compared += len(theirs)
        keys = ours.keys() | theirs.keys()
        differences += [(capture.name, k, ours[k], theirs[k]) for k in keys if ours[k] != theirs[k]]
    print(f"{compared} conversations in {len(captures)} captures")
    assert next(lines, None) is None
    assert not differences, "\n".join(map(str, differences))
