"""Real servers and recorders in namespaces of the tests' own."""

import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from watching import wait_for

from benchmarks.namespaces import DEVICE, why_unavailable

needs_namespaces = pytest.mark.skipif(bool(why_unavailable()), reason=str(why_unavailable()))


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@contextmanager
def recording(namespace, path):
    require("tcpdump")
    command = "tcpdump", "-i", DEVICE, "-s", 200, "-B", 65536, "-Z", "root", "--immediate-mode"
    with namespace.running(*command, "-w", path, stderr=subprocess.PIPE) as recorder:
        assert "listening" in recorder.stderr.readline()
        yield
        time.sleep(0.3)


def wait_for_port(namespace, port):
    wait_for(lambda: f":{port} " in namespace.run("ss", "-lntu"))
