"""Kafka addresses and settings. Light enough for `--help` to import."""

import re
from dataclasses import dataclass
from typing import NamedTuple, TypeGuard

from ...shared.errors import InputError

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
PASSWORD_VARIABLE = "FLOWSIEVE_KAFKA_PASSWORD"
KEY_PASSWORD_VARIABLE = "FLOWSIEVE_KAFKA_KEY_PASSWORD"

_USUAL_PORT = 9092
_BROKER = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w-]+(?:\.[\w-]+)*\.?)(?::(\d{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    # how to connect
    kafka_api_version: str | None = None
    kafka_tls: bool = False
    kafka_ca: str | None = None
    kafka_cert: str | None = None
    kafka_key: str | None = None
    kafka_sasl: str | None = None
    kafka_user: str | None = None
    kafka_password_file: str | None = None
    # how to consume
    kafka_group: str = "flowsieve"
    kafka_commit_every: float = 10
    kafka_session_timeout: float = 10
    kafka_max_sensors: int = 64
    kafka_dead_letters: str | None = None
    kafka_until_end: bool = False


class Topic(NamedTuple):
    brokers: tuple[str, ...]
    name: str

    def __str__(self) -> str:
        return f"kafka://{','.join(self.brokers)}/{self.name}"

    def sibling(self, name: str) -> "Topic":
        """Another topic of the same cluster."""
        if not _TOPIC.fullmatch(name):
            raise InputError(
                f"{name[:300]!r} cannot name a topic: use up to 249 letters, digits, '.', '_', '-'"
            )
        return self._replace(name=name)


def is_kafka(address: str | None) -> TypeGuard[str]:
    return address is not None and address.strip().lower().startswith("kafka:")


def parse_topic(address: str) -> Topic:
    """No message repeats the address, in case a secret was put in it."""
    if "@" in address or "?" in address:
        raise InputError(
            "a kafka:// address takes no user, password or options: "
            f"see --kafka-user and {PASSWORD_VARIABLE}"
        )
    hosts, _, name = address.strip().partition("://")[2].rstrip("/").partition("/")
    found = [_BROKER.fullmatch(host.strip()) for host in hosts.split(",")]
    brokers = [(each[1], int(each[2] or _USUAL_PORT)) for each in found if each]
    if not (is_kafka(address) and name and len(brokers) == len(found)) or not all(
        0 < port < 1 << 16 for _, port in brokers
    ):
        raise InputError("a Kafka address has the form kafka://HOST:PORT[,HOST:PORT...]/TOPIC")
    return Topic(tuple(f"{host}:{port}" for host, port in brokers), "").sibling(name)
