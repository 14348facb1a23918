"""What the benchmarks share: generated models, timing and the printing of tables."""

import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from tests.support.models import PUBLIC

TOOLS = PUBLIC.parent / "tools"
_SCRATCH = tempfile.TemporaryDirectory()


@cache
def _generated():
    subprocess.run([sys.executable, TOOLS / "make_deep_models.py", _SCRATCH.name], check=True)
    return Path(_SCRATCH.name)


def deep_model(nodes):
    """A residual ONNX chain of 100, 1,000 or 10,000 nodes."""
    return _generated() / f"res{nodes}.onnx"


def scratch(name):
    """A path that is removed at exit."""
    return Path(_SCRATCH.name) / name


def least_time(work, repeats):
    """In milliseconds of this thread's CPU time, which other processes do not inflate."""
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times) * 1e3


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
