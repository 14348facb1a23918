"""Port whole models, and run them in the real Arm NN: python -m scripts.sweeps.porting.models FILE…

A free size gets its number from `--size`. It prints a row of a table for each model. The exit code
is 1 if one passes the check and is then refused or miscomputed.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import armviz as av
from armviz.core.inference.workload import run_workload
from armviz.core.layer.node import Handle
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.armnn.verdicts import magnitude
from scripts.sweeps.cases import Arrays, Case
from scripts.sweeps.editing import random_feeds
from scripts.sweeps.porting.judging import (
    ask_runtime,
    difference,
    feeds_for,
    is_quantized,
    ported_case,
)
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


def layer_by_layer(ported: av.Graph, feeds: Arrays) -> str:
    """The gaps of the quantized layers, when each is given the inputs that it had in Arm NN."""
    network = ported.snapshot()
    sites = [site for site in network.sites.values() if site.inputs]
    for site in sites:
        for index in range(len(site.facts)):
            network.set_output(
                f"seen {Handle(site.node.name, index)}", Handle(site.node.name, index)
            )
    model = to_bytes(network, ".armnn", validate)
    seen = run_in_armnn(model, ".armnn", feeds, network.outputs).outputs
    run, gaps = ported.run(feeds), []
    for site in (site for site in sites if site.output.is_quantized):
        inputs = {
            x.slot: seen[name] if (name := f"seen {x.source}") in seen else run[x.source]
            for x in site.inputs
        }
        own = run_workload(site, inputs)[0].astype(int)
        gaps.append(np.abs(own - seen[f"seen {site.node.name}"]).ravel())
    every = np.concatenate(gaps)
    return f"{every.max()} steps in {np.count_nonzero(every)} of {every.size} values"


def outcome(path: Path, sizes: dict[str, int], seed: int, by_layer: bool) -> tuple[str, str, str]:
    """The verdict, the reference, and the gaps or the reason that there are none."""
    graph = av.load(path)
    graph.set_sizes({name: size for name, size in sizes.items() if name in graph.sizes})
    feeds = random_feeds(graph, np.random.default_rng(seed))
    ported = av.port(graph, "armnn")
    if errors := ported.validate("armnn").errors:
        obstacle = next((found for found in errors if found.rule), errors[0])
        return "obstacle", "", obstacle.message
    if by_layer:
        return "measured", "armviz", layer_by_layer(ported, feeds_for(ported, feeds))
    oracle, expected = _expected(path, graph, feeds)
    case = ported_case(Case(path.stem, "none", b"", feeds), graph, expected)
    answer = ask_runtime(case)
    if fault := answer.refusal or difference(case, expected, answer.outputs):
        return "wrong", oracle, fault
    gaps = (_gap(y, answer.outputs[n], bool(case.steps[n])) for n, y in expected.items())
    return "right", oracle, ", ".join(gaps)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--size", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--by-layer", action="store_true", help="for quantized models")
    arguments = parser.parse_args()
    sizes = {name: int(size) for name, size in (each.split("=") for each in arguments.size)}
    counts = Counter[str]()
    for path in arguments.models:
        cells = outcome(path, sizes, arguments.seed, arguments.by_layer)
        counts[cells[0]] += 1
        print(f"| {' | '.join((path.name, *cells))} |", flush=True)
    print(dict(counts))
    return int("wrong" in counts)


if __name__ == "__main__":
    sys.exit(main())
