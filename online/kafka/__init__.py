"""Kafka as a source, an output and the way to scale out. docs/kafka.md has the guarantees."""
