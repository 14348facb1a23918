"""Many types of layer in one graph, with numbers that no slider lands on."""

import random
from itertools import cycle

import armviz as av
import armviz.layers
from armviz.core.choice import Choice
from armviz.core.layer.fields import entries, with_entry
from armviz.core.registry import LAYERS


def kinds_of_field(layer_class):
    """What decides the controls in a layer's form."""
    return {
        (
            Choice if issubclass(f.base, Choice) else f.base,
            (f.depth, f.pairs, f.optional),
            (bool(f.param.span), f.param.is_axis, f.param.stored),
        )
        for f in layer_class.fields().values()
    }


def covering(classes, seed):
    """A few of the layers, which between them have every kind of field."""
    shuffled = random.Random(seed).sample(classes, len(classes))
    missing, chosen = set().union(*map(kinds_of_field, classes)), []
    while missing:
        chosen.append(max(shuffled, key=lambda each: len(kinds_of_field(each) & missing)))
        missing -= kinds_of_field(chosen[-1])
    return chosen


def odd_layers(seed=None):
    """Every type or, with a seed, a few. They are named odd_000, odd_001 and so on.

    Most are invalid, which is no matter.
    """
    numbers = {float: cycle([1e-5, 0.0137, 31.4159, -3, 224]), int: cycle([224, -3, 17])}
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 4, 4, 3)))
    built_in = [each for each in LAYERS.values() if each.is_built_in()]
    shown = built_in if seed is None else covering(built_in, seed)
    for position, layer in enumerate(each.example().layer for each in shown):
        for name, field in layer.fields().items():
            value = getattr(layer, name)
            if field.base in numbers and not (field.depth and value is None):
                for index, _ in entries(value):
                    value = with_entry(value, index, next(numbers[field.base]))
                layer = layer.replace(**{name: value})
        graph.add(layer, *[x][: len(layer.slots)], name=f"odd_{position:03}")
    return graph
