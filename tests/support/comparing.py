"""A whole model against its runtime: every shape, and values end to end or layer by layer."""

import numpy as np
import onnx

import armviz as av
from armviz.analysis.compare.against_runtime import compare_with_runtime
from armviz.core.ir.boundary import Constant, Input
from armviz.core.layer.node import Node
from armviz.formats.sources import bytes_of
from tests.support.onnx_models import onnxruntime_outputs, value
from tests.support.tflite_models import litert


def random_inputs(graph, seed=0, reals=(-1, 1)):
    rng = np.random.default_rng(seed)
    feeds = {}
    for name, info in graph.inputs.items():
        kind = info.dtype.numpy
        if kind.kind == "f":
            feeds[name] = rng.uniform(*reals, info.shape).astype(kind)
        else:
            limits = np.iinfo(kind)
            feeds[name] = rng.integers(limits.min, limits.max, info.shape, kind, endpoint=True)
    return feeds


def file_tensors(graph):
    """The handle of each tensor that an operator of the main graph gives, by the file's name."""
    return {
        name: av.Handle(layer.name, index)
        for layer in graph
        if layer.origin and layer.origin.subgraph == 0
        for index, name in enumerate(layer.origin.tensors)
        if name
    }


def litert_tensors(data, feeds, names):
    interpreter = litert(data, feeds, keep_all=True)
    indices = {each["name"]: each["index"] for each in interpreter.get_tensor_details()}
    return {name: interpreter.get_tensor(indices[name]) for name in names}


def onnxruntime_tensors(data, feeds, names):
    model = onnx.load_from_string(data)
    given = {name for node in model.graph.node for name in node.output}
    del model.graph.output[:], model.graph.value_info[:]
    model.graph.output.extend(value(name) for name in names if name in given)
    return onnxruntime_outputs(model, feeds)


def runtime_tensors(graph, data, feeds):
    """What the model's own runtime computes for each operator, by handle."""
    handles = file_tensors(graph)
    oracle = litert_tensors if graph.dialect == "TFLite" else onnxruntime_tensors
    return {handles[name]: array for name, array in oracle(data, feeds, handles).items()}


def wrong_shapes(graph, expected):
    shapes = {handle: graph[handle].outputs[handle.index].shape for handle in expected}
    return {
        h: (shapes[h], array.shape) for h, array in expected.items() if shapes[h] != array.shape
    }


def relative_error(actual, expected):
    """The largest difference, as a part of the expected range."""
    actual, expected = actual.astype(float), expected.astype(float)
    span = np.ptp(expected) or np.abs(expected).max() or 1
    return np.abs(actual - expected).max() / span


def layer_by_layer(graph, feeds, expected):
    """Each layer's output when its inputs are the runtime's own."""
    network = graph.snapshot()
    known = {**expected, **{av.Handle(name): array for name, array in feeds.items()}}
    held = {handle: av.Handle(f"runtime/{handle}") for handle in known}
    for handle, array in known.items():
        data = av.Tensor(network.info(handle).with_shape(array.shape), array)
        network.add(Node(held[handle].layer, Constant(), data=data))
    for node in list(graph.snapshot()):
        if not isinstance(node.layer, Input):
            for slot, source in node.inputs.items():
                network.connect(held.get(source, source), node.name, slot)
    run = av.Graph.of(network).run()
    return {handle: run[handle] for handle in expected}


def against_its_file(graph, feeds=None):
    """The runtime runs the unedited file, so an edit stands for a fault of armviz's own."""
    return compare_with_runtime(graph.snapshot(), bytes_of(graph.source), feeds)
