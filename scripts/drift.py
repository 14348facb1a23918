"""How far whole quantized models drift from LiteRT's reference kernels: python -m scripts.drift

The inputs are random stored values. LiteRT's default kernels are measured in the same way.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import armviz as av
from armviz.core.tensors.dtypes import Array

_FOLDER = Path(__file__).parents[2] / "shared/models/tflite"
_RUNS = {
    "resnet8_int8": 200,
    "ds_cnn_kws_int8": 200,
    "ds_cnn_kws_int16": 200,
    "mobilenet_v1_025_128_uint8": 50,
    "ssd_mobilenet_v3_int8": 10,
}


def _outputs(interpreter: Any, data: Array) -> list[Array]:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], data)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def _steps(outputs: list[Array], expected: list[Array]) -> int:
    return max(int(np.abs(x.astype(int) - y).max()) for x, y in zip(outputs, expected, strict=True))


def drift(path: Path, runs: int, seed: int) -> Array:
    """For each run, the largest error in steps: armviz's, and that of the default kernels."""
    graph, generator = av.load(path), np.random.default_rng(seed)
    reference, default = (
        Interpreter(str(path), experimental_op_resolver_type=kernels)
        for kernels in (OpResolverType.BUILTIN_REF, OpResolverType.AUTO)
    )
    reference.allocate_tensors()
    default.allocate_tensors()
    (details,), errors = reference.get_input_details(), []
    limits = np.iinfo(details["dtype"])
    for _ in range(runs):
        data = generator.integers(limits.min, limits.max, details["shape"], limits.dtype, True)
        ours = [*graph.run({details["name"]: data}).outputs.values()]
        expected = _outputs(reference, data)
        errors.append((_steps(ours, expected), _steps(_outputs(default, data), expected)))
    return np.array(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=_FOLDER, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| Model | Inputs | armviz: median, most | LiteRT's default kernels: median, most |")
    print("| --- | --- | --- | --- |")
    for name, runs in _RUNS.items():
        errors = drift(arguments.models / f"{name}.tflite", runs, arguments.seed)
        cells = (f"{np.median(each):g}, {each.max()}" for each in errors.T)
        print(f"| `{name}` | {runs} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
