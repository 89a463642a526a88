"""What the commands about models share: their progress bar, and how they print a result."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..offline.progress import Progress, silent
from ..shared.errors import InputError
from .app import printable

if TYPE_CHECKING:
    from ..offline.evaluation import Evaluation

log = logging.getLogger(__name__)

report = click.option("--report", metavar="FILE.html", help="Write a self-contained report.")


@contextmanager
def staged_progress() -> Iterator[Progress]:
    """On a terminal, show the current stage and how far it is."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=1)
        # A full bar would stop the clock.
        yield lambda doing, share: bar.update(task, description=doing, completed=min(share, 0.99))


def require_writable(*outputs: str | None) -> None:
    """Say so before the long work, not after it."""
    for output in filter(None, outputs):
        path = Path(output).resolve()
        if output == "-" or path.is_dir():
            raise InputError(f"{output}: cannot write: give the name of a file")
        if not (path.is_char_device() or os.access(path.parent, os.W_OK)):
            raise InputError(f"{output}: cannot write: its folder is missing or read-only")


def show(result: "Evaluation", as_json: bool, report: str | None) -> None:
    from ..offline.summary import account_lines, result_lines

    if report:
        from ..offline.report import write_report

        write_report(result, report)
    for line in account_lines(result.account):
        log.info("%s", line)
    if as_json:
        click.echo(json.dumps(result.as_json()))
    else:
        echo_lines(result_lines(result))


def echo_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(map(printable, lines)))
