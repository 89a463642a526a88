"""The kinds of attack that an incident can name, as Suricata and ATT&CK class them."""

import re
from typing import NamedTuple

FIRST_SIGNATURE_ID = 1_900_000  # in the range that is set aside for local rules


class Kind(NamedTuple):
    number: int  # part of the signature id, so it never changes
    name: str
    attack_class: str
    category: str
    severity: int
    technique: tuple[str, str] | None


_SCAN = "scan", "Detection of a Network Scan", 3
_DOS = "dos", "Attempted Denial of Service", 2
_OTHER = "other", "Potentially Bad Traffic", 2

UNCLEAR = Kind(0, "attack of unclear kind", *_OTHER, None)
PORT_SCAN = Kind(1, "port scan", *_SCAN, ("T1046", "Network Service Discovery"))
HOST_SWEEP = Kind(2, "host sweep", *_SCAN, ("T1595.001", "Scanning IP Blocks"))
FLOOD = Kind(3, "flood", *_DOS, ("T1498", "Network Denial of Service"))
REQUEST_FLOOD = Kind(4, "request flood", *_DOS, ("T1499.002", "Service Exhaustion Flood"))
SLOW_DOS = Kind(5, "slow denial of service", *_DOS, ("T1499", "Endpoint Denial of Service"))
BRUTE_FORCE = Kind(
    6, "brute force", "brute_force", "Attempted User Privilege Gain", 1, ("T1110", "Brute Force")
)
WEB_ATTACK = Kind(
    7,
    "web attack",
    "web_attack",
    "Web Application Attack",
    1,
    ("T1190", "Exploit Public-Facing Application"),
)
BOT = Kind(
    8,
    "bot traffic",
    "bot",
    "Malware Command and Control Activity Detected",
    1,
    ("T1071", "Application Layer Protocol"),
)

CLASSES = ("scan", "dos", "brute_force", "web_attack", "bot", "other")

_BY_WORDS = (
    ("sweep", HOST_SWEEP),
    ("scan|probe|nmap|satan", PORT_SCAN),
    ("slow", SLOW_DOS),
    ("hulk|goldeneye|hoic|http.?flood|loic.?http", REQUEST_FLOOD),
    ("dos|flood|^syn$|neptune|smurf", FLOOD),
    ("brute|patator|guess", BRUTE_FORCE),
    ("web|xss|sql|heartbleed", WEB_ATTACK),
    ("bot", BOT),
)


def kind_of_class(name: str) -> Kind:
    """The kind that a dataset's class name suggests."""
    return next((kind for words, kind in _BY_WORDS if re.search(words, name, re.I)), UNCLEAR)
