"""Time and memory on Hugging Face's models, against ONNX Runtime with no graph optimization.

ARMVIZ_HUB_MODELS=FOLDER OPENBLAS_NUM_THREADS=1 python -m benchmarks.hub [part of a model's name]

`make_hub_models.py` fills the folder. Any `.onnx` file with its inputs in an `.npz` beside it is
measured. The two tools take turns, each time in a new process, and the least figure counts.
"""

import compileall
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import armviz
from benchmarks.first_try import LOADERS
from benchmarks.report import heading, row

TURNS = 3
MEASURES = ("Run, ms", "Load and first run, ms", "Peak, MB")


def measured(tool, path):
    command = [sys.executable, "-m", "benchmarks.first_try", tool, path]
    return json.loads(subprocess.check_output(command))


def main(pattern=""):
    folder = os.environ.get("ARMVIZ_HUB_MODELS")
    inputs = sorted(Path(folder).glob(f"*{pattern}*.npz" if pattern else "*.npz")) if folder else []
    if not inputs:
        print("Skipped: set ARMVIZ_HUB_MODELS to a folder that make_hub_models.py has filled.")
        return
    compileall.compile_dir(Path(armviz.__file__).parent, quiet=1)
    heading("Model", *(title for name in MEASURES for title in (name, "ONNX Runtime", "Ratio")))
    ratios = []
    for path in (each.with_suffix(".onnx") for each in inputs):
        ours, theirs = np.min([[measured(t, path) for t in LOADERS] for _ in range(TURNS)], 0)
        ratios.append(ours / theirs)
        pairs = zip(ours, theirs, strict=True)
        row(path.stem, *(f"{a:.0f} | {b:.0f} | {a / b:.2f}×" for a, b in pairs))
    row("Geometric mean", *(f" | | {geometric_mean(each):.2f}×" for each in np.transpose(ratios)))


if __name__ == "__main__":
    main(*sys.argv[1:])
