"""IP addresses as pairs of 64-bit words (high, low), with IPv4 mapped to ::ffff:a.b.c.d."""

from ipaddress import IPv4Address, IPv6Address

IPV4_PREFIX = 0xFFFF << 32
_WORD = (1 << 64) - 1

Address = IPv4Address | IPv6Address


def to_words(address: Address) -> tuple[int, int]:
    number = int(address) | IPV4_PREFIX if address.version == 4 else int(address)
    return number >> 64, number & _WORD


def from_words(high: int, low: int) -> Address:
    address = IPv6Address(int(high) << 64 | int(low))
    return address.ipv4_mapped or address
