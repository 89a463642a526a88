"""What long-running commands share: a progress bar, and a clean stop."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

_REFRESH_S = 0.25
_SAME_SIGNAL_S = 0.5


@contextmanager
def reading_progress(
    position: Callable[[], tuple[int, int | None]],
    shown: bool = True,
    status: Callable[[], str] = str,
) -> Iterator[None]:
    """On a terminal, show a status line, with a bar if the input's size is known."""
    if not (shown and sys.stderr.isatty()):
        yield
        return
    from rich import progress
    from rich.console import Console

    columns: list[progress.ProgressColumn] = [progress.TextColumn("{task.description}")]
    if position()[1] is not None:
        columns += [progress.BarColumn(20), progress.TimeRemainingColumn()]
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
            bar.update(task, completed=read, total=total, description=status(), refresh=True)

    with bar:
        threading.Thread(target=refresh, daemon=True).start()
        try:
            yield
        finally:
            done.set()


@contextmanager
def stopping_on_signals(stop: threading.Event | None) -> Iterator[None]:
    """Let Ctrl-C or SIGTERM set `stop`, so that open flows are finished. A second one aborts."""

    asked_at = math.inf

    def handle(number: int, frame: object) -> None:
        nonlocal asked_at
        # `timeout` and some supervisors signal both the process and its group.
        if stop is None or time.monotonic() - asked_at > _SAME_SIGNAL_S:
            raise KeyboardInterrupt
        asked_at = min(asked_at, time.monotonic())
        stop.set()

    with _handling(dict.fromkeys((signal.SIGINT, signal.SIGTERM), handle)):
        yield


def setting_on_signals(**events: threading.Event) -> AbstractContextManager[None]:
    """Let each named signal set its event, on systems that have that signal."""
    return _handling(
        {
            getattr(signal, name): lambda number, frame, event=event: event.set()
            for name, event in events.items()
            if hasattr(signal, name)
        }
    )


@contextmanager
def _handling(handlers: Mapping[signal.Signals, Callable[..., None]]) -> Iterator[None]:
    usual = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
