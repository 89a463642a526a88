"""Values worked out by hand from the rules."""

import math
import statistics

import pytest
from metering import meter, meter_files
from packet_builders import (
    ACK,
    CLIENT,
    EPOCH,
    FIN,
    PSH,
    RST,
    SERVER,
    SYN,
    Frame,
    connection,
    ethernet,
    framed,
    icmp,
    ip,
    pcap,
    tcp,
    tcp_segment,
    udp,
    udp_datagram,
)

from flowsieve.shared.features import DIALECTS, Metering, features_of
from flowsieve.shared.meter import Event

ENDS = CLIENT, 40000, SERVER, 80
V6 = "2001:db8::1", "2001:db8::2"


def counts(rows):
    return [(row["fwd_packets"], row["bwd_packets"]) for row in rows]


def test_each_dialect_has_its_columns():
    assert [len(features_of(name)) + 1 for name in DIALECTS] == [85, 84, 84, 89]


def test_a_connection_by_hand():
    (row,) = meter(connection(0, ENDS, talk=(100, 1000, 50, 400), pace=0.01))
    assert (row["fwd_packets"], row["bwd_packets"], row["flow_duration"]) == (6, 4, 90_000)
    assert (row["fwd_bytes"], row["bwd_bytes"], row["bwd_len_max"]) == (150, 1400, 1000)
    assert row["fwd_len_std"] == pytest.approx(statistics.stdev([0, 0, 100, 50, 0, 0]))
    assert row["packet_len_var"] == pytest.approx(
        statistics.variance([100, 1000, 50, 400] + [0] * 6)
    )
    assert row["flow_bytes_per_s"] == pytest.approx(1550 / 0.09)
    assert (row["syn_flag_count"], row["fin_flag_count"], row["psh_flag_count"]) == (2, 2, 4)
    assert (row["flow_iat_std"], row["bwd_iat_total"], row["fwd_data_packets"]) == (0, 70_000, 2)
    assert row["timestamp"] == EPOCH * 10**6


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        ("cic2017", [(4, 2), (1, 1)]),
        ("cic2018", [(4, 2), (1, 1)]),
        ("v4", [(4, 3)]),
        ("fixed2022", [(5, 3)]),
    ],
)
def test_where_each_dialect_ends_a_goodbye(dialect, expected):
    packets = connection(0, ENDS)
    rows = meter(packets, dialect=dialect)
    assert counts(rows) == expected


def test_the_oldest_dialect_counts_padding_and_shuffles_flags():
    (row,) = meter([(0, tcp(SYN)), (1, tcp(RST | ACK, back=True))], dialect="cic2017")
    assert (row["fwd_bytes"], row["bwd_bytes"], row["packet_size_avg"]) == (6, 6, 9)
    assert (row["psh_flag_count"], row["syn_flag_count"], row["rst_flag_count"]) == (1, 0, 0)


def test_a_lone_packet_is_a_row_only_in_the_fixed_dialect():
    (row,) = meter([(0, tcp(SYN))])
    assert (row["flow_iat_mean"], row["flow_packets_per_s"]) == ("NaN", math.inf)
    rows, account = meter_files(pcap(framed([(0, tcp(SYN))])), dialect="v4")
    assert (rows, +account.skipped) == ([], {"one_packet_flow": 1})


def test_pauses_just_over_the_gap_split_activity():
    times = [0, 1, 6, 11.000001, 13, 33]
    (row,) = meter([(time, udp()) for time in times])
    assert (row["idle_min"], row["idle_max"]) == (5_000_001, 20_000_000)
    assert (row["active_max"], row["active_min"]) == (6_000_000, 1_999_999)


@pytest.mark.parametrize(("back", "side"), [(False, "fwd"), (True, "bwd")])
def test_a_bulk_fills_its_own_side(back, side):
    (row,) = meter([(0, tcp(SYN))] + [(1 + at / 10, tcp(ACK, 500, back=back)) for at in range(6)])
    bulk = {name: value for name, value in row.items() if "bulk" in name and value}
    assert bulk == {
        f"{side}_bulk_bytes_avg": 3000,
        f"{side}_bulk_packets_avg": 6,
        f"{side}_bulk_rate_avg": 6000,
    }


def test_large_nearly_equal_gaps_keep_their_small_deviation():
    times = [0, 30, 60.000001, 90.000001]
    (row,) = meter([(time, udp()) for time in times])
    assert row["flow_iat_std"] == pytest.approx(statistics.stdev([0, 1, 0]), rel=1e-12)


def test_a_connection_that_resumes_after_its_time_out_keeps_its_direction_and_age():
    first, second = meter([(0, tcp(SYN)), (120, tcp(ACK)), (900, tcp(PSH | ACK, 9, back=True))])
    assert counts([first, second]) == [(2, 0), (0, 1)]
    assert (second["src_port"], second["total_tcp_flow_time"]) == (40000, 900 * 10**6)


def test_after_an_hour_a_timed_out_flow_is_forgotten():
    assert meter([(0, tcp(SYN)), (3721, tcp(ACK, back=True))])[1]["src_port"] == 80


def test_a_syn_after_a_reset_is_a_new_flow():
    rows = meter([(0, tcp(SYN)), (1, tcp(RST, back=True)), (2, tcp(FIN)), (3, tcp(SYN))])
    assert counts(rows) == [(2, 1), (1, 0)]


def test_time_outs_can_be_set():
    packets = [(time, udp()) for time in (0, 2, 9, 11)]
    rows = meter(packets, dialect=Metering("fixed2022", flow_timeout=10, idle_gap=1))
    assert (counts(rows), rows[0]["idle_min"]) == ([(3, 0), (1, 0)], 2_000_000)


def test_one_wrong_time_touches_no_other_flow():
    packets = [(0, udp()), (1e6, tcp(SYN)), (1, udp()), (-1e6, tcp(ACK)), (2, udp())]
    rows, account = meter_files(pcap(framed(packets)))
    assert (counts(rows), account.counts["wrong_times"]) == ([(3, 0), (2, 0)], 2)


def test_a_long_step_back_is_a_new_recording():
    packets = [(1000, udp()), (1001, udp()), (0, udp(back=True)), (1, udp())]
    rows, account = meter_files(pcap(framed(packets)))
    assert (counts(rows), account.counts["new_recordings"]) == ([(2, 0), (1, 1)], 1)


def test_a_small_step_back_gives_a_negative_gap_and_a_late_packet_a_new_flow():
    assert meter([(1, udp()), (0.5, udp())])[0]["flow_duration"] == -500_000
    packets = [(0, udp()), (100, tcp(SYN)), (121, tcp(ACK)), (119, udp())]
    assert meter_files(pcap(framed(packets)))[1].counts["late_packets"] == 1


def test_a_full_table_drops_stubs_first_then_finishes_the_oldest_flows():
    def probe(port):
        return tcp(SYN, ends=(CLIENT, 40000, SERVER, port))

    packets = [(0, probe(1))] + [(200 + port / 100, probe(port)) for port in range(2, 12)]
    rows, account = meter_files(pcap(framed(packets)), max_flows=4)
    assert [row["dst_port"] for row in rows] == list(range(1, 12))
    assert (account.counts["stubs_dropped"], account.ended["evicted"]) == (1, 6)


def test_snapshots_come_when_a_flow_is_quiet_or_has_run_for_a_while():
    busy = [(at / 10, udp()) for at in range(1, 100)]
    rows = meter([(0, tcp(SYN)), *busy], snapshots=True)
    seen = [(row["protocol"], row["judged_at"] / 10**6 - EPOCH) for row in rows if not row["event"]]
    assert [protocol for protocol, _ in seen] == [6, 17, 17]
    assert [time for _, time in seen] == pytest.approx([1, 2.1, 5.2], abs=0.01)
    finals = {row["protocol"]: row["changed"] for row in rows if row["event"] == Event.SHUTDOWN}
    assert finals == {6: False, 17: True}


def test_ipv6_extension_headers_are_not_payload_and_later_fragments_are_skipped():
    def fragment(offset):
        return b"\x11\0" + (offset << 3 | 1).to_bytes(2, "big") + bytes(4) + udp_datagram(7, 9, 40)

    hop_by_hop, authentication = b"\x33\x01" + bytes(14), b"\x2c\x04" + bytes(22)
    packets = [(0, ip(*V6, 0, hop_by_hop + authentication + fragment(offset))) for offset in (0, 6)]
    (row,), account = meter_files(pcap(framed(packets)))
    assert (row["dst_port"], row["fwd_bytes"], +account.skipped) == (9, 40, {"fragment": 1})


@pytest.mark.parametrize(("hosts", "headers"), [((CLIENT, SERVER), 54), (V6, 74)])
def test_offloaded_frames_take_their_length_from_the_frame(hosts, headers):
    packet = ethernet(ip(*hosts, 6, tcp_segment(1, 2, ACK, 100), length=0))
    (row,), _ = meter_files(pcap([Frame(0, packet, length=30_000)]))
    assert row["fwd_bytes"] == 30_000 - headers


def test_icmp_is_a_flow_of_its_own_or_passes_for_the_packet_it_quotes():
    error = icmp(3, 3, src=SERVER, dst=CLIENT, body=udp(20))
    packets = [(0, error), (1, error), (2, icmp(128, src=V6[0], dst=V6[1]))]
    assert [(row["protocol"], row["icmp_type"]) for row in meter(packets)] == [(1, 3), (58, 128)]
    (row,) = meter(packets, dialect="v4")
    assert (row["protocol"], row["src_port"], row["fwd_bytes"]) == (17, 40000, 40)


def test_other_traffic_on_a_tunnel_port_is_plain_udp():
    (row,) = meter([(0, udp(b"\x08hello" * 20, ends=(CLIENT, 53, SERVER, 4789)))])
    assert (row["protocol"], row["fwd_bytes"]) == (17, 120)


def test_every_skipped_frame_has_a_reason():
    nested = udp()
    for _ in range(5):
        nested = ip(CLIENT, SERVER, 4, nested)
    frames = framed([(0, ip(CLIENT, SERVER, 2, bytes(8))), (0, ip(CLIENT, SERVER, 6, bytes(12)))])
    frames += [*framed([(0, nested)]), Frame(0, bytes(12) + b"\x08\x06" + bytes(46))]
    frames += [Frame(0, ethernet(tcp(SYN))[:48], length=60)]
    rows, account = meter_files(pcap(frames))
    assert rows == []
    assert +account.skipped == {"other_protocol": 1, "malformed": 2, "non_ip": 1, "truncated": 1}


def test_a_badly_placed_sensor_is_named():
    packets = [each for n in range(20) for each in connection(n, (CLIENT, 4000 + n, SERVER, 80))]
    one_way = [each for each in packets if each[1][12:16] == packets[0][1][12:16]]
    twice = [each for each in packets for _ in range(2)]
    scan = [(n / 100, tcp(SYN, ends=(CLIENT, 9, SERVER, n))) for n in range(100)]
    warned = [
        list(meter_files(pcap(framed(each)))[1].warnings())
        for each in (packets, one_way, twice, scan)
    ]
    assert warned == [[], ["one_way"], ["copies"], []]
