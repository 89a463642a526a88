"""Runs one stage of a pipeline ahead of the next, on another core."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")

_DEPTH = 4


class _End(NamedTuple):
    error: BaseException | None


def in_background(*stages: Iterable[Item], patience: float | None = None) -> Iterator[Item | None]:
    """Yield the stages' items as they come, and None when `patience` seconds pass without one."""
    ready: queue.Queue[Any] = queue.Queue(_DEPTH * len(stages))
    abandoned, running = threading.Event(), len(stages)

    def produce(items: Iterable[Item]) -> None:
        try:
            for item in items:
                ready.put(item)
                if abandoned.is_set():
                    return
            ready.put(_End(None))
        except BaseException as error:
            ready.put(_End(error))

    # A daemon, because a read from a silent pipe cannot be interrupted.
    for stage in stages:
        threading.Thread(target=produce, args=(stage,), daemon=True).start()
    try:
        while running:
            try:
                item = ready.get(timeout=patience)
            except queue.Empty:
                item = None
            if not isinstance(item, _End):
                yield item
            elif item.error:
                raise item.error
            else:
                running -= 1
    finally:
        abandoned.set()
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()
