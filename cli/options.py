"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from ..shared.features import DIALECTS, Metering

Command = Callable[..., Any]

DIALECT = click.Choice(list(DIALECTS), case_sensitive=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object only.")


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
