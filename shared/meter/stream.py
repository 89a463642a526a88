"""A source of packets joined to a meter, with the account of what became of every packet."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

from ..background import in_background
from ..packets import CaptureFiles
from ..packets.layout import PacketBatch
from .meter import Meter, MeteredBatch

log = logging.getLogger(__name__)

_PATIENCE_S = 0.2  # how long rows from a pipe may wait for their batch to fill
_SILENCE_S = 1.0

_FEWEST_TO_JUDGE = 40
_MOSTLY_ONE_WAY = 0.5
_MOSTLY_COPIES = 0.4  # half, if every packet comes twice

_ODDITIES = {
    "evicted": "flows were finished early because the flow table was full: raise --max-flows",
    "late_packets": "packets came after their flows had timed out, and began new ones",
    "wrong_times": "packets had a time far from their neighbours', and were given theirs",
    "new_recordings": "steps back in time were taken as the start of a new recording",
}


class FlowStream:
    """Iterates over the flows of a source. Setting `stop` ends it early, with no flow lost."""

    def __init__(self, source: CaptureFiles, meter: Meter) -> None:
        self.source, self.meter = source, meter
        self.stop = threading.Event()
        self._advised: set[str] = set()

    def __iter__(self) -> Iterator[MeteredBatch]:
        meter, may_stall = self.meter, self.source.may_stall
        heard = drained = time.monotonic()
        for packets in in_background(self._packets(), _PATIENCE_S if may_stall else None):
            now = time.monotonic()
            if packets is not None:
                heard = now
                yield from meter.add(packets)
            elif self.stop.is_set():
                break
            elif now - heard >= _SILENCE_S:
                yield from meter.snapshot()
            if may_stall and now - drained >= _PATIENCE_S:
                drained = now
                yield from meter.drain()
        yield from meter.finish()

    def _packets(self) -> Iterator[PacketBatch]:
        for packets in self.source:
            yield packets
            if self.stop.is_set():
                return

    def account(self) -> dict[str, Any]:
        """Running totals. Packets read always equal those metered plus those skipped."""
        decoder, counts = self.source.decoder, self.meter.counts
        skipped = decoder.skipped | {
            "repeated_fin": counts["repeated_fins"],
            "one_packet_flow": counts["lone_packets"],
        }
        return {
            "packets": decoder.packets_seen,
            "packets_metered": decoder.packets_seen - sum(skipped.values()),
            "packets_skipped": {reason: count for reason, count in skipped.items() if count},
            "bytes": decoder.bytes_seen,
            "flows": sum(self.meter.finished.values()),
            "flows_ended": {why: count for why, count in self.meter.finished.items() if count},
            **{
                name: counts[name]
                for name in ("stubs_dropped", "late_packets", "wrong_times", "new_recordings")
            },
        }

    def report(self) -> None:
        """Say what was read, and whatever may have changed the rows."""
        account = self.account()
        reasons = ", ".join(f"{why} {count:,}" for why, count in account["packets_skipped"].items())
        skipped = f" (skipped: {reasons})" if reasons else ""
        read = f"{account['packets']:,} packets{skipped}"
        if account["flows"]:
            log.info("%s, %s flows", read, f"{account['flows']:,}")
        elif account["packets"]:
            log.warning("no flows: none of the %s could be metered", read)
        elif not self.source.problems:
            log.warning("no flows: the capture holds no packets")
        for name, meaning in _ODDITIES.items():
            if count := (account | account["flows_ended"]).get(name):
                log.warning("%s %s", f"{count:,}", meaning)
        if account["stubs_dropped"]:
            log.info(
                "%s timed-out flows were forgotten within the hour to make room; "
                "any that resumed may face the other way",
                f"{account['stubs_dropped']:,}",
            )
        self.check_sensor()

    def check_sensor(self) -> None:
        """Warn, once each, of the signs of a badly placed sensor."""
        counts, copies = self.meter.counts, self.source.decoder.copies
        self._advise(
            counts["one_way_packets"],
            counts["connected_packets"],
            _MOSTLY_ONE_WAY,
            "traffic is mostly one-way: %s of TCP packets are in connections seen in one "
            "direction only, so features will mislead; capture both directions",
        )
        self._advise(
            copies.found,
            copies.checked,
            _MOSTLY_COPIES,
            "packets come twice: %s are duplicates of one just before, so features will mislead; "
            "mirror each packet once, or clean the capture with `editcap -d`",
        )

    def _advise(self, count: int, among: int, too_many: float, advice: str) -> None:
        if among >= _FEWEST_TO_JUDGE and count > too_many * among and advice not in self._advised:
            self._advised.add(advice)
            log.warning(advice, f"{count / among:.0%}")
