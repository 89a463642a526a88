"""Options that several commands share."""

import math
from collections.abc import Callable
from typing import Any

import click

from ..shared.features import DIALECTS, Metering
from ..shared.features.dialects import DEFAULT_MAX_FLOWS

Command = Callable[..., Any]

DIALECT = click.Choice(list(DIALECTS), case_sensitive=False)


class Finite(click.FloatRange):
    """A range that NaN and infinity are not in."""

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object only.")
labels = click.option("--labels", metavar="RULES", help="Label flows by the rules in this CSV.")
bpf = click.option("--filter", metavar="BPF", help="Keep only packets that match.")
max_flows = click.option(
    "--max-flows",
    type=int,
    default=DEFAULT_MAX_FLOWS,
    show_default=True,
    metavar="N",
    help="Size of the flow table. When it is full, the oldest flows are finished early.",
)


def timeouts(command: Command) -> Command:
    """Add `flow_timeout` and `idle_gap`."""
    for flag, default, meaning in (
        ("--idle-gap", Metering.idle_gap, "A longer pause in a flow counts as idle time."),
        ("--flow-timeout", Metering.flow_timeout, "A flow is cut this long after its start."),
    ):
        command = click.option(
            flag, type=float, default=default, show_default=True, metavar="SECONDS", help=meaning
        )(command)
    return command
