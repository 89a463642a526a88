"""What long-running commands share: a progress bar, and a clean stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REFRESH_S = 0.25


@contextmanager
def reading_progress(
    position: Callable[[], tuple[int, int | None]], shown: bool = True
) -> Iterator[None]:
    """On a terminal, show how many bytes of how many have been read."""
    if not (shown and sys.stderr.isatty()):
        yield
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
    bar = progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=sys.stdout.isatty(),
    )
    task, done = bar.add_task("", total=None), threading.Event()

    def refresh() -> None:
        while not done.wait(_REFRESH_S):
            read, total = position()
            bar.update(task, completed=read, total=total, refresh=True)

    with bar:
        threading.Thread(target=refresh, daemon=True).start()
        try:
            yield
        finally:
            done.set()


@contextmanager
def stopping_on_signals(stop: threading.Event | None) -> Iterator[None]:
    """Let Ctrl-C or SIGTERM set `stop`, so that open flows are finished. A second one aborts."""

    def handle(number: int, frame: object) -> None:
        if stop is None or stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    usual = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
