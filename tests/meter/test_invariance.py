"""Nothing but the packets themselves may change the rows."""

import gzip
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from metering import meter, meter_files
from packet_builders import FRAMINGS, Frame, framed, icmp, pcap, pcapng, tcp, udp

from flowsieve.shared.features import DIALECTS, features_of
from flowsieve.shared.packets.streams import zstd

HOSTS = [
    ("10.0.0.1", "200.0.0.2"),
    ("127.0.0.1", "127.0.0.1"),
    ("2001:db8::1", "2001:db8::2"),
]
STEADY = [0.000001, 0.001, 0.3, 0.9, 1.1, 6, 70, 130, 4000]
UNSTEADY = [*STEADY, 0, -0.2, -50, -500]


@st.composite
def packet(draw):
    src, dst = draw(st.sampled_from(HOSTS))
    ends, back = (src, draw(st.integers(1, 2)), dst, 80), draw(st.booleans())
    size = draw(st.sampled_from([0, 0, 1, 30, 1400]))
    kind = draw(st.sampled_from(["tcp", "tcp", "tcp", "udp", "icmp"]))
    if kind == "icmp":
        return icmp(draw(st.sampled_from([0, 3, 8])), size % 2, src=src, dst=dst, body=udp(size))
    if kind == "udp":
        return udp(size, back=back, ends=ends)
    return tcp(draw(st.sampled_from([2, 18, 16, 16, 24, 17, 4, 255])), size, back=back, ends=ends)


@st.composite
def traffic(draw, gaps=UNSTEADY):
    time, packets = 0, []
    for gap, each in draw(
        st.lists(st.tuples(st.sampled_from(gaps), packet()), min_size=1, max_size=50)
    ):
        time += gap
        packets.append((time, each))
    return packets


dialects = st.sampled_from(list(DIALECTS))


@given(traffic(), dialects, st.integers(32, 3000), st.integers(2, 9), st.integers(1, 30))
def test_batch_sizes_and_hash_seeds_change_nothing(packets, dialect, buffer, rows, max_flows):
    options = {"dialect": dialect, "snapshots": True, "max_flows": max_flows}
    small = meter(packets, buffer_bytes=buffer, batch_rows=rows, **options)
    assert small == meter(packets, **options)


@given(traffic(STEADY), dialects, st.data())
def test_file_boundaries_names_and_formats_change_nothing(packets, dialect, data):
    writers = [
        pcap,
        lambda frames: pcap(frames, ">", nanoseconds=True),
        lambda frames: pcapng(frames, ">", resolution=9),
        lambda frames: pcapng(frames, resolution=0x80 | 30, offset=1_000_000),
        lambda frames: gzip.compress(pcapng(frames)),
        lambda frames: zstd.compress(pcap(frames)),
    ]
    cuts = sorted(data.draw(st.sets(st.integers(0, len(packets)), max_size=4)) | {0, len(packets)})
    parts = [framed(packets[start:end]) for start, end in pairwise(cuts)]
    expected = meter(packets, dialect=dialect)
    files = [data.draw(st.sampled_from(writers))(part) for part in parts]
    assert meter_files(*data.draw(st.permutations(files)), dialect=dialect)[0] == expected
    joined = b"".join(data.draw(st.sampled_from(writers[:4]))(part) for part in parts)
    assert meter_files(joined, dialect=dialect)[0] == expected


@given(traffic(), dialects, st.data())
def test_mixed_framings_and_snap_lengths_change_nothing(packets, dialect, data):
    frames = []
    for each in packets:
        (frame,) = framed([each], data.draw(st.sampled_from(list(FRAMINGS))))
        frames.append(Frame(frame.seconds, frame.data[:160], frame.link, len(frame.data)))
    assert meter_files(pcapng(frames), dialect=dialect)[0] == meter(packets, dialect=dialect)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_each_framing_in_a_file_of_its_own(framing):
    packets = [(0, udp()), (1, tcp(2, ends=("2001:db8::1", 1, "2001:db8::2", 2)))]
    assert meter_files(pcap(framed(packets, framing)))[0] == meter(packets)


@given(traffic(), dialects, st.integers(1, 30))
def test_every_packet_is_in_one_row_or_counted_as_skipped(packets, dialect, max_flows):
    rows, account = meter_files(pcap(framed(packets)), dialect=dialect, max_flows=max_flows)
    in_rows = sum(row["fwd_packets"] + row["bwd_packets"] for row in rows)
    assert in_rows + account.skipped.total() == account.counts["packets"] == len(packets)


@settings(max_examples=60)
@given(traffic(), dialects, st.data())
def test_snapshots_and_feature_selection_leave_final_values_alone(packets, dialect, data):
    names = [feature.name for feature in features_of(dialect)]
    wanted = data.draw(st.lists(st.sampled_from(names), min_size=1, max_size=3))
    selected = meter(packets, dialect=dialect, features=wanted, snapshots=True)
    finals = [row for row in selected if row["event"]]
    for ours, full in zip(finals, meter(packets, dialect=dialect), strict=True):
        assert set(wanted) <= ours.keys()
        assert all(ours[name] == full[name] for name in names if name in ours)
