"""Seeded synthetic traffic, written to capture files. Nothing is ever sent."""

from .attacks import Attack, BruteForce, HostSweep, PortScan, SlowConnections, SynFlood
from .capture import Written, write_capture, write_rules
from .frames import Framing
from .schedule import Traffic

__all__ = [
    "Attack",
    "BruteForce",
    "Framing",
    "HostSweep",
    "PortScan",
    "SlowConnections",
    "SynFlood",
    "Traffic",
    "Written",
    "write_capture",
    "write_rules",
]
