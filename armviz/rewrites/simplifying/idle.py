"""Rules for layers that change nothing, alone or as a pair."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import TensorInfo
from armviz.rewrites.rules import Exactness, Match, rule

_RESHAPES = (L.Reshape, L.Squeeze, L.ExpandDims, L.Flatten)
_TRANSPOSES = (L.Transpose, L.Permute)
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def _keeps_sizes(site: Site) -> bool:
    return _same_sizes(site.input().info, site.output)


def _same_sizes(a: TensorInfo, b: TensorInfo) -> bool:
    return a.sizes is not None and None not in a.sizes and a.sizes == b.sizes


def _slices_all(site: Site) -> bool:
    layer: Any = site.layer
    is_forward = all(isinstance(step, int) and step > 0 for step in layer.stride or ())
    return is_forward and _is_settled(site, "stride") and _keeps_sizes(site)


def _pads_nothing(site: Site) -> bool:
    layer: Any = site.layer
    widths = layer.pad_list if isinstance(layer, L.Pad) else layer.pads
    return _is_settled(site, "pad_list", "pads") and not any(np.ravel(np.array(widths, object)))


def _is_settled(site: Site, *fields: str) -> bool:
    is_fed = not site.feeds or site.layer is not site.node.layer
    return is_fed and all(x.value is not None for x in map(site.feeds.get, fields) if x)


def _order_of(site: Site) -> list[int] | None:
    """For each output axis of a transpose, the input axis that it was."""
    is_transpose = isinstance(site.layer, _TRANSPOSES) and _is_settled(site, "dim_mappings")
    layer: Any = site.layer
    return layer.source_axes(site) if is_transpose else None


_IS_IDLE: dict[type[Layer], Callable[[Site], bool]] = {
    **dict.fromkeys((L.Identity, L.Dropout, L.Constant, L.Cast, L.CastLike), lambda _: True),
    **dict.fromkeys((*_RESHAPES, L.Slice, L.Tile, L.BroadcastTo, L.Splitter), _keeps_sizes),
    **dict.fromkeys(_TRANSPOSES, lambda site: _order_of(site) == [*range(site.input().rank)]),
    **dict.fromkeys((L.Pad, L.PadOrCrop), _pads_nothing),
    L.StridedSlice: _slices_all,
    L.Concat: lambda site: len(site.inputs) == 1 and _keeps_sizes(site),
    L.Quantize: lambda _: True,
}
"""When a layer passes its first input on, given that the output has the same type and scale."""


@rule(*_IS_IDLE, exactness=Exactness.Exact)
def remove_idle(at: Match) -> str | None:
    is_idle = _IS_IDLE.get(type(at.layer))
    if is_idle and at.site.inputs and is_idle(at.site) and _bypass(at, at.x):
        return f"Remove this {at.layer.title}, which changes nothing"
    return None


@rule(L.ElementwiseBinary, exactness=Exactness.Exact)
def remove_neutral(at: Match) -> str | None:
    """Adding 0, or multiplying by 1."""
    neutral, (a, b) = _NEUTRAL.get(at.layer.operation), at.site.inputs
    if neutral is None or at.layer.fused_activation or at.site.output.is_quantized:
        return None
    for x, other in [(a, b), (b, a)] if at.layer.operation in ("Add", "Mul") else [(a, b)]:
        held = at.held(other.source)
        if not held or held.info.is_quantized or not (held.array == neutral).all():
            continue
        if x.source and _same_sizes(x.info, at.site.output) and _bypass(at, x.source):
            return f"Remove this {at.layer.title} with {neutral}"
    return None


@rule(*_TRANSPOSES, exactness=Exactness.Exact)
def merge_transposes(at: Match) -> str | None:
    before = at.producer(at.x)
    first, second = _order_of(before), _order_of(at.site)
    if first is None or second is None or not _only_moves(before, at.site):
        return None
    order, x = [first[axis] for axis in second], _source_of(before)
    if order == sorted(order) and _bypass(at, x):
        return "Remove two transposes that cancel"
    if not at.only_reader_of(at.x):
        return None
    at.become(L.Transpose(dim_mappings=order), x)
    return "Make two transposes one"


@rule(*_RESHAPES, exactness=Exactness.Exact)
def merge_reshapes(at: Match) -> str | None:
    before, shape = at.producer(at.x), at.site.output.shape
    if not isinstance(before.layer, _RESHAPES) or not _only_moves(before, at.site):
        return None
    x = _source_of(before)
    if _same_sizes(at.info(x), at.site.output) and _bypass(at, x):
        return "Remove two reshapes that cancel"
    if not at.only_reader_of(at.x):
        return None
    if isinstance(at.layer, L.Reshape) and not at.site.feeds and 0 not in at.layer.target_shape:
        at.edit(input=x)
    elif is_known(shape) and 0 not in shape:
        at.become(L.Reshape(target_shape=shape), x)
    else:
        return None
    return "Make two reshapes one"


def _source_of(site: Site) -> Handle:
    return site.node.inputs["input"] or Handle("")


def _only_moves(*sites: Site) -> bool:
    """Whether they change no scale, and ask nothing of the named sizes."""
    return all(
        site.input().info.same_encoding(site.output)
        and not (site.conditions or site.output.is_per_axis)
        for site in sites
    )


def _bypass(at: Match, source: Handle) -> bool:
    """Let a tensor stand for the layer's result, unless that would lose something."""
    name, network = at.node.name, at.network
    if at.site.conditions or not at.info(source).same_encoding(at.site.output):
        return False
    if len(at.site.facts) > 1:
        readers = (network[each].sources() for each in network.consumers(name))
        read = {*network.outputs.values(), *(x for sources in readers for x in sources)}
        if any(x.layer == name and x.index for x in read):
            return False
    if name in output_layers(network):  # A file gives each output a tensor of its own.
        layer = network[source.layer].layer
        if layer.is_boundary or layer.is_state or source in network.outputs.values():
            return False
    at.replace_with(source)
    return True
