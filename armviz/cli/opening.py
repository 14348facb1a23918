"""The model that a command is given, at the sizes asked for, and the layers that it names."""

from argparse import Namespace
from collections.abc import Iterable, Mapping

import armviz as av
from armviz.core.errors import UsageError
from armviz.core.execution.paths import LayerPath, all_paths
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.signatures import input_named
from armviz.core.tensors.shapes import Dims, as_dims, compatible, format_shape
from armviz.core.text import listing
from armviz.rewrites.cutting.naming import tensors_of


def open_model(arguments: Namespace, shapes: Mapping[str, Dims] | None = None) -> av.Graph:
    """MODEL, as the options that every command has ask for it. `shapes` are theirs, if known."""
    shapes = input_shapes(arguments) if shapes is None else shapes
    graph = av.load(arguments.model, shapes or None, signature=arguments.signature)
    if arguments.size:
        set_size_options(graph, arguments.size, shapes)
    return graph


def set_size_options(graph: av.Graph, sizes: Mapping[str, int], shaped: Iterable[str]) -> None:
    """`shaped` are the inputs that --input-shape has set."""
    if not graph.sizes:
        raise UsageError("The model has no named size for --size to set. Try --input-shape.")
    before = graph.inputs
    graph.set_sizes(sizes)
    network, after = graph.snapshot(), graph.inputs
    for name in (input_named(network, each) for each in shaped):
        if not compatible(before[name].shape, after[name].shape):
            shape, other = format_shape(before[name].sizes), format_shape(after[name].sizes)
            raise UsageError(f"--input-shape makes {name} {shape}, but --size makes it {other}.")
    for name, layer in inputs_of(network).items():  # Data of another size is then refused.
        pinned = [axis for axis, formula in layer.formulas.items() if formula.names <= sizes.keys()]
        if pinned:
            graph.edit(name, resizable=[axis for axis in layer.resizable if axis not in pinned])


def input_shapes(arguments: Namespace) -> dict[str, Dims]:
    """The shapes that --input-shape gives, by name. A model's only input need not be named."""
    shapes = {}
    for option in arguments.input_shape:
        name, _, shape = option.rpartition("=")
        if not name:
            names = list(av.load(arguments.model, signature=arguments.signature).inputs)
            if len(names) != 1:
                raise UsageError(f"--input-shape needs NAME=SHAPE. The inputs: {listing(names)}.")
            name = names[0]
        if name in shapes:
            raise UsageError(f"--input-shape sets {name} twice.")
        shapes[name] = as_dims(shape)
    return shapes


def path_named(graph: av.Graph, text: str) -> LayerPath:
    """A path with slashes between its names, or the name that only one layer in a subgraph has."""
    network = graph.snapshot()
    paths = [] if text in network or text in tensors_of(network) else [*all_paths(network)]
    whole = [path for path in paths if "/".join(path) == text]
    first, *others = whole or [path for path in paths if path[-1] == text] or [(text,)]
    if others:
        choices = listing(("/".join(path) for path in (first, *others)), "or", most=4)
        raise UsageError(f"Several layers are named {text}. Choose {choices}.")
    return first
