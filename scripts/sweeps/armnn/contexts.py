"""What may stand around an operator, and changes how Arm NN treats it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import armviz as av
from scripts.sweeps.tflite.specimen import Specimen
from tests.support.tflite_models import Model, options, quantized

Feeds = dict[str, np.ndarray]


def as_converted(specimen: Specimen) -> Model:
    """Converters give every tensor a quantization table, and Arm NN crashes on int8 without one."""
    model = Model()
    model.root = schema.ModelT.InitFromPackedBuf(specimen.to_bytes(), 0)
    graph = model.graph = model.root.subgraphs[0]
    graph.inputs, graph.outputs = list(graph.inputs), list(graph.outputs)
    for tensor in graph.tensors:
        tensor.quantization = tensor.quantization or schema.QuantizationParametersT()
    return model


def _put_first(model: Model, *operator: Any) -> None:
    model.operator(*operator)
    model.graph.operators.insert(0, model.graph.operators.pop())


def _unused(model: Model, feeds: Feeds, rng: np.random.Generator) -> bool:
    """No output of the model needs the operator."""
    info, model.graph.outputs = av.TensorInfo((2,)), [*model.graph.inputs]
    model.operator("NEG", [model.input("other", info)], [model.output("result", info)])
    feeds["other"] = np.float32([1, 2])
    return True


def _open_size(model: Model, feeds: Feeds, rng: np.random.Generator) -> bool:
    """The input and the outputs have -1 in their signatures, usually for the batch."""
    tensors = [model.graph.tensors[n] for n in (*model.graph.inputs[:1], *model.graph.outputs)]
    axis = int(rng.random() < 0.3)
    sizes = {tuple(tensor.shape[axis : axis + 1]) for tensor in tensors}
    if len(sizes) > 1 or () in sizes:
        return False
    for tensor in tensors:
        tensor.shapeSignature = [*tensor.shape[:axis], -1, *tensor.shape[axis + 1 :]]
    return True


def _dequantized(model: Model, feeds: Feeds, rng: np.random.Generator) -> bool:
    """A float constant is stored in fewer bits."""
    floats = [(n, t) for n, t in enumerate(model.graph.tensors) if t.buffer and t.type == 0]
    if not floats or not len(floats[0][1].shape):
        return False
    index, tensor = floats[0]
    values = model.root.buffers[tensor.buffer].data.view(np.float32).reshape(tensor.shape)
    steps = np.round(values * 16)
    forms = [
        values.astype(np.float16),
        quantized(steps.astype(np.int8), 1 / 16),
        quantized((steps + 128).astype(np.uint8), 1 / 16, 128),
        quantized(steps.astype(np.int16), 1 / 16),
        quantized(steps.astype(np.int8), np.linspace(1 / 16, 1 / 8, len(steps)).tolist(), axis=0),
    ]
    tensor.buffer = 0
    stored = model.constant("stored", forms[rng.integers(len(forms))])
    _put_first(model, "DEQUANTIZE", [stored], [index])
    return True


def _padded(model: Model, feeds: Feeds, rng: np.random.Generator) -> bool:
    """An image comes from a PAD or a MIRROR_PAD."""
    if "x0" not in feeds or feeds["x0"].ndim != 4 or min(feeds["x0"].shape[1:3]) < 4:
        return False
    index = model.graph.inputs[0]
    padded, feeds["image"] = model.graph.tensors[index], feeds.pop("x0")[:, 1:-1, 1:-1].copy()
    info = av.TensorInfo(feeds["image"].shape)
    image = model.tensor("image", info, type=padded.type, quantization=padded.quantization)
    model.graph.inputs[0] = image
    inputs = [image, model.constant("pads", np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))]
    if rng.random() < 0.3:
        _put_first(model, "PAD", inputs, [index])
    else:
        _put_first(model, "MIRROR_PAD", inputs, [index], options("MirrorPad", mode="REFLECT"))
    return True


_CONTEXTS: dict[str, tuple[Callable[[Model, Feeds, np.random.Generator], bool], float]] = {
    "unused": (_unused, 0.05),
    "open size": (_open_size, 0.12),
    "dequantized": (_dequantized, 0.15),
    "padded": (_padded, 0.25),
}


def in_context(model: Model, feeds: Feeds, rng: np.random.Generator) -> str:
    """Now and then, changes the model and its feeds in one of these ways, which it names."""
    for name, (apply, chance) in _CONTEXTS.items():
        if rng.random() < chance and apply(model, feeds, rng):
            return name
    return ""
