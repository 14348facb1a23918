"""Each model against its simplified and saved self, in the model's own runtime.

python -m scripts.sweeps.simplifying [MODEL ...]

Without arguments it takes the public and the exported models. One with named sizes is tried as it
is, at a small size and a larger one, and then with its sizes fixed. The exit code is 1 if an output
differs by more than rounding.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

import armviz as av
from armviz.analysis.conditions.choosing import nearest_sizes, sample_sizes
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.editing import Arrays, random_feeds
from tests.support.models import PUBLIC
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.tflite_models import litert_outputs

ROUNDING, HALF_ROUNDING = 1e-5, 2**-10
"""As a share of an output's largest value. With fewer layers, float16 is rounded less often."""


def outputs_of(model: bytes, suffix: str, feeds: Arrays) -> Arrays:
    if suffix == ".onnx":
        return dict(onnxruntime_outputs(onnx.load_model_from_string(model), feeds))
    return dict(litert_outputs(model, feeds))


def trials(graph: av.Graph) -> Iterator[tuple[av.Graph, av.Graph]]:
    """A simplified graph, and the original at the sizes to try it at."""
    small = sample_sizes(graph.snapshot()) or {}
    larger = nearest_sizes(graph.snapshot(), {name: 2 * n + 1 for name, n in small.items()})
    simple, sized = av.simplify(graph), graph
    for sizes in [larger, small] if small and larger else [small]:
        (sized := graph.clone()).set_sizes(sizes)
        yield simple, sized
    if small:
        shapes = {name: info.shape for name, info in sized.inputs.items()}
        yield av.simplify(av.resize_inputs(sized, shapes)), sized


def largest_error(path: Path, simple: av.Graph, sized: av.Graph) -> float:
    feeds = random_feeds(sized, np.random.default_rng(1))
    saved = to_bytes(simple.snapshot(), path.suffix, validate)
    before, after = (outputs_of(each, path.suffix, feeds) for each in (path.read_bytes(), saved))
    pairs = ((before[name].astype(float), after[name]) for name in before)
    return float(np.max([np.abs(a - b).max() / (np.abs(a).max() or 1) for a, b in pairs]))


def main(paths: list[Path]) -> int:
    failed = False
    for path in paths:
        graph = av.load(path)
        if any(found.code is av.Code.UNSUPPORTED for found in graph.validate()):
            print(f"{path.name}: skipped, since it has a custom operator")
            continue
        for simple, sized in trials(graph):
            error = largest_error(path, simple, sized)
            is_half = any(info.dtype == "Float16" for info in graph.inputs.values())
            failed |= not error <= (HALF_ROUNDING if is_half else ROUNDING)
            print(f"{path.name}: {len(graph)} to {len(simple)} layers, error {error:.1e}")
    return int(failed)


if __name__ == "__main__":
    patterns = ("models/*/*.onnx", "models/*/*.tflite", "exported/*.onnx")
    known = [path for each in patterns for path in sorted(PUBLIC.parent.glob(each))]
    sys.exit(main([*map(Path, sys.argv[1:])] or known))
