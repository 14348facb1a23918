"""What a release found in the .armviz files that it wrote. Neither is ever written again.

python -m tests.support.released FILE.armviz...  records them, with the armviz that wrote them
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import armviz as av
from armviz import layers as L

_ORIGIN = ("operator", "index", "subgraph", "tensors", "subgraph_count")


def contents(graph):
    """All that a graph holds but for its arrays, as JSON values."""
    network, options = graph.snapshot(), graph.options
    return _plain(
        {
            "options": [graph.dialect, options.shape_inference_method, options.allow_expanded_dims],
            "outputs": list(graph.outputs.items()),
            "errors": sorted((error.layer, error.code) for error in graph.validate().errors),
            "layers": [
                {
                    "name": layer.name,
                    "type": layer.descriptor.kind,
                    "fields": {n: getattr(layer.descriptor, n) for n in layer.descriptor.fields()},
                    "inputs": list(layer.inputs.items()),
                    "outputs": layer.outputs,
                    "declared": layer.declared,
                    "declared_by_file": network[layer.name].claim is not None,
                    "origin": layer.origin and {key: getattr(layer.origin, key) for key in _ORIGIN},
                }
                for layer in graph
            ],
        }
    )


def _plain(value):
    match value:
        case dict():
            return {key: _plain(each) for key, each in value.items()}
        case list() | tuple():
            return [*map(_plain, value)]
        case av.Handle():
            return [value.layer, value.index]
        case av.TensorInfo():
            quantization = [value.scale, value.offset, value.quantization_dim]
            return _plain([value.shape, value.dtype, *quantization])
        case L.Subgraph():
            inner = contents(av.Graph.of(value.network))
            return {**inner, "arguments": _plain(value.inputs), "results": _plain(value.outputs)}
        case float() if not np.isfinite(value):
            return str(value)
    return value


def values(graph):
    """Each tensor that can be computed, by its layer's position and its index."""
    run, found = graph.run(), {}
    for position, layer in enumerate(graph):
        if getattr(layer.descriptor, "sample", None) == "Photo":  # JPEG decoders differ.
            continue
        for index in range(len(layer.outputs)):
            with suppress(av.ArmvizError):
                array = run[av.Handle(layer.name, index)]
                is_bfloat = array.dtype.name == "bfloat16"  # .npy lacks the type.
                found[f"{position}:{index}"] = array.astype(np.float32) if is_bfloat else array
    return found


def record(path):
    graph = av.load(path)
    text = json.dumps(contents(graph)).replace('{"name": ', '\n{"name": ')
    path.with_suffix(".json").write_text(f"{text}\n")
    np.savez_compressed(path.with_suffix(".npz"), **values(graph))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        record(Path(argument))
