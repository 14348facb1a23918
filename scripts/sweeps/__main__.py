"""Compare armviz with a runtime on changed models: python -m scripts.sweeps onnx --models 5000

Each disagreement is printed with its case, as SEED:NUMBER. `--replay SEED:NUMBER` shows one in
full. The exit code is 1 if the sweep misses its targets.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from typing import cast

from scripts.sweeps.cases import Sweep
from scripts.sweeps.harness import run_sweep
from scripts.sweeps.tally import Tally

SWEEPS = (
    "onnx",
    "onnxruntime",
    "tflite",
    "armnn.tflite",
    "armnn.onnx",
    "porting.fixes",
    "porting.onnx",
    "porting.tflite",
    "sizes",
    "saving.armnn",
    "saving.armnn_vectors",
    "saving.onnx",
    "saving.tflite",
    "saving.tflite_operators",
    "saving.tflite_vectors",
    "saving.unedited",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", choices=SWEEPS)
    parser.add_argument("--models", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", metavar="SEED:NUMBER")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the replayed model")
    arguments = parser.parse_args()
    sweep = cast(Sweep, import_module(f"scripts.sweeps.{arguments.sweep}"))
    if arguments.replay:
        seed, number = map(int, arguments.replay.split(":"))
        (result,) = run_sweep(sweep, seed, [number])
        print(result.in_full())
        if arguments.save:
            arguments.save.write_bytes(result.case.model)
        return int(result.is_failure)

    tally = Tally()
    for result in run_sweep(sweep, arguments.seed, range(arguments.models)):
        tally.add(result)
        if result.is_failure:
            print(result, flush=True)
    print(tally)
    return int(not getattr(sweep, "meets_targets", Tally.meets_targets)(tally))


if __name__ == "__main__":
    sys.exit(main())
