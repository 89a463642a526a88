"""Synthetic attacks and their benign look-alikes, under a model that sees only large requests."""

import ctypes.util
import json
import random
from ipaddress import ip_address

import numpy as np
import pytest
from packet_builders import (
    ACK,
    CLIENT,
    PSH,
    RST,
    SERVER,
    SYN,
    connection,
    icmp,
    tcp,
    udp,
    write_pcap,
)
from watching import notices, watch

from flowsieve import Flows, InputError
from flowsieve.demo import traffic
from flowsieve.online.identity import community_ids
from flowsieve.online.incidents import Merger
from flowsieve.online.incidents.evidence import EVIDENCE, Evidence
from flowsieve.shared.addresses import to_words
from flowsieve.shared.packets.layout import ENDS

SIZES = random.Random(0).choices(range(300, 30_000), k=3000)
RANDOM_PORTS = random.Random(0).choices(range(65_536), k=8000)


def connections(count, every, talk, port=80, **options):
    ends = ((CLIENT, 10_000 + n, SERVER, port) for n in range(count))
    return [
        p for n, each in enumerate(ends) for p in connection(n * every, each, talk(n), **options)
    ]


def refused(count, every, port):
    ends = [(n * every, (CLIENT, 10_000 + n, SERVER, port(n))) for n in range(count)]
    tries = [(time, tcp(SYN, ends=each)) for time, each in ends]
    return tries + [(time + 1e-4, tcp(RST | ACK, ends=each, back=True)) for time, each in ends]


def probes(count, every, ends, make=lambda ends: tcp(SYN, ends=ends)):
    return [(n * every, make(ends(n))) for n in range(count)]


def datagram(ends):
    return udp(ends=ends)


def anywhere(n):
    return str(ip_address((n + 1) * 2654435761 % (90 << 24) + (11 << 24)))


PORT_SCAN = refused(200, 0.01, lambda n: n + 1)
LARGE_REQUESTS = connections(12, 3, lambda n: (3100 + 200 * n, SIZES[n]))

ATTACKS = {
    "refused ports": ("port scan", 200, PORT_SCAN),
    "a port every 20 s": ("port scan", 40, refused(40, 20, lambda n: n + 1)),
    "udp ports": (
        "port scan",
        50,
        probes(50, 1, lambda n: (CLIENT, 50000, SERVER, n + 1), datagram),
    ),
    "ipv6 ports": (
        "port scan",
        50,
        probes(50, 0.1, lambda n: ("fd00::1", 50000, "fd00::2", n + 1)),
    ),
    "pings": ("host sweep", 40, [(n / 10, icmp(8, dst=f"10.0.7.{n + 1}")) for n in range(40)]),
    "a worm": ("host sweep", 400, probes(400, 0.05, lambda n: (CLIENT, 50000, anywhere(n), 445))),
    "one source": ("flood", 2000, probes(2000, 0.001, lambda n: (CLIENT, 2000 + n, SERVER, 80))),
    "forged sources": ("flood", 2000, probes(2000, 0.001, lambda n: (anywhere(n), 9, SERVER, 80))),
    "random ports": (
        "flood",
        8000,
        probes(8000, 0.0001, lambda n: (CLIENT, 2000 + n, SERVER, RANDOM_PORTS[n])),
    ),
    "one flow of pings": ("flood", 1, [(n / 1000, icmp(8)) for n in range(4000)]),
    "requests": ("request flood", 600, connections(600, 0.004, lambda n: (80 + n % 9, 900))),
    "kept alive": (
        "request flood",
        8,
        connections(8, 0.01, lambda n: (80, 900) * 200, pace=0.001),
    ),
    "held open": (
        "slow denial of service",
        100,
        [*connections(100, 0.01, lambda n: (60,), closes=False), (5, udp())],
    ),
    "ssh": ("brute force", 15, connections(15, 4, lambda n: (40, 40, 1500, 1200, 90, 50), 22)),
    "ftp elsewhere": (
        "brute force",
        30,
        connections(30, 1, lambda n: (0, 30, 12, 34, 14 + n % 3, 22), 12121),
    ),
    "web logins": ("brute force", 40, connections(40, 0.3, lambda n: (200 + n * 7 % 5, 412))),
    "flagged flows": ("web attack", 12, LARGE_REQUESTS),
}

LOOK_ALIKES = {
    "a crawl": connections(1000, 0.002, lambda n: (100 + n % 20, SIZES[n])),
    "equal pages in turn": connections(500, 0.002, lambda n: (100, 5000), pace=0.0002),
    "downloads": connections(60, 0.01, lambda n: (100, 1400, 0, 1400), closes=False),
    "a health check": connections(300, 0.1, lambda n: (80, 150)),
    "a flagged health check": connections(100, 1, lambda n: (3100, 150)),
    "a banner check": connections(100, 1, lambda n: (0, 40), 22),
    "a job each minute": connections(50, 60, lambda n: (40, 40, 1500, 1200), 22),
    "retries": refused(1000, 0.005, lambda n: 8080),
    "silent retries": probes(200, 0.2, lambda n: (CLIENT, 2000 + n, SERVER, 443)),
    "look-ups": [
        (n / 1000 + back / 2000, udp(40, back=back, ends=(CLIENT, 2000 + n, SERVER, 53)))
        for n in range(3000)
        for back in (False, True)
    ],
    "peers": probes(500, 0.05, lambda n: (CLIENT, 6881, anywhere(n), 1024 + SIZES[n]), datagram),
    "traceroute": probes(90, 0.01, lambda n: (CLIENT, 2000 + n, SERVER, 33434 + n), datagram),
    "a few flagged among many": connections(
        2000, 0.1, lambda n: (90 if SIZES[n] % 4 else 3100, SIZES[n])
    ),
}


@pytest.fixture
def watch_packets(tmp_path, model):
    def run(packets, **settings):
        capture = write_pcap(tmp_path / "in.pcap", packets)
        return watch(capture, tmp_path, **{"model": model} | settings)

    return run


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_incident_of_its_kind(watch_packets, name):
    kind, flows, packets = ATTACKS[name]
    summary, events = watch_packets(packets)
    (closed,) = notices(events, "closed")
    assert (summary["incidents"], len(notices(events, "open")), closed["kind"]) == (1, 1, kind)
    assert 0.7 * flows <= int(closed["flows"]) <= flows
    assert len(events) <= 4


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_benign_work_raises_nothing(watch_packets, name):
    assert watch_packets(LOOK_ALIKES[name])[1] == []


def test_attacks_are_found_in_a_hundred_times_as_much_ordinary_traffic(tmp_path):
    attacks = (
        traffic.PortScan("203.0.113.1", "10.0.0.5", start=10, size=300),
        traffic.SynFlood("100.64.0.0/10", "10.0.0.8", start=60, size=1500, seconds=5),
    )
    traffic.write_capture(tmp_path / "in.pcap", traffic.Traffic(7, 100, rate=100, attacks=attacks))
    summary, events = watch(tmp_path / "in.pcap", tmp_path)
    assert summary["packets"] > 100 * 2000
    found = [(each["kind"], each["targets"]) for each in notices(events, "closed")]
    assert sorted(found) == [("flood", "10.0.0.8"), ("port scan", "10.0.0.5")]


def test_every_port_and_very_many_sources_are_each_one_incident(tmp_path):
    attacks = (
        traffic.PortScan("203.0.113.1", "10.0.0.5", size=65_535),
        traffic.SynFlood("100.64.0.0/10", "10.0.0.8", size=300_000),
    )
    traffic.write_capture(
        tmp_path / "in.pcap", traffic.Traffic(seconds=20, rate=0, attacks=attacks)
    )
    _, events = watch(tmp_path / "in.pcap", tmp_path, max_flows=50_000)
    flood, scan = sorted(notices(events, "closed"), key=lambda each: each["kind"])
    assert (scan["port_count"], scan["flows"], flood["flows"]) == ("65535", "65535", "300000")
    assert int(flood["source_count"]) == pytest.approx(300_000, rel=0.1)


def test_a_later_verdict_replaces_an_earlier_one(watch_packets):
    def turn(time, size, back):
        ends = ((CLIENT, 10_000 + n, SERVER, 80) for n in range(20))
        return [(time, tcp(PSH | ACK, size, back=back, ends=each)) for each in ends]

    waits = connections(20, 0, lambda n: (50,), closes=False)
    waits += [each for time in range(3, 60, 3) for each in turn(time, 5, False)]
    assert watch_packets(waits)[1] == []  # twenty connections, however often they are judged
    more = [
        p
        for n in range(20)
        for p in connection(70, (CLIENT, 20_000 + n, SERVER, 80), (50,), closes=False)
    ]
    assert watch_packets([*waits, *more, (75, udp())])[0]["incidents"] == 1
    assert watch_packets([*waits, *turn(62, 900, True), *more, (75, udp())])[1] == []


def test_an_incident_closes_when_it_has_been_quiet_and_a_new_one_opens_later(watch_packets):
    again = [(time + 4000, packet) for time, packet in PORT_SCAN]
    _, events = watch_packets(PORT_SCAN + again)
    states = [event["alert"]["metadata"]["incident_state"][0] for event in events]
    assert [state for state in states if state != "update"] == ["open", "closed"] * 2
    assert len({each["incident_id"] for each in notices(events, "closed")}) == 2


def test_an_alert_follows_eve_field_by_field(watch_packets):
    event = watch_packets(LARGE_REQUESTS)[1][0]
    metadata = event["alert"].pop("metadata")
    ends = {"src_ip": CLIENT, "dest_ip": SERVER, "src_port": 10_000, "dest_port": 80}
    assert 0 < event.pop("flow_id") < 1 << 51
    assert event.pop("community_id") == metadata["community_ids"][0]
    assert event == {
        "timestamp": "2023-11-14T22:13:33.500000+0000",
        "event_type": "alert",
        **ends,
        "proto": "TCP",
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": 1900007,
            "rev": 1,
            "signature": "FLOWSIEVE web attack",
            "category": "Web Application Attack",
            "severity": 1,
        },
        "flow": {
            "pkts_toserver": 5,
            "pkts_toclient": 3,
            "bytes_toserver": 3100,
            "bytes_toclient": SIZES[0],
            "start": "2023-11-14T22:13:20.000000+0000",
            **ends,
        },
    }
    assert all(isinstance(each, str) for values in metadata.values() for each in values)
    assert (metadata["evidence"], metadata["mitre_technique_id"]) == (["model"], ["T1190"])
    assert metadata["reasons"] == [
        "the model flagged 5 of 5 flows",
        "payload bytes sent forward: 3,900 bytes (benign: mostly 5 to 95 bytes)",
    ]


@pytest.mark.skipif(not ctypes.util.find_library("pcap"), reason="libpcap is not installed")
def test_the_filter_of_an_incident_pulls_out_its_packets(watch_packets, tmp_path):
    others = connection(0, ("10.0.0.9", 5000, SERVER, 80)) + connection(
        0, (CLIENT, 5000, SERVER, 25)
    )
    (closed,) = notices(watch_packets(LARGE_REQUESTS + others)[1], "closed")
    assert len(Flows(tmp_path / "in.pcap", filter=closed["capture_filter"]).to_pandas()) == 12


@pytest.mark.parametrize(
    ("home", "direction"),
    [
        ((), "internal"),
        ((SERVER,), "inbound"),
        ((CLIENT,), "outbound"),
        (("fd00::/8",), "external"),
    ],
)
def test_direction(watch_packets, home, direction):
    assert notices(watch_packets(PORT_SCAN, home_net=home)[1], "open")[0]["direction"] == direction


@pytest.mark.parametrize(
    ("rule", "silent"),
    [
        (CLIENT, True),
        ("dst=10.0.0.0/24, Class=Scan", True),
        (f"src={SERVER}", False),
        ("class=dos", False),
        ("port=1", False),
    ],
)
def test_suppression_needs_the_whole_incident_to_match(watch_packets, rule, silent):
    summary, events = watch_packets(PORT_SCAN, suppress=(rule,))
    assert (not events, summary["incidents_suppressed"]) == (silent, silent)


@pytest.mark.parametrize("rule", ["src=nobody", "port=70000", "class=noise", "colour=red", ""])
def test_a_rule_that_cannot_be_read_is_refused(watch_packets, rule):
    with pytest.raises(InputError, match="--suppress"):
        watch_packets(PORT_SCAN, suppress=(rule,))


def test_sensitivity_trades_for_quiet(watch_packets):
    few = refused(15, 0.1, lambda n: n + 1)
    assert [watch_packets(few, sensitivity=each)[0]["incidents"] for each in (0.5, 1)] == [0, 1]


def test_more_attackers_than_open_incidents_are_all_reported(watch_packets, monkeypatch):
    monkeypatch.setattr("flowsieve.online.incidents.stage.MOST_OPEN", 5)
    ends = lambda n: (f"10.1.0.{n // 12 + 1}", 9, SERVER, n % 12 + 1)  # noqa: E731
    _, events = watch_packets(probes(12 * 30, 0.05, ends))
    assert len({each["sources"] for each in notices(events, "closed")}) == 30


def test_workers_evidence_is_merged_in_order_of_time():
    def evidence(*times):
        reports = np.zeros(len(times), EVIDENCE)
        reports["time"] = times
        return Evidence(reports, np.array([times], np.float32), times[-1])

    merger = Merger()
    merger.add("ahead", evidence(1, 5, 9))
    merger.add("behind", evidence(2, 6))
    first = merger.release()
    assert first.reports["time"].tolist() == first.inputs[0].tolist() == [1, 2, 5, 6]
    assert merger.release(everything=True).reports["time"].tolist() == [9]


def ids_of(flows, seed=0):
    ends = np.array(
        [(*to_words(ip_address(s)), *to_words(ip_address(d)), *rest) for s, d, *rest in flows], ENDS
    )
    return community_ids(ends, ends["src_port"], ends["dst_port"], seed).astype(str).tolist()


def test_community_ids_of_the_specification():
    flows = [(1122, 3344, 6), (1122, 3344, 17), (8, 0, 1), (11, 0, 1), (0, 0, 46)]
    assert ids_of([("1.2.3.4", "5.6.7.8", *each) for each in flows]) == [
        "1:wCb3OG7yAFWelaUydu0D+125CLM=",
        "1:0Mu9InQx6z4ZiCZM/7HXi2WMhOg=",
        "1:crodRHL2FEsHjbv3UkRrfbs4bZ0=",
        "1:f/YiSyWqczrTgfUCZlBUnvHRcPk=",
        "1:ikv3kmf89luf73WPz1jOs49S768=",
    ]


@pytest.mark.parametrize(("name", "seed"), [("deflt", 0), ("seed1", 1)])
def test_community_ids_of_the_baselines(samples, name, seed):
    rows = json.loads((samples / "community-id" / f"baseline_{name}.json").read_text())
    flows = [(r["saddr"], r["daddr"], r["sport"] or 0, r["dport"] or 0, r["proto"]) for r in rows]
    assert ids_of(flows, seed) == [row["communityid"] for row in rows]


@pytest.mark.parametrize(
    ("capture", "attacker"),
    [
        ("syn_scan.pcap", "172.16.0.8"),
        ("icmp_sweep.pcap", "192.168.1.109"),
        ("ssh_guessing.pcap", "192.168.56.1"),
        ("ddos2019_syn_flood.pcap", "172.16.0.5"),
        ("office_lan.pcap", None),
        ("web_bulk.pcap", None),
    ],
)
def test_real_captures_under_the_embedded_model(samples, tmp_path, capture, attacker):
    _, events = watch(samples / "captures" / capture, tmp_path)
    assert [each["sources"] for each in notices(events, "closed")] == [attacker] * bool(attacker)
