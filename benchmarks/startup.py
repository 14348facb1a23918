"""Starting armviz in a new process, against `import numpy`.

python -m benchmarks.startup

A time is the least of several, in the process's CPU time. The commands take turns.
"""

import compileall
import resource
import subprocess
import sys
from pathlib import Path

import armviz
from benchmarks.report import heading, row
from tests.support.models import PUBLIC

REPEATS = 15
COMMANDS = {
    "import numpy": ["-c", "import numpy"],
    "import armviz": ["-c", "import armviz"],
    "armviz check ds_cnn_kws_int8.tflite": [
        *("-m", "armviz", "check"),
        PUBLIC / "tflite" / "ds_cnn_kws_int8.tflite",
    ],
}


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e3


def process_time(arguments):
    start = children_time()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return children_time() - start


def main():
    compileall.compile_dir(Path(armviz.__file__).parent, quiet=1)  # as pip has done for NumPy
    rounds = [[*map(process_time, COMMANDS.values())] for _ in range(REPEATS)]
    times = [*map(min, zip(*rounds, strict=True))]
    heading("Command", "ms", "Time / `import numpy`")
    for command, time in zip(COMMANDS, times, strict=True):
        row(f"`{command}`", f"{time:.0f}", f"{time / times[0]:.2f}×")


if __name__ == "__main__":
    main()
