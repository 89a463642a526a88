"""Many conversations of one kind, scripted turn by turn and then cut into packets."""

from typing import Any

import numpy as np

from .payloads import PAYLOADS, ZEROS

Values = Any  # one number for all, or an array with one for each

ICMP, TCP, UDP = 1, 6, 17
FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10
CLIENT, SERVER = 0, 1
MICROSECONDS = 1_000_000
SEGMENT = 1428  # the largest payload: with IPv6 and TCP timestamps it fills an Ethernet frame

PACKET = np.dtype(
    [
        ("time", "i8"),  # microseconds into the capture
        *[(name, "u4") for name in ("source", "destination", "sequence", "ack", "clock", "echo")],
        *[(name, "u2") for name in ("source_port", "destination_port", "size", "window")],
        *[(name, "u1") for name in ("protocol", "flags", "ttl", "payload", "side")],
        *[(name, "?") for name in ("has_options", "is_first")],
    ],
    align=True,
)
_TURN = np.dtype(
    [
        *[(name, "i8") for name in ("conversation", "size")],
        ("wait", "f8"),
        *[(name, "u1") for name in ("side", "flags", "payload")],
        ("acknowledged", "?"),
    ],
    align=True,
)
_LEAST_SIZES = np.array([payload.least_size for payload in PAYLOADS])
_EPHEMERAL_PORTS = (32768, 61000)
_WINDOWS = (8192, 14600, 29200, 64240, 65535)
_PACKETS_PER_ROUND_TRIP = 45
_BURST_GAP = 150e-6


class Dialogue:
    """Addresses are IPv4 addresses as numbers, and times are seconds."""

    def __init__(
        self,
        rng: np.random.Generator,
        protocol: int,
        starts: np.ndarray,
        hosts: tuple[Values, Values],
        port: Values,
        round_trip: float,
        client_port: Values = None,
        has_options: bool = True,
    ) -> None:
        self.rng, self.protocol, self.starts, self.has_options = rng, protocol, starts, has_options
        self.count = len(starts)
        self.everyone = np.arange(self.count)
        self.round_trip = rng.lognormal(np.log(round_trip), 0.6, self.count)
        if client_port is None:
            client_port = rng.integers(*_EPHEMERAL_PORTS, self.count)
        self._hosts = self._by_side(*hosts).astype("u4")
        self._ports = self._by_side(client_port, port).astype("u2")
        self._turns: list[np.ndarray] = []

    def some(self, share: float) -> np.ndarray:
        return self.rng.random(self.count) < share

    def say(
        self,
        side: int,
        flags: int = ACK,
        size: Values = 0,
        payload: Values = ZEROS,
        pause: Values = 0.0,
        who: np.ndarray | None = None,
    ) -> None:
        """Add a turn to every conversation, or to those that `who` picks."""
        self._turns.append(self._turn(side, flags, size, payload, pause, who))

    def exchange(
        self,
        who: np.ndarray,
        sizes: tuple[Values, Values],
        pauses: tuple[Values, Values],
        payload: int,
    ) -> None:
        """Add a request and its reply each time that `who` names a conversation."""
        request = self._turn(CLIENT, ACK, sizes[CLIENT], payload, pauses[CLIENT], who)
        reply = self._turn(SERVER, ACK, sizes[SERVER], payload, pauses[SERVER], who)
        reply["acknowledged"] = self.protocol == TCP
        self._turns.append(np.column_stack([request, reply]).ravel())

    def connect(self) -> None:
        self.say(CLIENT, SYN)
        self.say(SERVER, SYN | ACK)
        self.say(CLIENT)

    def close(self, side: int, pause: Values = 0.0, who: np.ndarray | None = None) -> None:
        self.say(side, FIN | ACK, pause=pause, who=who)
        self.say(1 - side, FIN | ACK, who=who)
        self.say(side, who=who)

    def packets(self) -> np.ndarray:
        """Each conversation's packets in order, one conversation after another."""
        turns = np.concatenate(self._turns)
        turns = turns.take(np.argsort(turns["conversation"], kind="stable"))
        packets, owner, waits = self._cut(turns)
        first = np.searchsorted(owner, self.everyone)[owner]
        gaps = np.ceil(waits * MICROSECONDS).astype("i8")
        elapsed = _sum_before(gaps, first) + gaps - gaps[first]
        packets["time"] = (self.starts * MICROSECONDS).astype("i8")[owner] + elapsed
        packets["is_first"][first] = True
        sender = 2 * owner + packets["side"]
        self._address(packets, sender)
        if self.protocol != UDP:
            self._number(packets, sender, first)
        return packets

    def _by_side(self, client: Values, server: Values) -> np.ndarray:
        """A table to index with 2 * conversation + side."""
        return np.column_stack([np.broadcast_to(v, self.count) for v in (client, server)]).ravel()

    def _turn(
        self,
        side: int,
        flags: int,
        size: Values,
        payload: Values,
        pause: Values,
        who: np.ndarray | None,
    ) -> np.ndarray:
        chosen = self.everyone if who is None else self.everyone[who]
        turns = np.zeros(len(chosen), _TURN)
        turns["conversation"], turns["side"], turns["flags"] = chosen, side, flags
        turns["size"], turns["payload"] = np.maximum(size, _LEAST_SIZES[payload]), payload
        # The sensor is beside the client, so only the server's turns show the round trip.
        travel = self.round_trip[chosen] if side == SERVER else _BURST_GAP
        turns["wait"] = pause + travel * self.rng.uniform(0.9, 1.2, len(chosen))
        return turns

    def _cut(self, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Split turns into segments; the listener acknowledges every second one."""
        segments = np.maximum(1, -(-turns["size"] // SEGMENT))
        counts = segments + (segments + turns["acknowledged"]) // 2
        turn_starts = np.cumsum(counts) - counts
        position = np.arange(counts.sum()) - np.repeat(turn_starts, counts)
        unsent = np.repeat(turns["size"], counts) - (position - position // 3) * SEGMENT
        is_receipt = (position % 3 == 2) | ((unsent <= 0) & (position > 0))
        is_last_data = ~is_receipt & (unsent > 0) & (unsent <= SEGMENT)

        packets = np.zeros(len(position), PACKET)
        receipt_size, receipt_payload = 0, ZEROS
        if self.protocol == UDP:  # as in QUIC, where acknowledgements are payload too
            receipt_size, receipt_payload = 33, np.repeat(turns["payload"], counts)
        payload = np.where(is_receipt, receipt_payload, np.repeat(turns["payload"], counts))
        size = np.where(is_receipt, receipt_size, np.minimum(unsent, SEGMENT))
        packets["payload"], packets["size"] = payload, np.maximum(size, _LEAST_SIZES[payload])
        packets["side"] = np.repeat(turns["side"], counts) ^ is_receipt
        packets["flags"] = np.repeat(turns["flags"], counts) | is_last_data * np.uint8(PSH)

        owner = np.repeat(turns["conversation"], counts)
        waits = 1e-6 + self.rng.exponential(_BURST_GAP, len(packets))
        stalled = position % _PACKETS_PER_ROUND_TRIP == 0
        waits[stalled] = self.round_trip[owner[stalled]]
        waits[turn_starts] = turns["wait"]
        return packets, owner, waits

    def _address(self, packets: np.ndarray, sender: np.ndarray) -> None:
        packets["protocol"], packets["has_options"] = self.protocol, self.has_options
        packets["source"], packets["destination"] = self._hosts[sender], self._hosts[sender ^ 1]
        packets["source_port"] = self._ports[sender]
        packets["destination_port"] = self._ports[sender ^ 1]
        packets["window"] = np.take(_WINDOWS, self._hosts % len(_WINDOWS))[sender]
        packets["ttl"] = (64 - self._hosts % 13)[sender]

    def _number(self, packets: np.ndarray, sender: np.ndarray, first: np.ndarray) -> None:
        """Fill in sequence and acknowledgement numbers, and TCP's timestamps."""
        flags, from_server = packets["flags"], packets["side"] == SERVER
        used = packets["size"].astype("i8") + (flags & FIN)
        by_server = _sum_before(used * from_server, first)
        by_client = _sum_before(used, first) - by_server
        sent = np.where(from_server, by_server, by_client)
        if self.protocol == ICMP:
            packets["sequence"] = 1 + sent // np.maximum(used, 1)
            return
        initial = self.rng.integers(0, 1 << 32, 2 * self.count)
        acknowledges = flags & ACK > 0
        packets["sequence"] = initial[sender] + sent + (flags & SYN == 0)
        packets["ack"] = (initial[sender ^ 1] + 1 + by_client + by_server - sent) * acknowledges
        packets["clock"] = (initial >> 2)[sender] + packets["time"] // 1000
        changes_side = np.diff(sender, prepend=0) != 0
        last_heard = np.maximum.accumulate((np.arange(len(sender)) - 1).clip(0) * changes_side)
        packets["echo"] = packets["clock"][last_heard] * acknowledges


def _sum_before(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """For each packet, the sum over the earlier packets of its conversation."""
    running = np.cumsum(values) - values
    return running - running[first]
