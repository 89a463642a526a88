"""What an office network does all day."""

from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address

import numpy as np

from . import payloads
from .dialogue import ACK, CLIENT, ICMP, RST, SERVER, SYN, TCP, UDP, Dialogue, Values

_DESKS = int(IPv4Address("10.1.0.1"))
_LOCAL_SERVERS = int(IPv4Address("10.0.0.1"))
_INTERNET = int(IPv4Address("198.18.0.1"))  # set aside for benchmarks by RFC 2544
_LOCAL_SERVER_COUNT, _INTERNET_SERVER_COUNT = 30, 100_000
_NEAR, _FAR = 0.0008, 0.025  # typical round trips


@dataclass(frozen=True)
class _Crowd:
    """The conversations of one kind that start in one stretch of time."""

    rng: np.random.Generator
    starts: np.ndarray
    hosts: int

    def call(self, protocol: int, port: Values, local: bool = False) -> Dialogue:
        """Some desks are busier than others, and a few servers get most of the calls."""
        luck = self.rng.random((2, len(self.starts)))
        client = _DESKS + (self.hosts * luck[CLIENT] ** 1.5).astype("i8")
        base = _LOCAL_SERVERS if local else _INTERNET
        choices = _LOCAL_SERVER_COUNT if local else _INTERNET_SERVER_COUNT
        server = base + (choices ** luck[SERVER]).astype("i8") - 1
        round_trip = _NEAR if local else _FAR
        return Dialogue(self.rng, protocol, self.starts, (client, server), port, round_trip)

    def around(self, median: float, spread: float, count: int | None = None) -> np.ndarray:
        """Heavy-tailed values, cut off so that no conversation can fill the memory."""
        deviations = self.rng.standard_normal(len(self.starts) if count is None else count)
        return median * np.exp(spread * deviations.clip(max=4.0))

    def one_of(self, *choices: int) -> np.ndarray:
        return self.rng.choice(choices, len(self.starts))

    def rounds(self, mean: float) -> np.ndarray:
        """Each conversation's number, once for each of its exchanges."""
        count = len(self.starts)
        return np.repeat(np.arange(count), self.rng.geometric(1 / mean, count))


def _secure_connection(crowd: _Crowd, port: Values) -> Dialogue:
    talk = crowd.call(TCP, port)
    talk.connect()
    talk.say(CLIENT, payload=payloads.CLIENT_HELLO)
    talk.say(SERVER, payload=payloads.SERVER_HELLO)
    talk.say(SERVER, size=crowd.around(2600, 0.5), payload=payloads.TLS_DATA)
    return talk


def _fetch(crowd: _Crowd, talk: Dialogue, payload: int) -> None:
    who = crowd.rounds(2)
    sizes = crowd.around(350, 0.9, len(who)), crowd.around(2300, 1.8, len(who))
    pauses = crowd.around(0.15, 1.6, len(who)), crowd.around(0.01, 1.0, len(who))
    talk.exchange(who, sizes, pauses, payload)


def _hang_up(crowd: _Crowd, talk: Dialogue) -> None:
    """Either side says goodbye, the client resets, or the connection is just left."""
    ending = crowd.rng.choice(4, talk.count, p=[0.55, 0.3, 0.12, 0.03])
    linger = crowd.around(1.5, 1.6).clip(max=75)
    for side in (CLIENT, SERVER):
        talk.close(side, linger[ending == side], who=ending == side)
    talk.say(CLIENT, RST | ACK, pause=linger[ending == 2], who=ending == 2)


def _web(crowd: _Crowd) -> Dialogue:
    talk = _secure_connection(crowd, crowd.one_of(*[443] * 18, 993, 8443))
    _fetch(crowd, talk, payloads.TLS_DATA)
    _hang_up(crowd, talk)
    return talk


def _long_lived(crowd: _Crowd) -> Dialogue:
    """Chat and notifications: a little data now and then, for minutes."""
    talk = _secure_connection(crowd, crowd.one_of(443, 443, 993, 5223))
    who = crowd.rounds(12)
    sizes = crowd.around(70, 0.6, len(who)), crowd.around(120, 1.0, len(who))
    talk.exchange(who, sizes, (crowd.rng.uniform(10, 50, len(who)), 0.0), payloads.TLS_DATA)
    _hang_up(crowd, talk)
    return talk


def _shell(crowd: _Crowd) -> Dialogue:
    talk = crowd.call(TCP, 22, local=True)
    greet_ssh(talk)
    who = crowd.rounds(25)
    output = crowd.around(90, 1.3, len(who))
    talk.exchange(who, (36, output), (crowd.around(0.4, 1.4, len(who)), 0.0), payloads.SSH_DATA)
    _hang_up(crowd, talk)
    return talk


def greet_ssh(talk: Dialogue) -> None:
    """Banners and key exchange, which look the same for a user and for a password guesser."""
    talk.connect()
    talk.exchange(talk.everyone, (0, 0), (0.0, 0.005), payloads.SSH_BANNER)
    talk.exchange(talk.everyone, (0, 0), (0.0, 0.0), payloads.SSH_NEW_KEYS)
    offers = talk.rng.integers(900, 1400, (2, talk.count))
    talk.exchange(talk.everyone, (offers[CLIENT], offers[SERVER]), (0.0, 0.002), payloads.SSH_DATA)
    talk.exchange(talk.everyone, (48, 500), (0.002, 0.008), payloads.SSH_DATA)


def _quic(crowd: _Crowd) -> Dialogue:
    talk = crowd.call(UDP, 443)
    talk.exchange(talk.everyone, (1250, crowd.around(3500, 0.4)), (0.0, 0.0), payloads.QUIC_DATA)
    _fetch(crowd, talk, payloads.QUIC_DATA)
    return talk


def _call(crowd: _Crowd) -> Dialogue:
    """Voice or video: a steady stream each way."""
    talk = crowd.call(UDP, 2 * crowd.rng.integers(8192, 16384, len(crowd.starts)))
    talk.round_trip[:] = 0.01  # neither side waits for the other
    who = crowd.rounds(1200)
    sizes = (crowd.one_of(172, 172, 900)[who] * crowd.rng.uniform(0.8, 1.2, (2, len(who)))).round()
    talk.exchange(who, (sizes[CLIENT], sizes[SERVER]), (0.01, 0.0), payloads.RTP_DATA)
    return talk


def _lookup(crowd: _Crowd) -> Dialogue:
    talk = crowd.call(UDP, 53, local=True)
    query, answer = crowd.rng.choice(payloads.DNS_PAIRS, talk.count).T
    talk.say(CLIENT, payload=query)
    talk.say(SERVER, payload=answer, pause=crowd.around(0.002, 1.6))
    return talk


def _report(crowd: _Crowd) -> Dialogue:
    """Telemetry: one datagram that gets no answer."""
    talk = crowd.call(UDP, 8125, local=True)
    talk.say(CLIENT, size=crowd.around(140, 0.5))
    return talk


def _ping(crowd: _Crowd) -> Dialogue:
    talk = crowd.call(ICMP, 0)
    who = crowd.rounds(4)
    size = crowd.one_of(32, 56)[who]
    talk.exchange(who, (size, size), (1.0, 0.0), payloads.ZEROS)
    return talk


def _failure(crowd: _Crowd) -> Dialogue:
    """A connection that is refused, or tried three times in vain."""
    talk = crowd.call(TCP, crowd.one_of(80, 443, 443, 8080))
    refused = talk.some(0.2)
    talk.say(CLIENT, SYN)
    talk.say(SERVER, RST | ACK, who=refused)
    for pause in (1.0, 2.0):
        talk.say(CLIENT, SYN, pause=pause, who=~refused)
    return talk


_SHARES: dict[Callable[[_Crowd], Dialogue], float] = {
    _web: 0.455,
    _lookup: 0.37,
    _quic: 0.09,
    _report: 0.03,
    _ping: 0.02,
    _long_lived: 0.02,
    _failure: 0.009,
    _shell: 0.005,
    _call: 0.001,
}


def ordinary_packets(rng: np.random.Generator, starts: np.ndarray, hosts: int) -> np.ndarray:
    """All packets of conversations that begin at these times."""
    kinds = rng.choice(len(_SHARES), len(starts), p=list(_SHARES.values()))
    crowds = (_Crowd(rng, starts[kinds == kind], hosts) for kind in range(len(_SHARES)))
    return np.concatenate(
        [act(crowd).packets() for act, crowd in zip(_SHARES, crowds, strict=True)]
    )
