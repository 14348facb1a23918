"""Short ways to try one layer."""

import numpy as np

import armviz as av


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
