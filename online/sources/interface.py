"""Live capture from a Linux network interface."""

import logging
import select
import socket
import time
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ...shared.errors import FlowsieveError
from ...shared.features import MICROS, Dialect
from ...shared.packets import PacketBatch, PacketSource
from ...shared.packets.layout import FRAME
from .packet_socket import (
    ANY,
    BLOCK_BYTES,
    BLOCK_TIMEOUT_MS,
    Tap,
    filter_program,
    link_of,
    open_taps,
)
from .ring import BLOCK_HEADER, OWNED_BY_KERNEL, OWNED_BY_USER, find_ring_frames

log = logging.getLogger(__name__)

# The kernel hands over a block within two of its time-outs, so no older packet is still to come.
_RING_DELAY = 3 * BLOCK_TIMEOUT_MS * 1000


class Interface(PacketSource):
    """One worker's share of an interface."""

    is_live = True

    def __init__(self, name: str, link: int, dialect: Dialect, tap: Callable[[], Tap]) -> None:
        super().__init__(dialect)
        self._name, self._link, self._tap = name, link, tap
        self._drops = 0

    def start(self) -> None:
        self._tap()

    def dropped(self) -> dict[str, int]:
        return {"kernel": self._drops}

    def __iter__(self) -> Iterator[PacketBatch | int]:
        tap = self._tap()
        blocks = np.frombuffer(tap.ring, np.uint8).reshape(-1, BLOCK_BYTES)
        poller = select.poll()
        poller.register(tap.socket, select.POLLIN)
        number, stopped_at = 0, None
        while True:
            now = time.time_ns() // 1000
            if stopped_at is None and self.stop.is_set():
                stopped_at = now
            header = blocks[number, : BLOCK_HEADER.itemsize].view(BLOCK_HEADER)[0]
            self._drops += tap.drops()
            if header["status"] & OWNED_BY_USER:
                packets = self.decode(blocks[number], int(header["first"]), int(header["packets"]))
                header["status"] = OWNED_BY_KERNEL
                number = (number + 1) % len(blocks)
                yield packets
                reached = int(packets["time"][-1]) if len(packets) else now - MICROS
            else:
                reached = now - _RING_DELAY
                yield reached
                if stopped_at is None:
                    self._check_link(tap)
                poller.poll(BLOCK_TIMEOUT_MS)
            if stopped_at is not None and reached >= stopped_at:
                return

    def decode(self, block: np.ndarray, first: int, count: int) -> PacketBatch:
        frames = np.empty(count, FRAME)
        views = block, block.view(np.uint16), block.view(np.uint32)
        return self.decoder.decode(
            block, frames[: find_ring_frames(*views, first, self._link, frames)]
        )

    def _check_link(self, tap: Tap) -> None:
        """Reading the error clears it. The kernel resumes by itself when the link comes back."""
        if self._name != ANY and not tap.socket.getsockname()[0]:
            self.problems.append(FlowsieveError(f"{self._name}: the interface has been removed"))
            self.stop.set()
        elif tap.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            log.warning("%s: the link is down; capture resumes when it is up", self._name)


def open_interface(
    name: str, dialect: Dialect, bpf: str | None, workers: int, buffer_mib: int
) -> list[Interface]:
    """Check everything now, but capture only from the first `start` on."""
    link = link_of(name)
    program = filter_program(bpf, link)

    @cache
    def taps() -> list[Tap]:
        try:
            return open_taps(name, link, program, workers, (buffer_mib << 20) // BLOCK_BYTES)
        except OSError as error:
            raise FlowsieveError(f"{name}: cannot capture: {error.strerror}") from error

    sources = [Interface(name, link, dialect, lambda n=n: taps()[n]) for n in range(workers)]
    sources[0].decode(np.zeros(0, np.uint8), 0, 0)  # compile before packets wait for it
    return sources
