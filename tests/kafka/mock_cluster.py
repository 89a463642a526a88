"""librdkafka's mock cluster: one broker on loopback, inside this process."""

import ctypes
from pathlib import Path

import confluent_kafka

_BROKER = 1


class MockCluster:
    def __init__(self):
        package = Path(confluent_kafka.__file__).parent
        (path,) = [
            *package.parent.glob("confluent_kafka.libs/librdkafka*"),
            *package.glob(".dylibs/librdkafka*"),
        ]
        self._library = library = ctypes.CDLL(str(path))
        library.rd_kafka_conf_new.restype = ctypes.c_void_p
        library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        config, error = (
            ctypes.c_void_p(library.rd_kafka_conf_new()),
            ctypes.create_string_buffer(512),
        )
        library.rd_kafka_conf_set(config, b"log_level", b"0", error, len(error))
        self._client = ctypes.c_void_p(library.rd_kafka_new(0, config, error, len(error)))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._client, 1))
        self.servers = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()

    def down(self):
        self._library.rd_kafka_mock_broker_set_down(self._cluster, _BROKER)

    def up(self):
        self._library.rd_kafka_mock_broker_set_up(self._cluster, _BROKER)

    def advertise(self, port):
        self._library.rd_kafka_mock_broker_set_host_port(self._cluster, _BROKER, b"127.0.0.1", port)

    def fail_next(self, request, code, count=1):
        codes = [code] * count
        self._library.rd_kafka_mock_push_request_errors(
            self._cluster, request, ctypes.c_size_t(count), *codes
        )

    def close(self):
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._client)
