"""Options of the commands that read flow records."""

import click

from .options import DIALECT, Command


def record_options(command: Command) -> Command:
    """Add `label`, `benign_labels` and `dialect`."""
    for option in (
        click.option(
            "--dialect", type=DIALECT, help="The meter behind the records, if the header misleads."
        ),
        click.option(
            "--benign-label",
            "benign_labels",
            multiple=True,
            metavar="NAME",
            help="A label that means benign, besides the usual ones. Repeatable.",
        ),
        click.option("--label", metavar="COLUMN", help="The column that holds each row's class."),
    ):
        command = option(command)
    return command
