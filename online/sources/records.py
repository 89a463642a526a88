"""Flows read from files of records."""

import logging
from collections import Counter
from collections.abc import Iterator

from ...shared.errors import InputError
from ...shared.model import Bundle
from ...shared.records import RecordOptions, open_records
from ..incidents.records import COLUMNS
from ..judge import IDENTITY, Judge, Judged
from ..settings import WatchSettings
from .feed import Feed

log = logging.getLogger(__name__)


class RecordFeed(Feed):
    def __init__(self, settings: WatchSettings, bundle: Bundle) -> None:
        super().__init__()
        options = RecordOptions(
            settings.label, settings.benign_labels, settings.dialect, bundle.dialect, bundle.classes
        )
        self._records = open_records(settings.sources, options)
        self.files = [str(file) for file in self._records.files]
        bundle.require_dialect(self._records.dialect, self.files[0])
        self._names_flows = bool(settings.verdicts or settings.feedback)
        self._rows = self._repaired = 0
        self._has_hosts = False

    def judged(self, judge: Judge) -> Iterator[Judged]:
        extras = [*IDENTITY, *COLUMNS] if "src_ip" in self._records.columns else ["dst_port"]
        if self._names_flows:
            extras += [*IDENTITY, "icmp_type", "icmp_code"]
        optional = [*dict.fromkeys(extras)] if self._records.dialect else []
        if judge.rules:
            optional = [*dict.fromkeys([*optional, *judge.rules.columns, "src_port"])]
        for batch in self._records.batches(judge.bundle.features, optional, not judge.rules):
            judged = judge.records(batch, self._rows + 1)
            self._rows += len(batch)
            self._repaired += judged.repaired
            self._has_hosts |= judged.evidence is not None
            yield judged
            if self.stop.is_set():
                return

    def accept(self, bundle: Bundle) -> None:
        raise InputError("files of records are scored by one model from start to end")

    def progress(self) -> tuple[int, int | None]:
        return self._records.progress

    def rejected(self) -> Counter[str]:
        return Counter(self._records.account.set_aside)

    def report(self) -> None:
        log.info("%s records", f"{self._rows:,}")
        for line in self._records.account.lines():
            log.info("%s", line)
        if self._repaired:
            log.info("%s had a missing, infinite or impossible value, read as 0", self._repaired)
        if self._rows and not self._has_hosts:
            log.info("these records have no addresses, so they get verdicts but no incidents")
