"""Runs the service, in this process or as the real command."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from flowsieve.online.service import Service
from flowsieve.online.settings import WatchSettings


def watch(source, folder, **settings):
    """The summary and the events."""
    out = folder / "eve.json"
    out.unlink(missing_ok=True)
    summary = Service(WatchSettings(sources=(str(source),), out=str(out), **settings)).run()
    return summary, events_in(out)


def events_in(path, kind=None):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["event_type"])]


def notices(events, state):
    """The metadata of the alerts in this state, with each value as one string."""
    found = (event["alert"]["metadata"] for event in events if event["event_type"] == "alert")
    flat = ({name: ",".join(values) for name, values in each.items()} for each in found)
    return [each for each in flat if each["incident_state"] == state]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = wait_for(self._address)

    def _address(self):
        found = re.search(r"metrics at (http://\S+)/metrics", self.messages)
        assert found or self.process.poll() is None, self.messages
        return found and found[1]

    @property
    def messages(self):
        return self._log.read_text()

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(self.url + path, timeout=30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""

    def metrics(self):
        """By name without its prefix, then the label values, joined with colons."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {
            ":".join(
                [sample.name.removeprefix("flowsieve_"), *sample.labels.values()]
            ): sample.value
            for family in families
            for sample in family.samples
        }

    def feed(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.messages
        assert "Traceback" not in self.messages, self.messages


@contextmanager
def running(folder, *arguments):
    command = [sys.executable, "-m", "flowsieve", "watch", "--metrics", "0", *map(str, arguments)]
    log = folder / "messages.txt"
    with (
        log.open("w") as messages,
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=messages) as process,
    ):
        try:
            service = Running(process, log)
            wait_for(lambda: service.get("/readyz")[0] == 200)
            yield service
        finally:
            process.kill()
