"""The formula of every feature in the catalogue, over a batch of `FLOW` records."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ..features import FEATURES, MICROS, Dialect, Kind
from ..features.dialects import SHUFFLED_FLAGS
from ..packets.layout import ICMP, ICMPV6, TCP, TCP_FLAGS
from .layout import BACKWARD, FORWARD, Family


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Division by a count, where none gives 0."""
    return top / np.maximum(bottom, 1) * (bottom > 0) + 0.0


def _whole_ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return _ratio(top, bottom).astype(np.int64)


class Series:
    """The figures of a series of values. All are 0 for an empty one."""

    def __init__(self, count: np.ndarray, sums: np.ndarray | dict[str, np.ndarray]) -> None:
        self.count, self.sums = count, sums

    @cached_property
    def total(self) -> np.ndarray:
        return self.sums["total"].copy()

    @cached_property
    def mean(self) -> np.ndarray:
        return self.total / np.maximum(self.count, 1)

    @cached_property
    def var(self) -> np.ndarray:
        return self.sums["spread"] / np.maximum(self.count - 1, 1)

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self.var)

    @property
    def min(self) -> np.ndarray:
        return np.where(self.count > 0, self.sums["least"], 0)

    @property
    def max(self) -> np.ndarray:
        return np.where(self.count > 0, self.sums["most"], 0)

    def joined(self, other: "Series") -> "Series":
        count = self.count + other.count
        between = (self.mean - other.mean) ** 2 * self.count * other.count / np.maximum(count, 1)
        sums = {
            "total": self.total + other.total,
            "least": np.minimum(self.sums["least"], other.sums["least"]),
            "most": np.maximum(self.sums["most"], other.sums["most"]),
            "spread": self.sums["spread"] + other.sums["spread"] + between,
        }
        return Series(count, sums)


class FlowColumns(Mapping[str, np.ndarray]):
    """The named features of some rows. Each is worked out when it is first asked for."""

    def __init__(self, rows: np.ndarray, dialect: Dialect, names: Iterable[str]) -> None:
        self.rows, self.dialect = rows, dialect
        self.origin = rows["origin"]
        self.ends = self.origin["ends"]
        self._columns: dict[str, np.ndarray | None] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> np.ndarray:
        column = self._columns[name]
        if column is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                column = FORMULAS[name].compute(self)
            self._columns[name] = column = column.astype(_COLUMN_TYPES.get(name, column.dtype))
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    @cached_property
    def lengths(self) -> list[Series]:
        return [
            Series(self.rows["packets"][:, side].copy(), self.rows["lengths"][:, side])
            for side in (FORWARD, BACKWARD)
        ]

    @cached_property
    def all_lengths(self) -> Series:
        both = self.lengths[FORWARD].joined(self.lengths[BACKWARD])
        if not self.dialect.first_payload_twice:
            return both
        first = self.rows["first_payload"].astype(float)
        again = {"total": first, "least": first, "most": first, "spread": np.zeros_like(first)}
        return both.joined(Series(np.ones_like(self.packets), again))

    @cached_property
    def packets(self) -> np.ndarray:
        return self.lengths[FORWARD].count + self.lengths[BACKWARD].count

    @cached_property
    def duration(self) -> np.ndarray:
        return self.rows["last"] - self.origin["start"]

    @cached_property
    def seconds(self) -> np.ndarray:
        return self.duration / MICROS

    @cached_property
    def subflows(self) -> np.ndarray:
        if self.dialect.subflows == "one":
            return np.ones_like(self.packets)
        return self.rows["subflow_gaps"] if self.dialect.subflows == "gaps" else self.packets

    def address(self, end: str) -> np.ndarray:
        return np.stack([self.ends[f"{end}_high"], self.ends[f"{end}_low"]], axis=1)

    def id_reversed(self) -> np.ndarray:
        if not self.dialect.sorted_key:
            return self.origin["id_reversed"]
        # Java's bytes are signed, so 128 to 255 sort first.
        src, dst = (self.address(end) ^ np.uint64(0x8080808080808080) for end in ("src", "dst"))
        return np.where(src[:, 0] == dst[:, 0], src[:, 1] > dst[:, 1], src[:, 0] > dst[:, 0])

    def flow_gaps(self, figure: str) -> np.ndarray:
        gaps = Series(self.packets - 1, self.rows["gaps"])
        return np.where(self.packets > 1, getattr(gaps, figure), np.nan)

    def side_gaps(self, side: int) -> Series:
        return Series(self.lengths[side].count - 1, self.rows["side_gaps"][:, side])

    def first_has(self, flag: str, side: int | None = None) -> np.ndarray:
        has = self.rows["first_flags"] >> TCP_FLAGS.index(flag) & 1
        return has if side is None else has * (self.rows["first_side"] == side)

    def with_flag(self, flag: str, side: int) -> np.ndarray:
        return self.rows["flag_counts"][:, side, TCP_FLAGS.index(flag)].astype(np.int64)

    def flag_count(self, heading: str) -> np.ndarray:
        if self.dialect.shuffled_first_flags:
            return self.first_has(SHUFFLED_FLAGS[heading])
        return self.with_flag(heading, FORWARD) + self.with_flag(heading, BACKWARD)

    def side_flag_count(self, flag: str, side: int) -> np.ndarray:
        if self.dialect.first_direction_flags:
            return self.first_has(flag, side)
        return self.with_flag(flag, side)

    def down_up_ratio(self) -> np.ndarray:
        divide = _whole_ratio if self.dialect.whole_ratio else _ratio
        return divide(self.lengths[BACKWARD].count, self.lengths[FORWARD].count)

    def per_bulk(self, amount: str, side: int) -> np.ndarray:
        bulk = self.rows["bulk"][:, side]
        return _whole_ratio(bulk[amount], bulk["bulks"])

    def bulk_rate(self, side: int) -> np.ndarray:
        bulk = self.rows["bulk"][:, side]
        return np.where(bulk["time"] != 0, bulk["bytes"] / (bulk["time"] / MICROS), 0)

    def window(self, field: str, was_sent: np.ndarray) -> np.ndarray:
        has_window = was_sent & (self.ends["protocol"] == TCP)
        return np.where(has_window, self.rows[field].astype(np.int64), self.dialect.no_window)

    def icmp(self, field: str) -> np.ndarray:
        protocol = self.ends["protocol"]
        is_icmp = (protocol == ICMP) | (protocol == ICMPV6)
        return np.where(is_icmp, self.rows[field].astype(np.int64), -1)


class Formula(NamedTuple):
    compute: Callable[[FlowColumns], np.ndarray]
    needs: Family = Family.NONE


def _side_formulas(side: int) -> dict[str, Formula]:
    """`{}` in a name stands for fwd or bwd."""
    return {
        "{}_packets": Formula(lambda f: f.lengths[side].count),
        "{}_bytes": Formula(lambda f: f.lengths[side].total),
        "{}_segment_size_avg": Formula(lambda f: f.lengths[side].mean),
        "{}_packets_per_s": Formula(
            lambda f: np.where(f.duration > 0, f.lengths[side].count / f.seconds, 0)
        ),
        **_figures("{}_len", lambda f: f.lengths[side]),
        **_figures("{}_iat", lambda f: f.side_gaps(side), Family.GAPS),
        "{}_iat_total": Formula(lambda f: f.side_gaps(side).total, Family.GAPS),
        "{}_psh_flags": Formula(lambda f: f.side_flag_count("psh", side), Family.FLAGS),
        "{}_urg_flags": Formula(lambda f: f.side_flag_count("urg", side), Family.FLAGS),
        "{}_rst_flags": Formula(
            lambda f: f.with_flag("rst", side) - f.first_has("rst", side), Family.FLAGS
        ),
        "{}_header_bytes": Formula(lambda f: f.rows["header_bytes"][:, side], Family.HEADERS),
        "{}_bulk_bytes_avg": Formula(lambda f: f.per_bulk("bytes", side), Family.BULK),
        "{}_bulk_packets_avg": Formula(lambda f: f.per_bulk("packets", side), Family.BULK),
        "{}_bulk_rate_avg": Formula(lambda f: f.bulk_rate(side), Family.BULK),
        "subflow_{}_packets": Formula(
            lambda f: _whole_ratio(f.lengths[side].count, f.subflows), Family.GAPS
        ),
        "subflow_{}_bytes": Formula(
            lambda f: _whole_ratio(f.lengths[side].total, f.subflows), Family.GAPS
        ),
    }


_FIGURES = ("mean", "std", "max", "min")


def _figures(
    prefix: str, series: Callable[[FlowColumns], Series], needs: Family = Family.NONE
) -> dict[str, Formula]:
    return {
        f"{prefix}_{figure}": Formula(lambda f, figure=figure: getattr(series(f), figure), needs)
        for figure in _FIGURES
    }


FORMULAS: dict[str, Formula] = {
    "flow_id": Formula(FlowColumns.id_reversed),  # as text it is the ends, reversed where True
    "src_ip": Formula(lambda f: f.address("src")),
    "dst_ip": Formula(lambda f: f.address("dst")),
    "src_port": Formula(lambda f: f.ends["src_port"]),
    "dst_port": Formula(lambda f: f.ends["dst_port"]),
    "protocol": Formula(lambda f: f.ends["protocol"]),
    "timestamp": Formula(lambda f: f.origin["start"]),
    "flow_duration": Formula(lambda f: f.duration),
    "flow_bytes_per_s": Formula(
        lambda f: (f.lengths[FORWARD].total + f.lengths[BACKWARD].total) / f.seconds
    ),
    "flow_packets_per_s": Formula(lambda f: f.packets / f.seconds),
    **{
        f"flow_iat_{figure}": Formula(lambda f, figure=figure: f.flow_gaps(figure), Family.GAPS)
        for figure in _FIGURES
    },
    **{
        name.format(prefix): formula
        for prefix, side in (("fwd", FORWARD), ("bwd", BACKWARD))
        for name, formula in _side_formulas(side).items()
    },
    **_figures("packet_len", lambda f: f.all_lengths),
    "packet_len_var": Formula(lambda f: f.all_lengths.var),
    "packet_size_avg": Formula(lambda f: f.all_lengths.total / f.packets),
    **{
        f"{flag}_flag_count": Formula(lambda f, flag=flag: f.flag_count(flag), Family.FLAGS)
        for flag in TCP_FLAGS
    },
    "down_up_ratio": Formula(FlowColumns.down_up_ratio),
    "fwd_header_bytes_dup": Formula(lambda f: f.rows["header_bytes"][:, FORWARD], Family.HEADERS),
    "fwd_header_min": Formula(lambda f: f.rows["least_header"], Family.HEADERS),
    "fwd_init_win": Formula(lambda f: f.window("first_window", f.rows["first_side"] == FORWARD)),
    "bwd_init_win": Formula(
        lambda f: f.window("backward_window", f.lengths[BACKWARD].count > 0), Family.HEADERS
    ),
    "fwd_data_packets": Formula(
        lambda f: (
            f.rows["data_packets"]
            - ((f.rows["first_side"] == FORWARD) & (f.rows["first_payload"] > 0))
        ),
        Family.HEADERS,
    ),
    **_figures(
        "active", lambda f: Series(f.rows["busy_periods"], f.rows["active"]), Family.ACTIVITY
    ),
    **_figures("idle", lambda f: Series(f.rows["pauses"], f.rows["idle"]), Family.ACTIVITY),
    "icmp_code": Formula(lambda f: f.icmp("icmp_code")),
    "icmp_type": Formula(lambda f: f.icmp("icmp_type")),
    "total_tcp_flow_time": Formula(
        lambda f: (f.rows["last"] - f.origin["connection_start"]) * (f.ends["protocol"] == TCP)
    ),
}

_COLUMN_TYPES = {
    name: np.float64 if feature.kind == Kind.REAL else np.int64
    for name, feature in FEATURES.items()
    if name not in ("flow_id", "src_ip", "dst_ip")
}


def families_for(features: Iterable[str]) -> Family:
    return reduce(or_, (FORMULAS[name].needs for name in features), Family.NONE)
