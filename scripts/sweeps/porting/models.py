"""Port whole models, and run them in the real Arm NN: python -m scripts.sweeps.porting.models FILE…

A free size gets its number from `--size`. It prints a row of a table for each model.
"""

import argparse
from pathlib import Path

import numpy as np

import armviz as av
from scripts.sweeps.armnn.verdicts import magnitude
from scripts.sweeps.cases import Arrays, Case
from scripts.sweeps.editing import random_feeds
from scripts.sweeps.porting.judging import ask_runtime, is_quantized, ported_case
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.tflite_models import litert_outputs


def _expected(path: Path, graph: av.Graph, feeds: Arrays) -> tuple[str, Arrays]:
    if path.suffix == ".onnx":
        import onnx

        return "ONNX Runtime", onnxruntime_outputs(onnx.load(path), feeds)
    if is_quantized(graph):
        return "armviz", graph.run(feeds).outputs
    return "LiteRT", litert_outputs(path.read_bytes(), feeds)


def _gap(wanted: np.ndarray, given: np.ndarray, is_stored: bool) -> str:
    gaps = np.abs(wanted.astype(float).ravel() - given.astype(float).ravel())
    if is_stored or wanted.dtype.kind != "f":
        return f"{gaps.max():.0f} steps in {np.mean(gaps > 0):.1%}"
    return f"{gaps.max() / magnitude(wanted):.0e}"


def row(path: Path, sizes: dict[str, int], seed: int) -> str:
    graph = av.load(path)
    graph.set_sizes({name: size for name, size in sizes.items() if name in graph.sizes})
    feeds = random_feeds(graph, np.random.default_rng(seed))
    if errors := av.port(graph, "armnn").validate("armnn").errors:
        return f"| {path.name} | | {errors[0].message} |"
    oracle, expected = _expected(path, graph, feeds)
    case = ported_case(Case(path.stem, "none", b"", feeds), graph, expected)
    answer = ask_runtime(case)
    gaps = (_gap(y, answer.outputs[n], bool(case.steps[n])) for n, y in expected.items())
    return f"| {path.name} | {oracle} | {answer.refusal or ', '.join(gaps)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--size", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    sizes = {name: int(size) for name, size in (each.split("=") for each in arguments.size)}
    for path in arguments.models:
        print(row(path, sizes, arguments.seed), flush=True)


if __name__ == "__main__":
    main()
