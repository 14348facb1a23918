"""Short ways to try one layer, and small graphs with named sizes or subgraphs."""

import numpy as np

import armviz as av
from armviz import layers as L
from tests.support.models import CASES

EXPORTED = CASES.parent / "exported" / "scripted_loop.onnx"
"""A scripted PyTorch module: a recurrent cell in a Loop over the sequence, with an If inside."""
GATE = ("/decoder/Loop", "body", "/decoder/cell/gate/If")
BODY = ("loop", "body")


def single(layer, *inputs, outputs=None, dialect="ArmNN", **named):
    """A graph around "layer". Positional arrays and infos are inputs; named ones, constants."""
    graph = av.Graph(dialect=dialect)
    sources = []
    for position, given in enumerate(inputs):
        arguments = (given.array, given.info) if isinstance(given, av.Tensor) else (given,)
        sources.append(graph.input(f"x{position}", *arguments))
    graph.add(layer, *sources, name="layer", outputs=outputs, **named)
    return graph


def compute(layer, *inputs, **options):
    """The layer's first output."""
    return single(layer, *inputs, **options).run()["layer"]


def only_error(graph):
    (error,) = graph.validate().errors
    return error


def assert_same(actual, expected, dtype=None):
    np.testing.assert_array_equal(actual, np.asarray(expected, dtype or actual.dtype), strict=True)


def pyramid(padding=0):
    """H and W must be even for `half`, and multiples of 4 for `quarter`.

    `padding` more layers make the graph a large one.
    """
    g = av.Graph(dialect="ONNX")
    image, mask = (g.input(name, av.TensorInfo("N x H x W x 1")) for name in ("image", "mask"))
    x = g.add(L.Multiplication(), image, mask, name="masked")
    for name in ("half", "quarter"):
        x = g.add(L.SpaceToDepth(block_size=2, data_layout="NHWC"), x, name=name)
    for _ in range(padding):
        x = g.add(L.Activation(function="ReLu"), x)
    g.output(g.add(L.Activation(function="Abs"), x, name="last"))
    return g


def doubling():
    """Doubles x three times, and stacks each round's x."""
    graph, layer = av.Graph(dialect="ONNX"), L.Loop.example().layer
    x = graph.input("x", np.float32([1, 2, 3]))
    last, stack = graph.add(layer, graph.constant("n", np.int64(3)), None, x, name="loop")
    graph.output(last, "last")
    graph.output(stack, "stack")
    return graph
