"""Flow records on disk, their labels, and rules that label flows."""

from .account import Account
from .frames import frame_to_batch
from .reader import RecordOptions, Records, open_records
from .rules import Rules
from .rules_file import load_rules

__all__ = [
    "Account",
    "RecordOptions",
    "Records",
    "Rules",
    "frame_to_batch",
    "load_rules",
    "open_records",
]
