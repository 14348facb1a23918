"""Every type of layer in one graph, with numbers that no slider lands on."""

from itertools import cycle

import armviz as av
import armviz.layers
from armviz.core.layer.fields import entries, with_entry
from armviz.core.registry import LAYERS


def odd_layers():
    """The layers are named odd_000, odd_001 and so on. Most are invalid, which is no matter."""
    numbers = {float: cycle([1e-5, 0.0137, 31.4159, -3, 224]), int: cycle([224, -3, 17])}
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 4, 4, 3)))
    built_in = [each for each in LAYERS.values() if each.is_built_in()]
    for position, layer in enumerate(each.example().layer for each in built_in):
        for name, field in layer.fields().items():
            value = getattr(layer, name)
            if field.base in numbers and not (field.depth and value is None):
                for index, _ in entries(value):
                    value = with_entry(value, index, next(numbers[field.base]))
                layer = layer.replace(**{name: value})
        graph.add(layer, *[x][: len(layer.slots)], name=f"odd_{position:03}")
    return graph
