"""Small graphs to start from."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from armviz import layers as L
from armviz.core.errors import NotFoundError
from armviz.core.ir.boundary import Input
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.registry import Alias
from armviz.core.samples.patterns import Sample
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import suggestion
from armviz.graph import Graph, Source
from armviz.rewrites.made_up import mark_as_made_up


def tour() -> Graph:
    """A photo, padded and resized, then stacked with a grey square of the same shape."""
    graph = Graph()
    image = graph.add(L.Input(shape=(1, 24, 24, 3), sample="Photo"), name="image")
    pad = L.Pad(pad_list=[(0, 0), (4, 4), (4, 4), (0, 0)], padding_mode="Reflect")
    resize = L.Resize(target_height=20, target_width=20, method="Bilinear", data_layout="NHWC")
    resized = graph.add(resize, graph.add(pad, image, name="pad"), name="resize")
    grey = graph.add(L.Fill(value=0.5), graph.constant("dims", [1, 20, 20, 3]), name="grey")
    graph.output(graph.add(L.Stack(axis=1), resized, grey, name="stack"))
    return graph


def playground(layer: type[Layer] | Alias | Layer) -> Graph:
    """A graph around one layer, with the inputs of that layer's example."""
    example = layer.example()
    descriptor = layer if isinstance(layer, Layer) else example.layer
    graph = Graph()
    sources: dict[str, Source] = {}
    for slot, given in example.inputs.items():
        if isinstance(given, TensorInfo):
            first = not graph.inputs
            sample = Input.of(
                given, sample=Sample.Ramp if first else Sample.Random, seed=len(graph)
            )
            sources[slot] = graph.add(sample, name=slot)
        else:
            sources[slot] = given
    name = graph.snapshot().fresh_name(descriptor.title.lower())
    graph.add(
        descriptor, name=name, outputs=example.outputs[: descriptor.output_count()], **sources
    )
    with graph.editing() as network:
        mark_as_made_up(network, name)
    for index in range(descriptor.output_count()):
        graph.output(Handle(name, index))
    return graph


def ramp(*shape: int) -> Array:
    """1, 2, 3… as float32, so that each element can be told apart."""
    return np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)


def chain(data: ArrayLike | TensorInfo, /, **layers: Layer) -> Graph:
    """The input `x`, then these layers by name, one after another, then the output `y`."""
    graph = Graph()
    handle = graph.input("x", data)
    for name, layer in layers.items():
        added = graph.add(layer, handle, name=name)
        handle = added[0] if isinstance(added, tuple) and added else added
    graph.output(handle, "y")
    return graph


def model_path(name: str) -> Path:
    """A tiny .tflite file that ships with armviz.

    "healthy" is valid. "three_faults", "broken_pad", "broken_pool" and "wrong_scales" are not.
    """
    paths = {path.stem: path for path in Path(__file__).with_name("example_models").iterdir()}
    if name not in paths:
        raise NotFoundError(f"There is no model {name!r}. {suggestion(str(name), sorted(paths))}")
    return paths[name]
