"""Layers right after an edited input, which give the model what it was made for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from armviz.analysis.causes.input_edits import ENCODING_FIELDS, InputEdit
from armviz.analysis.causes.narration import encoding
from armviz.analysis.explain.axes import channel_moves
from armviz.core.errors import UsageError
from armviz.core.ir.boundary import Input
from armviz.core.ir.edits import Fix, SetFields
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import QUANTIZED, DataType, stored_range
from armviz.core.tensors.shapes import format_shape, is_known, without_ones
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import listing
from armviz.layers.conversion.cast import Cast, Dequantize, Quantize
from armviz.layers.movement.transpose import Transpose
from armviz.layers.shape.reshape import Reshape
from armviz.rewrites.repairs.declarations import needs_shapes
from armviz.rewrites.repairs.encodings import widens
from armviz.rewrites.resizing.resize import ResizeInputs

_REAL = TensorInfo(None, DataType.Float32)


class Step(NamedTuple):
    layer: Layer
    result: TensorInfo


@dataclass(frozen=True)
class Adapt:
    """Put layers between an input and all that reads it. The model is then made for that input."""

    layer: str
    fields: tuple[str, ...]
    """Those of the input that the layers make up for."""
    steps: tuple[Step, ...]

    def apply(self, network: Network) -> None:
        node, last = network[self.layer], Handle(self.layer)
        for layer, result in self.steps:
            name = network.fresh_name(f"{self.layer}_{layer.kind.lower()}")
            declared = result if needs_shapes(network) else result.with_shape(None)
            network.add(Node(name, layer, {"input": last}, (declared,)))
            network.replace_uses(last, last := Handle(name))
        if node.made_for is not None:
            own = {field: getattr(node.layer, field) for field in self.fields}
            network.update(replace(node, made_for=node.made_for.replace(**own)))


def converted(network: Network, edits: list[InputEdit]) -> Iterator[Fix]:
    """Keep the new type and scale. Where no one layer converts it, two do, by way of floats."""
    for is_direct in (True, False):
        try:
            fixes = [_conversion(network, edit, is_direct) for edit in edits]
        except UsageError:  # An input's scales do not make an encoding.
            return
        title = fixes[0].title
        if len(fixes) > 1:
            names = listing((short_name(network, edit.name) for edit in edits), most=3)
            title = f"Convert {names} to the types and scales that the model takes"
        changes = any(fix.changes_results for fix in fixes)
        yield Fix(title, tuple(edit for fix in fixes for edit in fix.edits), changes)


def _conversion(network: Network, edit: InputEdit, is_direct: bool) -> Fix:
    given = _with_fitting_offset(edit)
    source, target = (layer.info.with_shape(given.shape) for layer in (given, edit.before))
    stops = [source, target]
    are_alike = all(x.dtype in QUANTIZED for x in stops) or not any(x.is_quantized for x in stops)
    if not (is_direct and are_alike) and not any(map(_REAL.same_encoding, stops)):
        stops.insert(1, _REAL.with_shape(given.shape))
    steps = tuple(map(_step, stops, stops[1:]))
    layers = listing(f"a {step.layer.kind}" for step in steps)
    title = f"Insert {layers} to {encoding(target)} after {short_name(network, edit.name)}"
    adapt = Adapt(edit.name, ENCODING_FIELDS, steps)
    if given is edit.after:
        return Fix(title, (adapt,), not widens(source, target))
    title = f"{title}, and set its offset to {listing(given.offset, most=3)}"
    return Fix(title, (SetFields(edit.name, {"offset": given.offset}), adapt), False)


def _with_fitting_offset(edit: InputEdit) -> Input:
    """From uint8 to int8, the same real values need an offset that is 128 less."""
    old, new = edit.before, edit.after
    if edit.undoing.keys() != {"dtype"} or not {old.dtype, new.dtype} <= QUANTIZED:
        return new
    shift = stored_range(new.dtype)[0] - stored_range(old.dtype)[0]
    if not shift or old.dtype.bits != new.dtype.bits:
        return new
    return new.replace(offset=[offset + shift for offset in old.offset])


def _step(source: TensorInfo, target: TensorInfo) -> Step:
    """The layer that keeps real values. A Cast would ignore a scale."""
    if target.is_quantized:
        return Step(Quantize(), target)
    return Step(Dequantize() if source.is_quantized else Cast(to=target.dtype), target)


def rearranged(network: Network, edits: list[InputEdit]) -> Iterator[Fix]:
    """Keep a shape that is the old one with its channels at the other end, or with other 1s."""
    (name, _, before, after), *others = edits
    old, new = before.shape, after.shape
    if others or not (is_known(old) and is_known(new)):
        return
    targets = [old]
    if len(old) > 1 and new and (old[0] == 1 or 0 in before.formulas):
        targets.append((new[0], *old[1:]))  # The batch may have changed too.
    for target in dict.fromkeys(targets):
        for layer in _rearrangements(new, target):
            step = Step(layer, network.info(Handle(name)).with_shape(target))
            adapt = Adapt(name, ("shape", "size_names"), (step,))
            title = f"a {layer.kind} to {format_shape(target)} after {short_name(network, name)}"
            if target == old or 0 in before.formulas:
                yield Fix(f"Insert {title}", (adapt,), changes_results=False)
            if target != old:
                kept = {field: getattr(after, field) for field in edits[0].undoing}
                resizing = SetFields(name, edits[0].undoing), ResizeInputs({name: target})
                title = f"Resize the model for a batch of {new[0]}, and insert {title}"
                yield Fix(title, (*resizing, SetFields(name, kept), adapt), changes_results=False)


def _rearrangements(given: tuple[int, ...], target: tuple[int, ...]) -> Iterator[Layer]:
    rank = len(target)
    if len(given) != rank and without_ones(given) == without_ones(target):
        yield Reshape(target_shape=target)
    if len(given) == rank > 3 and given != target:
        for order in channel_moves(rank):
            if tuple(given[axis] for axis in order) == target:
                yield Transpose(dim_mappings=order)
