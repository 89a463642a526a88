"""Workers on a Dask cluster. Each needs the same version of flowsieve."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from ..shared.errors import FlowsieveError, InputError
from .workers import Function, Workers

try:
    import distributed
except ImportError:
    raise InputError("--scheduler needs Dask: pip install 'flowsieve[dask]'") from None

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_JOBS_A_THREAD = 2  # so that a thread has work while a result travels


class _Holder(distributed.WorkerPlugin):
    """The scheduler gives a plugin to every worker once, also to those that join or restart."""

    def __init__(self, function: Function) -> None:
        self.function = function


class Cluster(Workers):
    def __init__(self, function: Function, address: str) -> None:
        super().__init__(function)
        self._address, self._name = address, f"flowsieve-{uuid.uuid4().hex}"
        try:
            self._client: Any = distributed.Client(
                address,
                timeout=_CONNECT_SECONDS,  # pyright: ignore[reportArgumentType]
                set_as_default=False,
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: cannot reach a Dask scheduler: {error}") from error
        self._client.register_plugin(_Holder(function), name=self._name)
        threads = sum(self._client.nthreads().values())
        if not threads:
            log.warning("%s has no worker yet; waiting for one", address)
        self.width = _JOBS_A_THREAD * max(threads, 1)

    def map(self, jobs: Sequence[Any], chunked: bool = True) -> Iterator[Any]:
        try:
            for future in self._client.map(
                _run, self._chunks(jobs, chunked), name=self._name, pure=False
            ):
                yield from future.result()
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise FlowsieveError(f"{self._address}: the cluster failed: {error}") from error

    def close(self) -> None:
        with suppress(OSError, ValueError):
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)
        self._client.close()


def _run(jobs: Sequence[Any], name: str) -> list[Any]:
    holder: Any = distributed.get_worker().plugins[name]
    return [*map(holder.function, jobs)]
