"""Options for Kafka. Passwords are none of them: arguments are visible to every user."""

import click

from ..online.kafka.settings import PASSWORD_VARIABLE, SASL_MECHANISMS, KafkaSettings
from .options import Command, Finite

_CONNECTING = (
    click.option(
        "--kafka-api-version", metavar="X.Y", help="Speak this Kafka version. [default: ask]"
    ),
    click.option("--kafka-tls", is_flag=True, help="Connect to Kafka with TLS."),
    click.option("--kafka-ca", metavar="FILE", help="Use TLS, trusting these certificates only."),
    click.option("--kafka-cert", metavar="FILE", help="Use TLS, with this client certificate."),
    click.option("--kafka-key", metavar="FILE", help="The client certificate's key."),
    click.option(
        "--kafka-sasl",
        type=click.Choice(SASL_MECHANISMS, case_sensitive=False),
        help="Log in to Kafka this way.",
    ),
    click.option("--kafka-user", metavar="NAME", help="The SASL user."),
    click.option(
        "--kafka-password-file", metavar="FILE", help=f"Its password, or set {PASSWORD_VARIABLE}."
    ),
)
_CONSUMING = (
    click.option(
        "--kafka-group",
        default=KafkaSettings.kafka_group,
        show_default=True,
        metavar="NAME",
        help="Consumers of one group share the topic.",
    ),
    click.option(
        "--kafka-commit-every",
        type=Finite(0.1, 3600),
        default=KafkaSettings.kafka_commit_every,
        show_default=True,
        metavar="SECONDS",
        help="Time between checkpoints.",
    ),
    click.option(
        "--kafka-session-timeout",
        type=Finite(1, 1800),
        default=KafkaSettings.kafka_session_timeout,
        show_default=True,
        metavar="SECONDS",
        help="How long the group waits for a member that has died.",
    ),
    click.option(
        "--kafka-max-sensors",
        type=click.IntRange(1, 4096),
        default=KafkaSettings.kafka_max_sensors,
        show_default=True,
        metavar="N",
        help="Publishers of packets at one time.",
    ),
    click.option("--kafka-dead-letters", metavar="TOPIC", help="Copy bad messages to this topic."),
    click.option("--kafka-until-end", is_flag=True, help="Stop once the topic has been read."),
)


def connecting(command: Command) -> Command:
    for option in reversed(_CONNECTING):
        command = option(command)
    return command


def consuming(command: Command) -> Command:
    for option in reversed(_CONSUMING):
        command = option(command)
    return command
