"""What a whole process costs."""

import compileall
import os
import subprocess
import sys
import time
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

ARMOR = str(Path(sys.executable).with_name("armor"))

# On Linux a child's peak memory starts from its parent's, so a small go-between starts it.
_GO_BETWEEN = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
os.write(int(sys.argv[1]), f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}".encode())
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


@cache
def _compile_armor():
    """As pip does for the peers. An editable install may never get to write its bytecode."""
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)


def measured(*words, **options):
    _compile_armor()
    with TemporaryFile() as usage:
        command = [sys.executable, "-S", "-c", _GO_BETWEEN, usage.fileno(), *words]
        started = time.perf_counter()
        done = subprocess.run(
            map(str, command), pass_fds=[usage.fileno()], capture_output=True, text=True, **options
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{words} failed:\n{done.stderr[-3000:]}")
        cpu_seconds, kilobytes = map(float, os.pread(usage.fileno(), 100, 0).split())
    return Cost(seconds, cpu_seconds, kilobytes / 1024, done.stdout)


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
