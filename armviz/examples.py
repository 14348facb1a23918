"""Small graphs to start from."""

from armviz import layers as L
from armviz.core.boundary import Input
from armviz.core.layer import Layer
from armviz.core.node import Handle
from armviz.core.registry import Alias
from armviz.core.samples import Sample
from armviz.core.tensor import TensorInfo
from armviz.graph import Graph, Source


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
    for index in range(descriptor.output_count()):
        graph.output(Handle(name, index))
    return graph
