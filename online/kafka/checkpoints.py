"""Partitions' open flows, kept in a topic so that any member of the group can carry on."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from kafka.errors import OffsetOutOfRangeError
from kafka.structs import TopicPartition

from ...shared.errors import InputError
from ...shared.meter import checkpoint
from ..incidents.traits import LEDGER
from ..judge import new_ledger
from .cluster import Cluster
from .envelope import LARGEST_MESSAGE, BadMessage, Envelope, fields_of, pack, require
from .messages import require_protocols, require_times
from .partition import OpenRun, Partition
from .sender import Sender
from .settings import Topic

_LARGEST_UNPACKED = 1 << 40  # its digest shows that a member of the group wrote it
_POLL_MS, _POLLS_AT_END = 100, 20


class Pointer(NamedTuple):
    """Where the pieces of a checkpoint lie in the state topic."""

    partition: int
    first: int
    last: int
    digest: str


def freeze(partition: Partition) -> bytes:
    runs, columns = [], {}
    for number, (name, run) in enumerate(partition.runs.items()):
        saved, slots = checkpoint.save(run.meter)
        runs.append([name, run.sensor, run.sent, run.age, saved.clock])
        columns[f"{number}.marks"] = np.array(run.marks, np.int64).reshape(-1, 2)
        parts = {"flows": saved.flows, "stubs": saved.stubs, "ledger": run.ledger[slots]}
        for part, records in parts.items():
            columns |= fields_of(records, f"{number}.{part}")
    metering = partition.metering and asdict(partition.metering)
    header = {"kind": "checkpoint", "metering": metering, "sequences": partition.sequences}
    return pack(header | {"runs": runs}, columns)


def thaw(data: bytes, partition: Partition) -> None:
    """Fill a new partition, or raise `BadMessage` and leave it as it was."""
    message, metering = Envelope(data, _LARGEST_UNPACKED), partition.metering
    if metering is None or message.get("metering", dict) != asdict(metering):
        raise BadMessage("wrong_dialect", "it was made under another dialect or other time-outs")
    try:
        runs = {
            str(name): _thaw_run(message, number, partition, *facts)
            for number, (name, *facts) in enumerate(message.get("runs", list))
        }
    except (InputError, ValueError, TypeError, OverflowError) as error:
        raise BadMessage("malformed", error) from None
    partition.sequences, partition.runs = message.counts("sequences"), runs


def _thaw_run(
    message: Envelope,
    number: int,
    partition: Partition,
    sensor: str,
    sent: int,
    age: int,
    clock: int,
) -> OpenRun:
    assert partition.metering
    flows = message.records(f"{number}.flows", checkpoint.OPEN_FLOW)
    stubs = message.records(f"{number}.stubs", checkpoint.STUB)
    entries = message.records(f"{number}.ledger", LEDGER)
    for origins in (flows["flow"]["origin"], stubs["origin"]):
        require_protocols(origins["ends"])
        require_times(origins["start"], np.array([clock], np.int64))
    marks = message.column(f"{number}.marks", (message.shape(f"{number}.marks")[0], 2), np.int64)
    require(len(marks), "it does not say where its flows began")
    saved = checkpoint.Checkpoint(clock, flows, stubs)
    meter = checkpoint.restore(saved, partition.metering, partition.limits.flows)
    ledger = new_ledger(meter.max_flows)
    ledger[1 : len(flows) + 1] = entries
    places = deque((mark, offset) for mark, offset in marks.tolist())
    return OpenRun(str(sensor), meter, ledger, int(sent), int(age), places, clock)


class StateTopic:
    def __init__(self, cluster: Cluster, topic: Topic, sender: Sender) -> None:
        self._cluster, self._topic, self._sender = cluster, topic, sender

    def write(self, number: int, data: bytes) -> Callable[[], Pointer]:
        """Return what gives the pointer, once the sender has delivered the pieces."""
        place, digest = number % self._sender.partitions(self._topic), _digest(data)
        pieces: list[Any] = [
            self._sender.send(
                self._topic, place, data[at : at + LARGEST_MESSAGE], f"{digest}:{at}".encode()
            )
            for at in range(0, len(data), LARGEST_MESSAGE)
        ]
        return lambda: Pointer(place, pieces[0].value.offset, pieces[-1].value.offset, digest)

    def read(self, pointer: Pointer, found: list[bytes]) -> Iterator[None]:
        """Add the checkpoint to `found` if it still exists. Yields while it waits.

        A broker that is down is waited for: only its word shows that a checkpoint is gone.
        """
        if pointer.partition >= self._sender.partitions(self._topic):
            return
        place, pieces = TopicPartition(self._topic.name, pointer.partition), {}
        with closing(self._cluster.consumer(auto_offset_reset="none")) as consumer:
            consumer.assign([place])
            consumer.seek(place, pointer.first)
            position, at_end = pointer.first, 0
            while position <= pointer.last:
                try:
                    messages = consumer.poll(_POLL_MS).get(place, [])
                except OffsetOutOfRangeError:
                    return
                for message in messages:
                    if (message.key or b"").startswith(pointer.digest.encode()):
                        pieces[message.key] = message.value or b""
                    position = message.offset + 1
                end = consumer.highwater(place)
                at_end = 0 if messages or end is None or end > position else at_end + 1
                if at_end > _POLLS_AT_END:
                    break
                yield
        data = b"".join(pieces.values())
        if _digest(data) == pointer.digest:
            found.append(data)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
