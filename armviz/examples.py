"""Small graphs to start from."""

from armviz.core.boundary import Input
from armviz.core.layer import Layer
from armviz.core.node import Handle
from armviz.core.registry import Alias
from armviz.core.samples import Sample
from armviz.core.tensor import TensorInfo
from armviz.graph import Graph, Source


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
