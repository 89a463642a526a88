"""Runs a command for `measure`, and writes down what it and all its descendants used.

A child's peak memory starts at its parent's, so the parent must be this small process and not a
benchmark that holds data.
"""

import ctypes
import json
import os
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36


def main(report: str, command: list[str]) -> None:
    # Adopt workers that the command leaves behind, whose CPU time would otherwise be lost.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    started = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    used = {"cpu_seconds": 0.0, "peak_bytes": 0, "exit_code": 0}
    while True:
        try:
            process, status, usage = os.wait4(-1, 0)
        except ChildProcessError:
            break
        used["cpu_seconds"] += usage.ru_utime + usage.ru_stime
        used["peak_bytes"] = max(used["peak_bytes"], usage.ru_maxrss * 1024)
        if process == child:
            used["exit_code"] = os.waitstatus_to_exitcode(status)
    used["wall_seconds"] = time.perf_counter() - started
    with open(report, "w") as stream:
        json.dump(used, stream)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
