"""Adding a layer to a chain so that it fits, and taking one out so that the chain closes."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from armviz.analysis.explain.axes import layout_of
from armviz.core.errors import UsageError
from armviz.core.inference.diagnostics import Code
from armviz.core.ir.boundary import Constant, output_layers
from armviz.core.ir.constants import constant_layers
from armviz.core.ir.edits import Edit, Redeclare, Remove, ReplaceUses, SetData, SetFields
from armviz.core.ir.network import Network
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.samples.patterns import Sample, pattern
from armviz.core.samples.pictures import picture_axes
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.rewrites.made_up import chosen_sizes, fit_weights, mark_as_made_up
from armviz.rewrites.repairs import find_fixes

_MOST_ROUNDS = 6


def add_example(network: Network, example: Example, source: Handle | None) -> str:
    """Add an example's layer, fed by `source`, and adapt its fields and weights to that tensor.

    Its weights and other constants come with it; its further data slots are left free.
    """
    layer = _suited(network, source, example.layer)
    name = network.fresh_name(layer.title.lower())
    if isinstance(layer, Constant):
        network.add(Node(name, layer, data=_tensor(*example.inputs.values())))
        return name
    slots = Node(name, layer, dict.fromkeys(example.inputs)).slots()
    data = [slot.name for slot in slots if slot.data and slot.name in example.inputs]
    inputs: dict[str, Handle | None] = dict.fromkeys(data) | dict.fromkeys(data[:1], source)
    for slot, given in example.inputs.items():
        if slot not in data:
            inputs[slot] = Handle(constant := network.fresh_name(f"{name}_{slot}"))
            network.add(Node(constant, Constant(), data=_tensor(given)))
    declared = tuple(info.with_shape(None) for info in example.outputs)
    network.add(Node(name, example.layer, inputs, declared))
    mark_as_made_up(network, name)
    sizes = chosen_sizes(network, name)  # Read in the example's own layout.
    network.update(replace(network[name], layer=layer))
    for _ in range(_MOST_ROUNDS):
        with suppress(UsageError):  # Too many weights: the layer's error says what clashes.
            fit_weights(network, name, sizes)
        if not _take_suggestion(network, name):
            break
    _repair_within(network, name)
    return name


def _tensor(given: object) -> Tensor:
    if isinstance(given, TensorInfo):
        return Tensor.of(pattern(Sample.Random, given, seed=0), given)
    return given if isinstance(given, Tensor) else Tensor.of(np.asarray(given))


def _suited(network: Network, source: Handle | None, layer: Layer) -> Layer:
    """An example's descriptor, in the rank and layout of the tensor that it now reads."""
    shape = source and network.info(source).shape
    if source is None or not shape:
        return layer
    layout = layout_of(network, source) or _likely_layout(network, shape)
    for name, field in layer.fields().items():
        value = getattr(layer, name)
        if layout in field.param.choices:
            layer = layer.replace(**{name: layout})
        elif field.pairs and field.param.per_axis:  # They go on the last spatial axes.
            spatial = [axis for axis, letter in enumerate(layout) if letter not in "NC"]
            pairs = dict(zip(reversed(spatial), reversed(value), strict=False))
            layer = layer.replace(**{name: [pairs.get(n, (0, 0)) for n in range(len(shape))]})
    return layer.suited_to(shape)


def _likely_layout(network: Network, shape: tuple[int | None, ...]) -> str:
    """Where no layer states one: what a picture's channels suggest, or else the format's habit."""
    rank = len(shape)
    if rank <= 2:
        return "NW" if shape[0] == 1 and rank == 2 else "HW"[-rank:]
    axes = picture_axes(shape) if rank == 4 and 3 in (shape[1], shape[3]) else None
    channels_last = axes.channels == 3 if axes else network.options.dialect.channels_last
    spatial = "DHW"[2 - rank :].rjust(rank - 2, "D")
    return f"N{spatial}C" if channels_last else f"NC{spatial}"


def _take_suggestion(network: Network, name: str) -> bool:
    for error in network.site(name).errors:
        for fields in error.suggest[:1]:
            try:
                SetFields(name, fields).apply(network)
            except UsageError:
                continue
            return True
    return False


def _repair_within(network: Network, name: str) -> None:
    """Apply fixes that touch only the new layer and the constants that came with it."""
    own = {name, *(x.source.layer for x in network.site(name).inputs if x.source and not x.is_data)}
    for _ in range(_MOST_ROUNDS):
        errors = (
            error for error in network.site(name).errors if error.code is not Code.UNCONNECTED
        )
        fixes = (fix for error in errors for fix in find_fixes(network, error))
        local = (fix for fix in fixes if all(_is_within(edit, own) for edit in fix.edits))
        if (fix := next(local, None)) is None:
            return
        fix.apply(network)


def _is_within(edit: Edit, names: set[str]) -> bool:
    return isinstance(edit, SetFields | SetData | Redeclare) and edit.layer in names


def remove_from_chain(network: Network, name: str) -> str | None:
    """Remove a layer, and the constants that only it used. Returns a neighbour that is left.

    If it has one data input and one output, what it fed is fed by that input instead.
    """
    site = network.site(name)
    sources = [x.source for x in site.data_inputs if x.source and x.source.layer != name]
    neighbours = [*(source.layer for source in sources), *network.consumers(name)]
    if len(sources) == 1 and len(site.facts) == 1:
        ReplaceUses(Handle(name), sources[0]).apply(network)
    unused, constants = {name}, constant_layers(network) - output_layers(network)
    for each in reversed(network.in_order(network.ancestors(name) & constants)):
        if unused.issuperset(network.consumers(each)):
            unused.add(each)
    Remove(tuple(unused)).apply(network)
    return next((other for other in neighbours if other in network), None)
