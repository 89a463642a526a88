"""Running a function on many jobs: here, in other processes, or on a Dask cluster.

The function holds the data, and reaches each worker once. Results come in the order of the jobs.
"""

import logging
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

from ..shared.errors import FlowsieveError

log = logging.getLogger(__name__)

Function = Callable[[Any], Any]

_CHUNKS_A_WORKER = 4
_IDLE_SECONDS = 20  # after which a worker ends, so that none outlives a killed search for long
_ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """Runs the jobs in this process."""

    width = 1  # jobs that can run at once

    def __init__(self, function: Function) -> None:
        self.function = function

    def map(self, jobs: Sequence[Any], chunked: bool = True) -> Iterator[Any]:
        """Short jobs are `chunked`: they travel several at a time."""
        return map(self.function, jobs)

    def close(self) -> None:
        pass

    def _chunks(self, jobs: Sequence[Any], chunked: bool) -> list[Sequence[Any]]:
        size = max(1, len(jobs) // (_CHUNKS_A_WORKER * self.width)) if chunked else 1
        return [jobs[start : start + size] for start in range(0, len(jobs), size)]


class Processes(Workers):
    def __init__(self, function: Function, count: int) -> None:
        super().__init__(function)
        self.width = count
        self._executor: Any = None

    def map(self, jobs: Sequence[Any], chunked: bool = True) -> Iterator[Any]:
        done = 0
        for _ in range(_ATTEMPTS):
            try:
                chunks = self._chunks(jobs[done:], chunked)
                for future in [self._started().submit(_run_kept, chunk) for chunk in chunks]:
                    done += len(results := future.result())
                    yield from results
                return
            except BrokenExecutor:
                log.warning("a worker process died; starting another")
                self.close()
        raise FlowsieveError("worker processes keep dying, perhaps for lack of memory")

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def _started(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = self._executor or ProcessPoolExecutor(
            self.width,
            timeout=_IDLE_SECONDS,
            initializer=_keep,
            initargs=(self.function,),
            env=_ONE_THREAD,
        )
        return self._executor


def open_workers(function: Function, jobs: int | None = 1, scheduler: str | None = None) -> Workers:
    """`jobs` counts as in scikit-learn: -1 is every core."""
    if scheduler:
        from .cluster import Cluster

        return Cluster(function, scheduler)
    count = jobs or 1
    if count < 0:
        from joblib import cpu_count

        count += cpu_count() + 1
    return Processes(function, count) if count > 1 else Workers(function)


_kept: dict[int, Function] = {}


def _keep(function: Function) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    _kept[os.getpid()] = function


def _run_kept(jobs: Sequence[Any]) -> list[Any]:
    return [*map(_kept[os.getpid()], jobs)]
