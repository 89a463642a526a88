import shutil
import subprocess
from collections import Counter, defaultdict
from dataclasses import replace
from ipaddress import ip_address

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.dns import DNS
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, rdpcap

from flowsieve.demo.traffic import (
    BruteForce,
    Framing,
    HostSweep,
    PortScan,
    SlowConnections,
    SynFlood,
    Traffic,
    write_capture,
    write_rules,
)
from flowsieve.shared.errors import InputError

ATTACKS = (
    PortScan("203.0.113.1", "10.0.0.1", start=5, size=40, seconds=2),
    HostSweep("203.0.113.2", "10.1.0.0/27", start=8, size=32, seconds=2, port=445),
    SynFlood("100.64.0.0/10", "10.0.0.2", start=10, size=50, seconds=1, answered=0.5),
    BruteForce("203.0.113.3", "10.0.0.3", start=1, size=3, seconds=5),
    SlowConnections("203.0.113.4", "10.0.0.4", start=1, size=3, seconds=2, held=25),
)
SMALL = Traffic(seed=3, seconds=40, rate=2, attacks=ATTACKS)
WHOLE = Framing(snap_length=None)


def all_packets(traffic):
    return np.concatenate(list(traffic.packets()))


def frames(path):
    with RawPcapReader(str(path)) as reader:
        return [(frame, about.wirelen) for frame, about in reader]


@pytest.fixture(scope="module", params=[False, True], ids=["ipv4", "ipv6"])
def dissected(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("traffic") / "whole.pcap"
    write_capture(path, SMALL, replace(WHOLE, ipv6=request.param))
    return rdpcap(str(path))


def test_checksums_and_lengths_are_those_that_scapy_works_out(dissected):
    for packet in dissected:
        rebuilt = Ether(bytes(packet))
        for layer in (IP, TCP, UDP, ICMP):
            if layer in rebuilt:
                del rebuilt[layer].chksum
        for layer in (ICMPv6EchoRequest, ICMPv6EchoReply):
            if layer in rebuilt:
                del rebuilt[layer].cksum
        assert bytes(rebuilt) == bytes(packet)
        ip_length = packet[IP].len if IP in packet else 40 + packet[IPv6].plen
        assert len(packet) == max(60, 14 + ip_length)


def test_tcp_numbers_follow_what_each_side_has_sent(dissected):
    expected = {}
    segments = [packet.payload for packet in dissected if TCP in packet]
    for ip in segments:
        tcp = ip[TCP]
        sender, listener = (
            (ip.src, tcp.sport, ip.dst, tcp.dport),
            (ip.dst, tcp.dport, ip.src, tcp.sport),
        )
        size = (ip.len - 20 if ip.version == 4 else ip.plen) - 4 * tcp.dataofs
        if not tcp.flags.S and not tcp.flags.R:
            assert tcp.seq == expected[sender]
        if tcp.flags.A:
            assert tcp.ack == expected[listener]
        expected[sender] = (tcp.seq + size + tcp.flags.S + tcp.flags.F) % 2**32
    assert len(segments) > 1000


def test_every_lookup_is_answered_for_the_name_asked(dissected):
    lookups = defaultdict(list)
    for packet in dissected:
        if DNS in packet and packet.time < Traffic.epoch + SMALL.seconds:
            lookups[packet[UDP].sport + packet[UDP].dport].append(packet[DNS])
    assert len(lookups) > 10
    for query, answer in lookups.values():
        assert (query.qr, answer.qr, query.id) == (0, 1, answer.id)
        assert answer.an[0].rrname == query.qd[0].qname


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
@pytest.mark.parametrize("framing", [WHOLE, Framing(None, pcapng=True, ipv6=True)])
def test_tshark_finds_no_fault(tmp_path, framing):
    written = write_capture(tmp_path / "a", replace(SMALL, rate=25), framing)
    checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
    fields = ["-Tfields", "-e_ws.col.Protocol", "-e_ws.expert.message"]
    command = ["tshark", "-n", "-r", tmp_path / "a", *checks, *fields]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == written.packets
    assert {"DNS", "TLSv1.3", "SSHv2", "TCP", "UDP"} <= {line.split("\t")[0] for line in lines}
    for fault in ("malformed", "checksum", "not captured", "out-of-order", "unseen"):
        assert not [line for line in lines if fault in line.lower()]


@settings(max_examples=10)
@given(
    seed=st.integers(0, 2**32), snap=st.integers(96, 700), pcapng=st.booleans(), ipv6=st.booleans()
)
def test_framing_changes_only_how_packets_are_stored(tmp_path_factory, seed, snap, pcapng, ipv6):
    folder, traffic = tmp_path_factory.mktemp("framing"), replace(SMALL, seed=seed)
    write_capture(folder / "whole", traffic, Framing(None, ipv6=ipv6))
    write_capture(folder / "cut", traffic, Framing(snap, pcapng, ipv6))
    assert frames(folder / "cut") == [(f[:snap], length) for f, length in frames(folder / "whole")]


def test_a_snap_length_that_would_cut_headers_is_refused():
    with pytest.raises(InputError, match="at least 96"):
        Framing(snap_length=64)


def test_the_seed_decides_the_bytes_and_a_limit_gives_their_start(tmp_path):
    def content(traffic, limit=None):
        written = write_capture(tmp_path / "a.pcap", traffic, max_packets=limit)
        assert written.packets == len(frames(tmp_path / "a.pcap"))
        assert limit in (None, written.packets)
        return (tmp_path / "a.pcap").read_bytes()

    assert content(SMALL) == content(SMALL) != content(replace(SMALL, seed=4))
    assert content(SMALL).startswith(content(SMALL, limit=777))


def test_busy_traffic_is_interleaved_in_time_order_with_a_heavy_tail():
    packets = all_packets(Traffic(seconds=200, rate=100, hosts=1000))
    assert (np.diff(packets["time"]) >= 0).all()
    assert packets["time"][-1] < 200e6
    assert packets["is_first"].sum() == pytest.approx(20_000, rel=0.05)
    ends = [
        packets[end].astype("u8") << 16 | packets[f"{end}_port"]
        for end in ("source", "destination")
    ]
    _, first, flow, sizes = np.unique(
        ends[0] * ends[1], return_index=True, return_inverse=True, return_counts=True
    )
    starts, stops = packets["time"][first], np.zeros(len(first), "i8")
    np.maximum.at(stops, flow, packets["time"])
    assert ((starts < 100e6) & (stops > 100e6)).sum() > 300
    assert (stops - starts > 120e6).sum() > 20
    assert sizes.max() > 100 * np.median(sizes)


def test_attacks_keep_to_their_hosts_time_and_size():
    packets = all_packets(replace(SMALL, rate=0))
    openings = packets[packets["is_first"]]
    assert len(openings) == sum(attack.size for attack in ATTACKS)
    scan = openings[openings["source"] == int(ip_address("203.0.113.1"))]
    assert sorted(scan["destination_port"]) == list(range(1, 41))
    assert 5e6 <= scan["time"].min() <= scan["time"].max() <= 7e6
    sweep = openings[openings["destination_port"] == 445]
    assert sorted(sweep["destination"] - int(ip_address("10.1.0.0"))) == list(range(32))


@pytest.mark.parametrize("attacker", ["203.0.113.9", "100.64.0.0/24"])
def test_every_packet_of_an_unanswered_flood_is_a_flow_of_its_own(attacker):
    packets = all_packets(Traffic(rate=0, attacks=(SynFlood(attacker, "10.0.0.1", size=50_000),)))
    assert len(set(zip(packets["source"], packets["source_port"], strict=True))) == 50_000
    assert len(packets) == 50_000


def test_no_traffic_is_an_empty_capture(tmp_path):
    assert write_capture(tmp_path / "a.pcap", Traffic(rate=0)).packets == 0
    assert frames(tmp_path / "a.pcap") == []


@pytest.mark.parametrize("framing", [Framing(), Framing(ipv6=True)], ids=["ipv4", "ipv6"])
def test_the_rules_label_each_attempt_and_nothing_else(tmp_path, flowsieve, framing):
    written = write_capture(tmp_path / "a.pcap", SMALL, framing)
    write_rules(tmp_path / "rules.csv", SMALL, framing)
    rows = flowsieve("flows", tmp_path / "a.pcap", "--labels", tmp_path / "rules.csv").stdout
    labels = Counter(row.rpartition(",")[2] for row in rows.splitlines()[1:])
    attempts = {attack.label: attack.size for attack in ATTACKS}
    assert labels == {**attempts, "BENIGN": written.conversations - sum(attempts.values())}
