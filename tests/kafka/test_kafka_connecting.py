"""Addresses, TLS and SASL. The mock has neither, so a small gate on loopback adds them."""

import os
import select
import shutil
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from contextlib import suppress

import pytest
from mock_cluster import MockCluster

from flowsieve.demo import traffic as synthetic
from flowsieve.online.kafka.settings import Topic, parse_topic
from flowsieve.shared.errors import InputError

SECRET = "correct horse"
SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE, AUTHENTICATION_FAILED = 17, 18, 36, 58


@pytest.mark.parametrize(
    ("address", "topic"),
    [
        ("kafka://a:1/t", Topic(("a:1",), "t")),
        (" KAFKA://a.example, [::1]:2/t.x-y_/ ", Topic(("a.example:9092", "[::1]:2"), "t.x-y_")),
    ],
)
def test_addresses(address, topic):
    assert parse_topic(address) == topic


@pytest.mark.parametrize(
    "address",
    ["kafka://a:1", "kafka:///t", "kafka://a:0/t", "kafka://a:x/t", "kafka://a/t/u", "a/t"],
)
def test_bad_addresses(address):
    with pytest.raises(InputError):
        parse_topic(address)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([f"kafka://me:{SECRET}@127.0.0.1:1/t"], "takes no user"),
        (["kafka://127.0.0.1:1/t", "--out", f"kafka://127.0.0.1:1/u?p={SECRET}"], "takes no user"),
        (["kafka://127.0.0.1:1/t", "--out", "kafka://127.0.0.1:1/t/"], "a topic of its own"),
        (["kafka://127.0.0.1:1/t", "--kafka-user", "me"], "needs both"),
        (["kafka://127.0.0.1:1/t", "--kafka-ca", "absent.pem"], "absent.pem"),
    ],
)
def test_bad_settings_are_refused_before_connecting(flowsieve, arguments, cause):
    said = flowsieve("watch", *arguments, "--check", exit_code=2).stderr
    assert cause in said
    assert SECRET not in said


def receive(connection, size):
    data = b""
    while len(data) < size:
        data += (part := connection.recv(size - len(data)))
        if not part:
            raise ConnectionError
    return data


class Gate(socketserver.BaseRequestHandler):
    """Ends TLS, checks a SASL PLAIN login, and passes all that follows to the broker."""

    def handle(self):
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(self.server.broker) as broker,
        ):
            if not self._logs_in(client, broker):
                client.recv(1)  # like a broker, let the client read why before hanging up
                return
            while True:
                ready = [client] if client.pending() else select.select([client, broker], [], [])[0]
                data = ready[0].recv(1 << 16)
                if not data:
                    return
                (broker if ready[0] is client else client).sendall(data)

    def _logs_in(self, client, broker):
        while True:
            request = receive(client, int.from_bytes(receive(client, 4)))
            kind, version, number = struct.unpack_from(">hhi", request)
            is_right = request.endswith(f"\0me\0{SECRET}".encode())
            if kind == API_VERSIONS:
                broker.sendall(len(request).to_bytes(4) + request)
                theirs = receive(broker, int.from_bytes(receive(broker, 4)))
                error, count = struct.unpack_from(">hi", theirs, 4)
                added = struct.pack(">6h", SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 1)
                answer = struct.pack(">hi", error, count + 2) + added + theirs[10:]
            elif kind == SASL_HANDSHAKE:
                answer = struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
            elif kind == SASL_AUTHENTICATE:
                answer = struct.pack(">hhi", 0 if is_right else AUTHENTICATION_FAILED, -1, 0)
                answer += bytes(8 * version)
            else:
                return False
            client.sendall(struct.pack(">ii", len(answer) + 4, number) + answer)
            if kind == SASL_AUTHENTICATE:
                return is_right


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test".split()  # noqa: SIM905
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    cluster = MockCluster()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Gate) as server:
        server.daemon_threads, server.certificate = True, certificate
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        server.broker = "127.0.0.1", int(cluster.servers.rpartition(":")[2])
        cluster.advertise(server.server_address[1])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
    cluster.close()


@pytest.fixture
def publish(flowsieve, gate, tmp_path):
    capture = tmp_path / "short.pcap"
    synthetic.write_capture(capture, synthetic.Traffic(seconds=2))

    def run(*options, password, exit_code):
        to = f"kafka://127.0.0.1:{gate.server_address[1]}/secured"
        login = "--kafka-sasl", "plain", "--kafka-user", "me", "--kafka-api-version", "2.2"
        environment = os.environ | {"FLOWSIEVE_KAFKA_PASSWORD": password}
        done = flowsieve(
            "publish", capture, "--to", to, *login, *options, env=environment, exit_code=exit_code
        )
        assert password not in done.stderr
        return done.stderr

    return run


def test_tls_and_a_password_from_a_file(publish, gate, tmp_path):
    file = tmp_path / "password"
    file.write_bytes(b"\xef\xbb\xbf" + SECRET.encode() + b"\r\n")
    options = "--kafka-ca", gate.certificate, "--kafka-password-file", file
    assert "published" in publish(*options, password="overruled", exit_code=0)


def test_a_wrong_password_is_named_as_the_cause(publish, gate):
    said = publish("--kafka-ca", gate.certificate, password="wrong horse", exit_code=1)
    assert "Authentication" in said


def test_an_unknown_certificate_is_refused(publish):
    assert "certificate" in publish("--kafka-tls", password=SECRET, exit_code=1)
