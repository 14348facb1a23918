"""Layers that have no exact form in Arm NN. They stay, so that the check names them."""

from contextlib import suppress

from armviz import layers as L
from armviz.core.inference.operand import NotKnown
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.layer.traits import Family
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.original import Original
from armviz.rewrites.port.types import SMALL_INTEGERS, inner_type
from armviz.rewrites.port.values import Value, stored_shape

_KEEP_NUMBERS = (Family.Movement, Family.Shape, Family.Conversion)
_STAY_IN_RANGE = (L.IntegerMatMul, L.NextState, L.Select)
_EXTREMES = ("Max", "Min", "Maximum", "Minimum")


def check_types(site: Site) -> None:
    """Refuse what no rule could be trusted with."""
    if isinstance(site.layer, L.StandIn):
        raise Inexpressible(site.layer.reason or "armviz cannot compute it")
    if not site.layer.is_built_in():  # It may derive from a layer that has a rule.
        raise Inexpressible(f"Arm NN has no {site.layer.title} layer")
    if not all(x.fact.typed for x in site.inputs):
        raise Inexpressible("the data type of its input is not known")
    inferred = map(site.inferred_shape, range(len(site.facts)))  # A declared one may not hold.
    for shape in (*(x.info.shape for x in site.inputs), *inferred):
        if not is_known(shape):
            raise Inexpressible("Arm NN needs every size, but only the data tells this layer's")
    read = () if site.layer.moves_data() else site.inputs  # A mover leaves the empty ones out.
    if any(info.size == 0 for info in (*site.outputs, *(x.info for x in read))):
        raise Inexpressible("Arm NN has no empty tensors")
    small = [info.dtype for info in site.outputs if info.dtype in SMALL_INTEGERS]
    if small and _may_overflow(site.layer):
        raise Inexpressible(f"Arm NN has no arithmetic in {small[0]}")


def _may_overflow(layer: Layer) -> bool:
    fields = vars(layer)
    if isinstance(layer, L.Activation):
        return layer.function != "ReLu"
    if any(
        fields.get(name) in _EXTREMES for name in ("operation", "reduce_operation", "pool_type")
    ):
        return False
    is_kept = layer.family in _KEEP_NUMBERS or isinstance(layer, _STAY_IN_RANGE)
    return not is_kept or fields.get("function", "Update") not in ("Update", *_EXTREMES)


def left_in_place(at: Original, reason: str) -> list[Value]:
    """The layer itself if Arm NN just lacks it, so that armviz still runs it, or else a StandIn."""
    site, builder = at.site, at.builder
    types = [_as_held(info) for info in site.outputs]
    given = {x.slot: _source(at, x.slot, x.source) for x in site.inputs if x.source}
    wired = {slot: source for slot, source in given.items() if source}
    handles = None
    infos = {slot: builder.network.info(source) for slot, source in wired.items()}
    is_as_it_was = infos == {x.slot: x.fact.info for x in site.inputs}
    if not site.layer.in_armnn and not site.feeds and is_as_it_was and types == site.outputs:
        handles = builder.append(Node(site.node.name, site.layer, wired, (*types,)))
    if handles is None or builder.network.site(handles[0].layer).errors:
        operator = site.node.operator or site.layer.title
        layer = L.StandIn(num_outputs=len(types), operator=operator, reason=reason)
        fed = (at.tensors.computed.get(x.source) for x in site.feeds.values() if x.source)
        sources = [*wired.values(), *(value.source for value in fed if value)]
        handles = builder.append(
            Node(site.node.name, layer, by_slot(layer, sources, {}), (*types,))
        )
    shapes = (info.shape if is_known(info.shape) else (1,) for info in site.outputs)
    return [Value(builder, *pair) for pair in zip(handles, shapes, strict=True)]


def _source(at: Original, slot: str, original: Handle) -> Handle | None:
    if computed := at.tensors.computed.get(original):
        return computed.source
    with suppress(Inexpressible, NotKnown):
        return at.stored(slot).source
    return None


def _as_held(info: TensorInfo) -> TensorInfo:
    shape = stored_shape(info.shape) if is_known(info.shape) else info.shape
    with suppress(Inexpressible):
        return inner_type(info).with_shape(shape)
    return info.with_shape(shape)
