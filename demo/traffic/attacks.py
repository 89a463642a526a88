"""Attacks, each a number of like attempts spread evenly over a stretch of time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import ClassVar

import numpy as np

from . import payloads
from .dialogue import ACK, CLIENT, RST, SERVER, SYN, TCP, Dialogue, Values
from .ordinary import greet_ssh

_SHUFFLE = 2_654_435_761  # a prime: multiples of it visit every remainder once, out of order
_PORTS, _RESERVED_PORTS = 65_535, 1024


@dataclass(frozen=True)
class Attack(ABC):
    """`attacker` and `target` are IPv4 addresses, or networks whose addresses take turns.

    Ordinary traffic keeps to 10.0.0.0/15 and 198.18.0.0/15. Choose attackers elsewhere, or their
    ordinary conversations with the target are labelled as attacks too.
    """

    attacker: str
    target: str
    start: float = 0.0  # seconds into the capture
    size: int = 1000  # attempts, each a conversation of its own
    seconds: float = 10.0  # from the first attempt to the last
    port: int = 80
    round_trip: float = 0.02

    label: ClassVar[str]

    @abstractmethod
    def script(self, rng: np.random.Generator, attempts: np.ndarray) -> Dialogue:
        """The conversations of the attempts with these numbers."""

    def time_of(self, attempts: Values) -> Values:
        return self.start + attempts * self.seconds / self.size

    def _dial(
        self, rng: np.random.Generator, attempts: np.ndarray, port: Values, raw: bool = False
    ) -> Dialogue:
        """Tools that write `raw` packets send no TCP options."""
        attacker, target = _take_turns(self.attacker, attempts), _take_turns(self.target, attempts)
        # A source gets a new port each time that its turn comes, so that no attempts merge.
        visit = attempts // IPv4Network(self.attacker).num_addresses
        source_port = _RESERVED_PORTS + (attacker * 31 + visit) % (_PORTS - _RESERVED_PORTS)
        starts = self.time_of(attempts + rng.random(len(attempts)))
        hosts = attacker, target
        return Dialogue(rng, TCP, starts, hosts, port, self.round_trip, source_port, not raw)


def _take_turns(network: str, attempts: np.ndarray) -> np.ndarray:
    addresses = IPv4Network(network)
    return int(addresses.network_address) + attempts * _SHUFFLE % addresses.num_addresses


def _probe(talk: Dialogue, answered: float, listening: float) -> Dialogue:
    """Half-open probes, of which these shares get an answer and find an open port."""
    luck = talk.rng.random(talk.count)
    is_open = luck < listening
    talk.say(CLIENT, SYN)
    talk.say(SERVER, RST | ACK, who=~is_open & (luck < answered))
    talk.say(SERVER, SYN | ACK, who=is_open)
    talk.say(CLIENT, RST, who=is_open)
    return talk


class PortScan(Attack):
    """Probes ports 1 to `size` in a shuffled order; `port` is not used."""

    label = "Port Scan"

    def script(self, rng: np.random.Generator, attempts: np.ndarray) -> Dialogue:
        ports = 1 + attempts * _SHUFFLE % min(self.size, _PORTS)
        return _probe(self._dial(rng, attempts, ports, raw=True), answered=0.9, listening=0.01)


class HostSweep(Attack):
    """Probes one port on the addresses of a target network, most of which are silent."""

    label = "Host Sweep"

    def script(self, rng: np.random.Generator, attempts: np.ndarray) -> Dialogue:
        return _probe(self._dial(rng, attempts, self.port, raw=True), answered=0.3, listening=0.05)


@dataclass(frozen=True)
class SynFlood(Attack):
    """Opens connections and never completes them. A network as `attacker` spoofs its sources."""

    answered: float = 0.0  # the share that the target still manages to answer

    label = "SYN Flood"

    def script(self, rng: np.random.Generator, attempts: np.ndarray) -> Dialogue:
        talk = self._dial(rng, attempts, self.port, raw=True)
        talk.say(CLIENT, SYN)
        talk.say(SERVER, SYN | ACK, who=talk.some(self.answered))
        return talk


@dataclass(frozen=True)
class BruteForce(Attack):
    """Tries a few SSH passwords on each connection, until the server hangs up."""

    port: int = 22

    label = "Brute Force"

    def script(self, rng: np.random.Generator, attempts: np.ndarray) -> Dialogue:
        talk = self._dial(rng, attempts, self.port)
        greet_ssh(talk)
        who = np.repeat(talk.everyone, rng.integers(3, 7, talk.count))
        guesses = 84 + 16 * rng.integers(0, 2, len(who))
        refusal_delays = rng.uniform(1.5, 2.5, len(who))
        talk.exchange(who, (guesses, 52), (0.001, refusal_delays), payloads.SSH_DATA)
        talk.close(SERVER)
        return talk


@dataclass(frozen=True)
class SlowConnections(Attack):
    """Holds web connections open by sending a request one header at a time."""

    held: float = 180.0  # seconds, for each connection

    label = "Slow Connections"

    def script(self, rng: np.random.Generator, attempts: np.ndarray) -> Dialogue:
        interval = 12.0
        talk = self._dial(rng, attempts, self.port)
        talk.connect()
        talk.say(CLIENT, payload=payloads.HTTP_UNFINISHED)
        talk.say(SERVER)
        for _ in range(int(self.held / interval)):
            pause = interval * rng.uniform(0.95, 1.05, talk.count)
            talk.say(CLIENT, payload=payloads.HTTP_HEADER, pause=pause)
            talk.say(SERVER)
        talk.close(CLIENT)
        return talk
