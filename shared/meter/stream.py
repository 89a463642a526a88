"""A source of packets joined to a meter."""

import time
from collections.abc import Iterator
from dataclasses import replace

from ..background import in_background
from ..packets import PacketSource
from .account import PacketAccount
from .meter import Meter, MeteredBatch

_PATIENCE_S = 0.2  # how long rows may wait for their batch to fill
_SILENCE_S = 1.0


class FlowStream:
    """Iterates over the flows of a source. Stopping the source ends it with no flow lost.

    A source that may stall gives a batch, if only an empty one, several times a second.
    """

    def __init__(self, source: PacketSource, meter: Meter) -> None:
        self.source, self.meter = source, meter

    def __iter__(self) -> Iterator[MeteredBatch]:
        if self.source.may_stall:
            return self._as_they_come()
        # Metering takes about as long as all that follows it, so it gets a core of its own.
        packets = (item for item in self.source if not isinstance(item, int))
        return (batch for batch in in_background(self.meter.run(packets)) if batch is not None)

    def _as_they_come(self) -> Iterator[MeteredBatch]:
        meter = self.meter
        heard = drained = time.monotonic()
        for item in in_background(self.source, patience=_PATIENCE_S):
            now = time.monotonic()
            if item is not None:
                heard = now
                yield from meter.advance(item) if isinstance(item, int) else meter.add(item)
            elif self.source.stop.is_set() and now - heard >= _SILENCE_S:
                break
            if now - drained >= _PATIENCE_S / 2:
                drained, silent = now, now - heard >= _SILENCE_S
                yield from meter.snapshot() if silent else meter.drain()
                yield replace(meter.empty_batch(), silent=silent)
        yield from meter.finish()

    def account(self) -> PacketAccount:
        return PacketAccount.of(self.source, self.meter)
