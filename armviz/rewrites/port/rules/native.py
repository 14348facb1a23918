"""The layers that Arm NN has itself."""

import numpy as np

from armviz import layers as L
from armviz.core.layer.base import Layer
from armviz.core.layer.traits import Values
from armviz.core.tensors.shapes import without_ones
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.original import Original, Result
from armviz.rewrites.port.values import MAX_RANK, added


def as_it_is(at: Original, layer: Layer) -> Result:
    site = at.site
    if not layer.in_armnn:
        raise Inexpressible(f"Arm NN has no {layer.title} layer")
    if any(x.rank > MAX_RANK for x in site.inputs):
        raise Inexpressible(f"Arm NN's tensors have at most {MAX_RANK} axes")
    if at.in_float32 and _works_on_stored_values(at, layer):
        raise Inexpressible(f"Arm NN's {layer.title} does not take {site.input().dtype}")
    inputs = {x.slot: at.input(x.slot).placed() for x in site.inputs}
    results = added(at.builder, _axes_from_zero(at, layer), inputs, _types(at, layer))
    for index, result in enumerate(results):
        if without_ones(result.shape) != without_ones(site.known_output_shape(index)):
            raise Inexpressible(f"Arm NN would give this {layer.title}'s result another shape")
    return results


def copies_stored_values(at: Original, layer: Layer) -> bool:
    """Whether it ignores its outputs' scales."""
    rescales = isinstance(layer, L.Splitter) and at.site.dialect.rescales_parts
    return layer.values is Values.COPIED and not rescales


def _works_on_stored_values(at: Original, layer: Layer) -> bool:
    is_quantized = any(info.is_quantized for info in at.site.outputs)
    return is_quantized and layer.values is not Values.REAL


def _types(at: Original, layer: Layer) -> list[TensorInfo]:
    count = len(at.site.facts)
    if copies_stored_values(at, layer):
        return [at.input(at.site.input().slot).type] * count
    return [at.type(index) for index in range(count)]


def _axes_from_zero(at: Original, layer: Layer) -> Layer:
    rank = max(at.site.input().rank + isinstance(layer, L.Stack), 1)
    axes = {
        name: np.mod(getattr(layer, name), rank).astype(int).tolist()
        for name, field in layer.fields().items()
        if field.param.is_axis and getattr(layer, name) is not None
    }
    if isinstance(layer, L.ArgMinMax):
        axes["output_type"] = "Signed32"
    return layer.replace(**axes)
