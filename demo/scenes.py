"""The demo's two days: the same kinds of attack, by other hosts and at other paces."""

from .traffic import BruteForce, PortScan, SynFlood, Traffic

_DAY = 24 * 60 * 60

MONDAY = Traffic(
    seed=1,
    seconds=900,
    rate=12,
    attacks=(
        PortScan("203.0.113.11", "10.0.0.4", start=40, size=1500, seconds=800, round_trip=0.005),
        SynFlood("100.64.0.0/10", "10.0.0.9", start=200, size=1500, seconds=600, answered=0.3),
        BruteForce("203.0.113.12", "10.0.0.17", start=60, size=300, seconds=780),
    ),
)
TUESDAY = Traffic(
    seed=2,
    seconds=600,
    rate=15,
    epoch=MONDAY.epoch + _DAY,
    attacks=(
        PortScan("192.0.2.66", "10.0.0.21", start=70, size=1000, seconds=20, round_trip=0.01),
        BruteForce("198.51.100.23", "10.0.0.12", start=180, size=120, seconds=150, round_trip=0.04),
        SynFlood("198.51.100.200", "10.0.0.3", start=420, size=4000, seconds=15, answered=0.2),
    ),
)
