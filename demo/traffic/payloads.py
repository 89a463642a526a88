"""How payloads begin, so that dissectors recognise them. The rest of a payload is zeros."""

import struct
from dataclasses import dataclass

_TLS_OVERHEAD = 17  # a record's content type and authentication tag


@dataclass(frozen=True)
class Payload:
    start: bytes
    counted: bool = False  # the last two bytes of `start` say how many bytes follow them

    @property
    def least_size(self) -> int:
        return len(self.start) + (_TLS_OVERHEAD if self.counted else 0)


PAYLOADS: list[Payload] = []  # packets name their payload by its position here


def _add(start: bytes, counted: bool = False) -> int:
    PAYLOADS.append(Payload(start, counted))
    return len(PAYLOADS) - 1


def _sized(width: int, body: bytes) -> bytes:
    return len(body).to_bytes(width) + body


def _tls_hello(kind: int, offer: bytes, extensions: dict[int, bytes]) -> int:
    """A TLS 1.3 hello (RFC 8446, section 4.1)."""
    listed = b"".join(code.to_bytes(2) + _sized(2, body) for code, body in extensions.items())
    hello = _TLS_1_2 + bytes(range(32)) + _sized(1, bytes(32)) + offer + _sized(2, listed)
    return _add(b"\x16" + _TLS_1_2 + _sized(2, bytes([kind]) + _sized(3, hello)))


def _dns_pair(number: int, name: str, addresses: int) -> tuple[int, int]:
    """A query for a name's addresses, and its answer (RFC 1035, section 4.1)."""
    labels = b"".join(_sized(1, label.encode()) for label in [*name.split("."), ""])
    question = labels + struct.pack("!HH", 1, 1)
    records = b"".join(
        struct.pack("!HHHI", 0xC00C, 1, 1, 300) + _sized(2, bytes([198, 18, number, 1 + host]))
        for host in range(addresses)
    )
    query = struct.pack("!6H", 0x4000 + number, 0x0100, 1, 0, 0, 0)
    answer = struct.pack("!6H", 0x4000 + number, 0x8180, 1, addresses, 0, 0)
    return _add(query + question), _add(answer + question + records)


_TLS_1_2, _TLS_1_3, _AES_128_GCM = b"\x03\x03", b"\x03\x04", b"\x13\x01"
_SERVER_NAME, _PADDING, _VERSIONS = 0, 21, 43
_NAMES = ("example.com", "www.example.org", "mail.example.net", "static.images.cdn.example.com")

ZEROS = _add(b"")
TLS_DATA = _add(b"\x17" + _TLS_1_2 + bytes(2), counted=True)
CLIENT_HELLO = _tls_hello(
    kind=1,
    offer=_sized(2, _AES_128_GCM) + _sized(1, b"\0"),
    extensions={
        _SERVER_NAME: _sized(2, b"\0" + _sized(2, b"www.example.org")),
        _VERSIONS: _sized(1, _TLS_1_3),
        _PADDING: bytes(398),
    },
)
SERVER_HELLO = _tls_hello(kind=2, offer=_AES_128_GCM + b"\0", extensions={_VERSIONS: _TLS_1_3})
SSH_BANNER = _add(b"SSH-2.0-OpenSSH_9.6\r\n")
SSH_NEW_KEYS = _add(_sized(4, b"\x0a\x15" + bytes(10)))  # what follows counts as encrypted
SSH_DATA = _add(b"\x9c\x5e\xd1\x37")  # an encrypted length
HTTP_UNFINISHED = _add(b"GET / HTTP/1.1\r\nHost: www.example.org\r\nAccept: */*\r\n")
HTTP_HEADER = _add(b"X-Wait: 1\r\n")
QUIC_DATA = _add(b"\x43")
RTP_DATA = _add(b"\x80\x60")
DNS_PAIRS = [
    _dns_pair(number, _NAMES[number % len(_NAMES)], addresses=1 + number // 2)
    for number in range(12)
]
