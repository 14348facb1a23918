"""One new process's load and runs of a model, for `benchmarks.hub`. It prints them as JSON.

python -m benchmarks.first_try {armviz,onnxruntime} MODEL
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

LATER_RUNS = 3


def with_armviz(armviz, path, feeds):
    graph = armviz.load(path)
    return lambda: dict(graph.run(feeds).outputs)


def with_onnxruntime(onnxruntime, path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda: session.run(None, feeds)


LOADERS = {"armviz": with_armviz, "onnxruntime": with_onnxruntime}


def peak_megabytes():
    """Not `ru_maxrss`, which starts at the peak of the parent process."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main(tool, path):
    feeds, package = dict(np.load(Path(path).with_suffix(".npz"))), __import__(tool)
    clock = [time.process_time()]
    run = LOADERS[tool](package, path, feeds)
    for _ in range(1 + LATER_RUNS):
        run()
        clock.append(time.process_time())
    first, *later = np.diff(clock) * 1e3
    print(json.dumps([min(later), first, peak_megabytes()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
