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


def in_background(items: Iterable[Item], patience: float | None = None) -> Iterator[Item | None]:
    """Yield the items, and None whenever `patience` seconds pass without one."""
    ready: queue.Queue[Any] = queue.Queue(_DEPTH)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put(item)
                if abandoned.is_set():
                    return
            ready.put(_End(None))
        except BaseException as error:
            ready.put(_End(error))

    # A daemon, because a read from a silent pipe cannot be interrupted.
    threading.Thread(target=produce, daemon=True).start()
    try:
        while True:
            try:
                item = ready.get(timeout=patience)
            except queue.Empty:
                item = None
            if isinstance(item, _End):
                if item.error:
                    raise item.error
                return
            yield item
    finally:
        abandoned.set()
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()
