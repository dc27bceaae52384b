"""Timing contenders in turns, so that a busy moment hits them all."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

GOVERNANCE = Path(sys.executable).with_name("governance")


def process(*command, exits=(0, 1, 4)):
    """A job that runs the command, and returns its peak memory in GiB."""
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}

    def run():
        with Path("output.log").open("w") as log:
            child = subprocess.Popen(list(map(str, command)), env=os.environ | quiet, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in exits:
            sys.exit(f"{command} exited {child.returncode}:\n{Path('output.log').read_text()}")
        return usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)

    return run


def in_turns(jobs, rounds):
    """Each job's median seconds, after one round that warms the caches and creates the stores."""
    times = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3g} s" if isinstance(cell, float) else cell for cell in cells),
        "|",
        flush=True,
    )


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
