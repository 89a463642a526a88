"""Clients for one cluster: protocol version, TLS and SASL, and errors in the user's terms."""

import logging
import os
import re
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError

from ...shared.background import in_background
from ...shared.errors import FlowsieveError, InputError
from .settings import KEY_PASSWORD_VARIABLE, PASSWORD_VARIABLE, KafkaSettings, Topic, parse_topic

log = logging.getLogger(__name__)

Version = tuple[int, ...]
Consumer = Any  # the published type stubs are those of kafka-python 2

# Some brokers hang up on the newest way of asking for their version, and old ones on any.
_OLDER_VERSIONS = ((2, 2), (0, 9))
_PATIENCES_MS = (500, 1000, 4000)
_FETCH_BYTES = 2 << 20


class _LastComplaint(logging.Handler):
    """kafka-python says why a connection failed only in its log."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if "Connection lost: " in text or "Connection failed: " in text:
            self.text = re.sub(r".*Connection (lost|failed): |Kafka\w+Error: ", "", text)[:200]


_complaint = _LastComplaint(logging.ERROR)
logging.getLogger("kafka.net").addHandler(_complaint)


class Cluster:
    """Making one checks the settings. Nothing connects until a client is asked for."""

    def __init__(self, brokers: tuple[str, ...], settings: KafkaSettings) -> None:
        self._given_version = _parse_version(settings.kafka_api_version)
        self._name = ",".join(brokers)
        self._common = {
            "bootstrap_servers": list(brokers),
            # Members sort by this, so the oldest keeps partition 0 and with it the incidents.
            "client_id": f"flowsieve-{time.time_ns()}",
            "metrics_enabled": False,
            "reconnect_backoff_max_ms": 1000,
            **_security(settings),
        }

    def consumer(self, **config: Any) -> Consumer:
        usual = {
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 100,
            "max_partition_fetch_bytes": _FETCH_BYTES,
        }
        if self.version >= (0, 11):
            usual["isolation_level"] = "read_committed"
        return KafkaConsumer(api_version=self.version, **self._common, **usual | config)

    def producer(self, **config: Any) -> KafkaProducer:
        return KafkaProducer(api_version=self.version, **self._common, **config)

    def connect(self) -> None:
        """Fail now if no broker answers."""
        _ = self.version

    @cached_property
    def version(self) -> Version:
        """An older protocol must win twice, since the broker may just have been starting."""
        candidates = [self._given_version] if self._given_version else [None, *_OLDER_VERSIONS]
        worked = set()
        for patience in _PATIENCES_MS:
            for candidate in candidates:
                if found := self._try(candidate, patience):
                    if candidate == candidates[0] or candidate in worked:
                        return found
                    worked.add(candidate)
                    break
        if worked:
            return max(worked)
        raise FlowsieveError(
            f"{self._name}: no Kafka broker answers{self.last_complaint()}; "
            "check the address and the --kafka-* settings for TLS, SASL and the API version"
        )

    def _try(self, version: Version | None, patience_ms: int) -> Version | None:
        def attempt() -> Iterator[Version]:
            config: Any = self._common | {"bootstrap_timeout_ms": patience_ms}
            with self.naming_errors(self._name), suppress(KafkaTimeoutError):
                client: Consumer = KafkaConsumer(api_version=version, **config)
                with closing(client):
                    if version:  # then it does not connect until asked
                        client.bootstrap(patience_ms)
                yield version or client.config["api_version"]

        # On a thread, because the client's time limit does not cover a TLS handshake.
        return next(in_background(attempt(), patience=patience_ms / 1000 + 1), None)

    def last_complaint(self) -> str:
        return f" ({self._without_secrets(_complaint.text)})" if _complaint.text else ""

    def _without_secrets(self, text: str) -> str:
        password = self._common.get("sasl_plain_password")
        return text.replace(password, "***") if password else text

    @contextmanager
    def naming_errors(self, where: object) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise FlowsieveError(f"{where}: {self._without_secrets(str(error))}") from None


@cache
def _cluster(brokers: tuple[str, ...], settings: KafkaSettings) -> Cluster:
    return Cluster(brokers, settings)


def cluster_of(topic: Topic, settings: KafkaSettings) -> Cluster:
    """Inputs and outputs on the same brokers share what was learnt about them."""
    return _cluster(topic.brokers, settings)


def check_topics(addresses: Iterable[str], settings: KafkaSettings) -> None:
    for address in addresses:
        cluster_of(parse_topic(address), settings)


def _parse_version(text: str | None) -> Version | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d{1,2}(\.\d{1,2}){1,2}", text, re.ASCII):
        raise InputError(f"--kafka-api-version {text}: give a Kafka version, such as 2.2")
    version = tuple(map(int, text.split(".")))
    if version < (0, 9):
        raise InputError(f"--kafka-api-version {text}: consumer groups need 0.9 or later")
    return version


def _security(settings: KafkaSettings) -> dict[str, Any]:
    uses_tls = bool(
        settings.kafka_tls or settings.kafka_ca or settings.kafka_cert or settings.kafka_key
    )
    config: dict[str, Any] = {"security_protocol": "SSL" if uses_tls else "PLAINTEXT"}
    if uses_tls:
        config["ssl_context"] = _tls_context(settings)
    if not (settings.kafka_sasl or settings.kafka_user or settings.kafka_password_file):
        return config
    if not (settings.kafka_sasl and settings.kafka_user):
        raise InputError("SASL needs both --kafka-sasl and --kafka-user")
    if settings.kafka_sasl == "PLAIN" and not uses_tls:
        log.warning("SASL PLAIN without --kafka-tls sends the password unencrypted")
    return config | {
        "security_protocol": "SASL_SSL" if uses_tls else "SASL_PLAINTEXT",
        "sasl_mechanism": settings.kafka_sasl,
        "sasl_plain_username": settings.kafka_user,
        "sasl_plain_password": _password(settings.kafka_password_file),
    }


def _password(path: str | None) -> str:
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if path:
        try:
            password = Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "is not UTF-8 text")
            raise InputError(f"{path}: {cause}") from None
    if not password:
        raise InputError(f"SASL needs a password, in {PASSWORD_VARIABLE} or --kafka-password-file")
    return password


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    """The broker's certificate and name are always checked."""
    if settings.kafka_key and not settings.kafka_cert:
        raise InputError("--kafka-key needs --kafka-cert")
    files = settings.kafka_ca
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
        if settings.kafka_cert:
            files = " and ".join(filter(None, (settings.kafka_cert, settings.kafka_key)))
            password = os.environ.get(KEY_PASSWORD_VARIABLE, "")
            context.load_cert_chain(settings.kafka_cert, settings.kafka_key, lambda: password)
    except OSError as error:
        raise InputError(f"{files}: cannot be used for TLS: {error.strerror}") from None
    return context
