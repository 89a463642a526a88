"""Two network namespaces joined by a veth pair, with no route to anywhere else. Needs root."""

import ctypes
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

CLIENT, SERVER = "10.77.0.1", "10.77.0.2"
DEVICE = "veth0"  # in both

_NEW_NETWORK = 0x40000000


@dataclass(frozen=True)
class Namespace:
    name: str

    def run(self, *command: object, check: bool = True, seconds: float = 120) -> str:
        words = ["ip", "netns", "exec", self.name, *map(str, command)]
        return subprocess.run(
            words, check=check, capture_output=True, text=True, timeout=seconds, errors="replace"
        ).stdout

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move this thread, and so the sockets and processes that it makes, into the namespace."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as there:
            _enter(there.fileno())
            try:
                yield
            finally:
                _enter(home.fileno())

    @contextmanager
    def running(self, *command: object, **options: object) -> Iterator[subprocess.Popen[str]]:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        words = ["ip", "netns", "exec", self.name, *map(str, command)]
        with subprocess.Popen(words, text=True, **quiet) as process:
            try:
                yield process
            finally:
                process.terminate()


def _enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _NEW_NETWORK):
        raise OSError(ctypes.get_errno(), "cannot enter the network namespace")


def why_unavailable() -> str | None:
    if sys.platform != "linux" or os.geteuid() or not shutil.which("ip"):
        return "network namespaces need Linux, root and iproute2"
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "this machine does not allow new network namespaces"
    return None


@contextmanager
def linked_namespaces() -> Iterator[tuple[Namespace, Namespace]]:
    """The client's and the server's."""
    tag = secrets.token_hex(3)
    client, server = Namespace(f"flowsieve-{tag}-a"), Namespace(f"flowsieve-{tag}-b")
    with ExitStack() as stack:
        for each in (client, server):
            subprocess.run(["ip", "netns", "add", each.name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", each.name])
            each.run(
                "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6", check=False
            )
        client.run(*f"ip link add {DEVICE} type veth peer {DEVICE} netns {server.name}".split())
        for each, address in ((client, CLIENT), (server, SERVER)):
            each.run("ip", "address", "add", f"{address}/24", "dev", DEVICE)
            for device in ("lo", DEVICE):
                each.run("ip", "link", "set", device, "up")
        yield client, server


def own_synthetic_addresses(namespace: Namespace) -> None:
    """Make the addresses of ordinary synthetic traffic this namespace's own."""
    for network in ("10.0.0.0/15", "198.18.0.0/15"):
        namespace.run("ip", "route", "add", "local", network, "dev", "lo")
