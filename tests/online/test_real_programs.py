"""Real tools against real servers, recorded between two isolated namespaces and then watched."""

import os
import sys
from pathlib import Path

import pytest
from lab import needs_namespaces, recording, require, wait_for_port
from watching import notices, watch

from benchmarks.namespaces import CLIENT, SERVER, linked_namespaces

pytestmark = needs_namespaces

SITE = f"http://{SERVER}"
NMAP = f"nmap -n -Pn --host-timeout 20s {SERVER}"
PASSWORDS = " ".join(f"guess{'x' * (n * 7 % 6)}{n}" for n in range(40))

# What each must be called, the program that it needs, and its command.
ATTACKS = {
    "syn scan": ("port scan", "nmap", f"{NMAP} -sS"),
    "connect scan": ("port scan", "nmap", f"{NMAP} -sT"),
    "udp scan": ("port scan", "nmap", f"{NMAP} -sU --top-ports 100 --max-retries 1 --min-rate 100"),
    "request flood": ("request flood", "ab", f"ab -n 2000 -c 20 -s 10 {SITE}/page1.html"),
    "held open": (
        "slow denial of service",
        "slowhttptest",
        f"slowhttptest -H -c 150 -r 100 -i 2 -l 5 -u {SITE}/",
    ),
    "ftp logins": (
        "brute force",
        "curl",
        f"echo {PASSWORDS} | xargs -n1 -P8 sh -c 'curl -sm 9 -u admin:$0 ftp://{SERVER}/; true'",
    ),
    "web logins": (
        "brute force",
        "curl",
        f'for p in {PASSWORDS}; do curl -sm 5 -d "user=admin&password=$p" {SITE}/login; done',
    ),
}
BUSY_WORK = {
    "site crawl": ("wget", f"cd {{folder}} && wget -q -r -l 5 -T 5 -e robots=off {SITE}/"),
    "downloads": (
        "curl",
        f"curl -sZ -m 30 --parallel-immediate -o /dev/null '{SITE}/download[1-40]'",
    ),
    "health check": ("curl", f"for n in $(seq 50); do curl -sm 5 {SITE}/health; sleep 0.1; done"),
    "look-ups": ("dig", f"seq -f 'host%g.test' 1000 | dig @{SERVER} +time=1 +tries=1 -f -"),
    "retries": ("curl", f"for n in $(seq 200); do curl -sm 1 {SITE}:8080/; done"),
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require("dnsmasq")
    site = sys.executable, Path(__file__).with_name("lab_site.py"), SERVER
    ftp = sys.executable, "-m", "pyftpdlib", "-i", SERVER, "-p", 21, "-u", "admin", "-P", "right"
    dns = "dnsmasq", "-d", "-C", "/dev/null", "-R", "-z", "-a", SERVER, "-A", f"/test/{SERVER}"
    with (
        linked_namespaces() as (client, server),
        server.running(*site),
        server.running(*ftp, "-d", tmp_path_factory.mktemp("ftp")),
        server.running(*dns),
    ):
        for port in (80, 21, 53):
            wait_for_port(server, port)
        yield client, server


def record_and_watch(lab, folder, program, command):
    require(program)
    client, server = lab
    with recording(server, folder / "in.pcap"):
        client.run(
            "env",
            "-i",
            f"PATH={os.environ['PATH']}",
            "sh",
            "-c",
            command.format(folder=folder),
            check=False,
        )
    summary, events = watch(folder / "in.pcap", folder)
    assert summary["flows"] >= 40, "the program made too little traffic to judge"
    print(f"{summary['flows_flagged']} of {summary['flows']} flows flagged")
    return notices(events, "closed")


@pytest.mark.parametrize("name", BUSY_WORK)
def test_busy_benign_work_raises_nothing(lab, tmp_path, name):
    assert record_and_watch(lab, tmp_path, *BUSY_WORK[name]) == []


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_incident_of_the_right_kind(lab, tmp_path, name):
    kind, *program = ATTACKS[name]
    incidents = record_and_watch(lab, tmp_path, *program)
    assert [(each["kind"], each["sources"], each["targets"]) for each in incidents] == [
        (kind, CLIENT, SERVER)
    ]
