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


def residual_chain(blocks, *, masked=False):
    """Blocks of `x + relu(x @ w)` on 2×4, whose names hold no scope."""
    graph = av.Graph()
    x = graph.input("x", np.float32([[1, -2, 3, -4], [0, 1, 0, 2]]))
    mask = graph.input("mask", np.ones((2, 4), np.float32)) if masked else None
    for n in range(blocks):
        y = graph.add(L.BatchMatMul(), x, np.eye(4, dtype=np.float32), name=f"b{n}_fc")
        y = graph.add(L.Multiplication(), y, mask, name=f"b{n}_masked") if masked else y
        y = graph.add(L.Activation(function="ReLu"), y, name=f"b{n}_relu")
        x = graph.add(L.Addition(), x, y, name=f"b{n}_sum")
    graph.output(x, "y")
    return graph


def tangle(chance, *, cycles=True):
    """Random wiring with near and far edges, under scopes that come and go with no regard to it."""
    graph, scope = av.Graph(), []
    made = [graph.input(f"in{n}", av.TensorInfo((2,))) for n in range(chance.choice([1, 3, 70]))]
    reach, stickiness = chance.choice([1, 3, 12, 500]), chance.choice([0.2, 0.9, 1])
    for n in range(chance.randint(25, 220)):
        if chance.random() > stickiness:
            scope = chance.choices(["a", "b.0", "b.1", "b.2", "7", "<i>"], k=chance.randint(0, 3))
        layer = chance.choice([L.Floor(), L.Activation(function="ReLu"), L.Addition()])
        sources = chance.choices(made[-reach:], k=len(layer.slots))
        made.append(graph.add(layer, *sources, name="/".join([*scope, f"n{n}"])))
    for n in range(chance.choice([1, 4, 80])):
        graph.output(chance.choice(made), f"out.{n}")
    if cycles and chance.random() < 0.3:
        graph.connect(made[-1], made[-20])
    return graph
