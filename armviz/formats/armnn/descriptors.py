"""From our layer to its descriptor in an .armnn file. Most need nothing but their fields."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Node
from armviz.core.registry import lookup
from armviz.formats.armnn.schema import LAYER_TYPES, SCHEMA
from armviz.formats.exporter.entries import ExportEntries
from armviz.formats.exporter.refusals import Inexpressible

_Rows: TypeAlias = Sequence[Sequence[int]]

_OLDER_FORMS = ("Addition", "Division", "Maximum", "Minimum", "Multiplication", "Subtraction")
_TAKE_WEIGHTS_AS_INPUTS = ("Convolution2d", "DepthwiseConvolution2d", "FullyConnected")
_UNWRITTEN = {
    "operator",
    "output_only",
    "to",
    "saturate",
    "round_mode",
    "scale_height",
    "scale_width",
}
"""Extra fields that are a mere label, or that the outputs' infos tell all about."""

_describes = ExportEntries[Callable[[Site, Any], dict[str, Any]]]("Arm NN")
"""Each entry gives the fields that a layer may leave out, or that the file spells another way."""


def serialized_kind(node: Node) -> str:
    """An ElementwiseBinary that was read from an older form, such as Addition, keeps that form."""
    layer, kind = node.layer, node.origin.operator if node.origin else ""
    if kind in _OLDER_FORMS and layer == lookup(kind)():
        return kind
    if not (layer.is_built_in() and layer.kind in LAYER_TYPES):
        raise Inexpressible(f"Arm NN has no {layer.title} layer")
    if isinstance(layer, L.StandIn) and layer.reason:
        raise Inexpressible(f"armviz does not know {layer.title} well enough to write it")
    return layer.kind


def held_slots(layer: Layer) -> list[str]:
    """The slots whose tensors the file puts inside the layer."""
    if layer.kind not in LAYER_TYPES or layer.kind in _TAKE_WEIGHTS_AS_INPUTS:
        return []
    fields = SCHEMA.fields(layer.kind)
    fields = SCHEMA.fields(fields["gates"].kind) if "gates" in fields else fields
    return [name for name, spec in fields.items() if spec.kind == "Tensor"]


def descriptor_of(site: Site, kind: str) -> dict[str, Any] | None:
    layer, table = site.layer, SCHEMA.fields(kind).get("descriptor")
    specs = SCHEMA.fields(table.kind) if table else {}
    if not isinstance(layer, L.Splitter):  # Its entry turns every way to split into views.
        _check_extras(site, {*specs, *_UNWRITTEN, *layer.idle_fields()})
    if table is None:
        return None
    fields = {name: getattr(layer, name, None) for name in specs}
    return fields | (_describes.find(layer)(site, layer) if layer in _describes else {})


def _check_extras(site: Site, allowed: set[str]) -> None:
    layer = site.layer
    for name, value in layer.settings().items():
        if layer.fields()[name].param.extra and name not in allowed:
            raise Inexpressible(f"Arm NN's {layer.kind} has no {name}, which is {value}")
    if isinstance(layer, L.InstanceNormalization) and len(site.inputs) > 1:
        raise Inexpressible(
            "Arm NN's InstanceNormalization has one gamma and beta for all channels"
        )


@_describes(L.Activation)
def _activation(site: Site, layer: L.Activation) -> dict[str, Any]:
    return dict(zip("ab", layer.arguments, strict=False))


@_describes(L.FullyConnected)
@_describes(L.Convolution2d, L.Convolution3d, L.DepthwiseConvolution2d, L.TransposeConvolution2d)
def _bias(site: Site, layer: Layer) -> dict[str, Any]:
    return {"bias_enabled": site.optional("bias") is not None}


@_describes(L.BatchToSpaceNd, L.SpaceToBatchNd)
def _borders(site: Site, layer: L.BatchToSpaceNd | L.SpaceToBatchNd) -> dict[str, Any]:
    name = "crops" if isinstance(layer, L.BatchToSpaceNd) else "pad_list"
    return {name: getattr(layer, name) or [(0, 0)] * len(layer.block_shape)}


@_describes(L.Concat)
def _concat(site: Site, layer: L.Concat) -> dict[str, Any]:
    axis, rank = layer.concat_axis, site.input().rank
    sizes = [x.known_shape[axis] if 0 <= axis < x.rank else 0 for x in site.inputs]
    return _origins(layer.view_origins or in_a_row(sizes, axis, rank), axis, rank)


@_describes(L.Splitter)
def _splitter(site: Site, layer: L.Splitter) -> dict[str, Any]:
    (origins, shapes), rank = views_of(site, layer), site.input().rank
    unused_axis = 1  # Arm NN's default
    return {"origins": _origins(origins, unused_axis, rank), "view_sizes": _rows(shapes)}


def views_of(site: Site, layer: L.Splitter) -> tuple[_Rows, _Rows]:
    """Each output's origin and shape."""
    rank = site.input().rank
    axis = layer.axis % rank
    shapes = layer.view_sizes or [*map(site.known_output_shape, range(layer.output_count()))]
    return layer.view_origins or in_a_row([shape[axis] for shape in shapes], axis, rank), shapes


def in_a_row(sizes: Sequence[int], axis: int, rank: int) -> list[list[int]]:
    """The origins of parts that follow each other along an axis."""
    return [[at * (a == axis) for a in range(rank)] for at in accumulate(sizes[:-1], initial=0)]


def _origins(origins: _Rows, axis: int, rank: int) -> dict[str, Any]:
    counts = {"num_views": len(origins), "num_dimensions": rank}
    return {"concat_axis": axis, "view_origins": _rows(origins), **counts}


def _rows(rows: _Rows) -> list[dict[str, Any]]:
    return [{"data": row} for row in rows]


@_describes(L.Pad)
def _pad(site: Site, layer: L.Pad) -> dict[str, Any]:
    real_zero = site.output.offset if site.output.is_quantized else 0
    return {"pad_value": real_zero if layer.pad_value is None else layer.pad_value}


@_describes(L.Resize)
def _resize(site: Site, layer: L.Resize) -> dict[str, Any]:
    height, width = (site.known_output_shape()[a] for a in layer.data_layout.spatial_axes(4))
    return {"target_height": height, "target_width": width}


@_describes(L.Slice)
def _slice(site: Site, layer: L.Slice) -> dict[str, Any]:
    return {"size": site.known_output_shape()} if -1 in layer.size else {}


@_describes(L.Stack)
def _stack(site: Site, layer: L.Stack) -> dict[str, Any]:
    shape = layer.input_shape or site.input().known_shape
    return {"num_inputs": len(site.inputs), "input_shape": shape}


@_describes(L.StandIn)
def _stand_in(site: Site, layer: L.StandIn) -> dict[str, Any]:
    return {"num_inputs": len(site.inputs)}


@_describes(L.StridedSlice)
def _strided_slice(site: Site, layer: L.StridedSlice) -> dict[str, Any]:
    return {"stride": layer.stride or [1] * len(layer.begin)}


@_describes(L.Transpose)
def _transpose(site: Site, layer: L.Transpose) -> dict[str, Any]:
    return {"dim_mappings": layer.dim_mappings or layer.source_axes(site)}
