import os
import secrets
import warnings

import pytest

from flowsieve.demo import traffic as synthetic

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # kafka-python's own
    from kafka_rig import Broker, Watcher, verdicts_in

TRAFFIC = synthetic.Traffic(
    seconds=330,
    rate=10,
    attacks=(
        synthetic.HostSweep("203.0.113.30", "10.1.0.0/22", start=140, size=1024, seconds=60),
        synthetic.BruteForce("203.0.113.20", "10.0.0.6", start=20, size=100, seconds=100),
    ),
)


@pytest.fixture(scope="session")
def mock():
    from mock_cluster import MockCluster

    cluster = MockCluster()
    yield cluster
    cluster.close()


@pytest.fixture
def mock_broker(mock):
    with Broker(mock.servers, "2.2", mock.down, mock.up) as broker:
        yield broker


@pytest.fixture
def broker(request):
    """The broker that FLOWSIEVE_TEST_KAFKA names, or else the mock."""
    if "FLOWSIEVE_TEST_KAFKA" not in os.environ:
        yield request.getfixturevalue("mock_broker")
        return
    with Broker.from_environment() as broker:
        yield broker


@pytest.fixture
def real_broker(request):
    if "FLOWSIEVE_TEST_KAFKA" not in os.environ:
        pytest.skip("groups need a real broker: set FLOWSIEVE_TEST_KAFKA, or use .ci/kafka-broker")
    return request.getfixturevalue("broker")


@pytest.fixture
def topic():
    return f"flowsieve-test-{secrets.token_hex(4)}"


@pytest.fixture
def watch(tmp_path):
    """Starts `flowsieve watch` in the background, and ends whatever is left of it."""
    started = []

    def start(broker, topic, *arguments, **outputs):
        folder = tmp_path / f"watch{len(started)}"
        started.append(Watcher(broker, topic, folder, arguments, outputs))
        return started[-1]

    yield start
    for watcher in started:
        watcher.kill()


class Undisturbed:
    """A synthetic capture, and what `watch` makes of it as a file."""

    def __init__(self, folder, flowsieve):
        self.capture, self.rules = folder / "day.pcap", folder / "rules.csv"
        self.records, table = folder / "flows.csv", folder / "verdicts.jsonl"
        self.packets = synthetic.write_capture(self.capture, TRAFFIC).packets
        synthetic.write_rules(self.rules, TRAFFIC)
        self.events = flowsieve("watch", self.capture, "--verdicts", table).stdout
        self.verdicts = verdicts_in(table.read_text())
        flowsieve("flows", self.capture, "--labels", self.rules, "-o", self.records)


@pytest.fixture(scope="session")
def day(tmp_path_factory, flowsieve):
    return Undisturbed(tmp_path_factory.mktemp("day"), flowsieve)
