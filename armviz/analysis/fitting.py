"""Adding a layer to a chain so that it fits, and taking one out so that the chain closes."""

import math
from dataclasses import replace

import numpy as np

from armviz.analysis.axes import layout_of
from armviz.analysis.repairs import find_fixes
from armviz.core.boundary import Constant, Input
from armviz.core.diagnostics import Code
from armviz.core.edits import Declare, Edit, SetData, SetFields
from armviz.core.errors import UsageError
from armviz.core.layer import Example, Layer
from armviz.core.network import Network
from armviz.core.node import Handle, Node
from armviz.core.pictures import picture_axes
from armviz.core.samples import Sample, pattern
from armviz.core.tensor import Tensor, TensorInfo

_MOST_ROUNDS, _LONGEST_AXIS = 6, 2**20


def add_example(network: Network, example: Example, source: Handle | None) -> str:
    """Add an example's layer, fed by `source`, and adapt its fields and weights to that tensor.

    Its weights and other constants come with it; its further data slots are left free.
    """
    layer = _in_layout_of(network, source, example.layer)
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
    network.add(Node(name, layer, inputs, declared))
    for _ in range(_MOST_ROUNDS):
        if not (_resize_weights(network, name) or _take_suggestion(network, name)):
            break
    _repair_within(network, name)
    return name


def _tensor(given: object) -> Tensor:
    if isinstance(given, TensorInfo):
        return Tensor.of(pattern(Sample.Random, given, seed=0), given)
    return given if isinstance(given, Tensor) else Tensor.of(np.asarray(given))


def _in_layout_of(network: Network, source: Handle | None, layer: Layer) -> Layer:
    """A pad list in the example's rank goes on the spatial axes of the tensor that it now pads."""
    shape = source and network.info(source).shape
    axes = picture_axes(shape) if shape and len(shape) == 4 else None
    if source is None or shape is None or axes is None:
        return layer
    layout = layout_of(network, source) or ("NHWC" if axes.channels == 3 else "NCHW")
    for name, field in layer.fields().items():
        value = getattr(layer, name)
        if field.pairs and field.param.per_axis and len(value) == 2:
            pairs = dict(zip("HW", value, strict=True))
            layer = layer.replace(**{name: [pairs.get(axis, (0, 0)) for axis in layout]})
    return layer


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
    return isinstance(edit, SetFields | SetData | Declare) and edit.layer in names


def _resize_weights(network: Network, name: str) -> bool:
    """Where a new constant clashes with another input on an axis, repeat it to that size."""
    site = network.site(name)
    for error in site.errors:
        clashing = [(site.input(c.slot), c.axis) for c in error.clashes if c.slot in site.operands]
        sized = [
            (x, axis, x.shape[axis]) for x, axis in clashing if axis is not None and x.has_rank
        ]
        sized.sort(key=lambda each: [*site.operands].index(each[0].slot))
        if len(sized) < 2:
            continue
        first, (weights, axis, size) = sized[0][0], sized[-1]
        wanted = math.prod(each or 0 for x, _, each in sized if x is first)
        node = weights.source and network[weights.source.layer]
        if (
            size
            and 0 < wanted <= _LONGEST_AXIS
            and wanted != size
            and not weights.is_data
            and node
            and node.data
        ):
            array = node.data.array.take(np.arange(wanted) % size, axis)
            network.update(replace(node, data=Tensor.of(array, node.data.info)))
            return True
    return False


def remove_from_chain(network: Network, name: str) -> str | None:
    """Remove a layer, and the constants that only it used. Returns a neighbour that is left.

    If it has one data input and one output, what it fed is fed by that input instead.
    """
    site = network.site(name)
    sources = [x.source for x in site.data_inputs if x.source and x.source.layer != name]
    neighbours = [*(source.layer for source in sources), *network.consumers(name)]
    if len(sources) == 1 and len(site.facts) == 1:
        for consumer in network.consumers(name):
            for slot, source in network[consumer].inputs.items():
                if source == Handle(name):
                    network.connect(sources[0], consumer, slot)
        for output, source in network.outputs.items():
            if source == Handle(name):
                network.set_output(output, sources[0])
    waiting = [name]
    while waiting:
        producers = network.producers(unused := waiting.pop())
        network.remove(unused)
        waiting += [p for p in producers if p in network and _is_spare_constant(network, p)]
    return next((other for other in neighbours if other in network), None)


def _is_spare_constant(network: Network, name: str) -> bool:
    if network.consumers(name) or any(out.layer == name for out in network.outputs.values()):
        return False
    return not any(isinstance(network[each].layer, Input) for each in network.ancestors(name))
