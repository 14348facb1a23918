"""The cases that the real Arm NN ran, as graphs."""

import json
from pathlib import Path

import numpy as np

import armviz as av
from armviz import layers as L

FOLDER = Path(__file__).parents[1] / "vectors"


def read_cases():
    files = sorted(FOLDER.glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def info_of(tensor, *, with_shape=True):
    shape = tensor["shape"] if with_shape else None
    scale = np.float32(tensor["scale"])
    return av.TensorInfo(
        shape, tensor["dtype"], scale, tensor["offset"], tensor["quantization_dim"]
    )


def array_of(tensor):
    return np.array(tensor["data"], av.DataType(tensor["dtype"]).numpy).reshape(tensor["shape"])


def build(case):
    """The case's graph, whose layer is named "layer", and that layer's handles."""
    graph = av.Graph(
        case.get("shape_inference_method", "InferAndValidate"),
        case.get("allow_expanded_dims", False),
    )
    positional, named = [], {}
    for position, tensor in enumerate(case["inputs"]):
        add = graph.constant if tensor["constant"] else graph.input
        handle = add(f"in{position}", array_of(tensor), info_of(tensor))
        if "name" in tensor:
            named[tensor["name"]] = handle
        else:
            positional.append(handle)
    if "declared_outputs" in case:
        outputs = [info_of(tensor) for tensor in case["declared_outputs"]]
    else:
        outputs = [info_of(tensor, with_shape=False) for tensor in case["outputs"]]
    layer = getattr(L, case["layer"])(**case["descriptor"])
    handles = graph.add(layer, *positional, name="layer", outputs=outputs, **named)
    return graph, handles if isinstance(handles, tuple) else (handles,)


def assert_matches(actual, tensor, *, exact):
    """The tolerances are those of the vectors' README."""
    expected, dtype = array_of(tensor), tensor["dtype"]
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if exact or dtype in ("Signed32", "Signed64", "Boolean"):
        np.testing.assert_array_equal(actual, expected)
    elif dtype == "Float32":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    elif dtype == "Float16":
        np.testing.assert_allclose(np.float32(actual), np.float32(expected), rtol=2e-3, atol=1e-3)
    else:
        np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=1)
