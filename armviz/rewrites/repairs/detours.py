"""Proposals that compute a layer in another type, and leave its neighbours as they are."""

from collections.abc import Iterator

from armviz.analysis.causes.operands import blamed_operands
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.site import Site
from armviz.core.ir.edits import Add, Edit, Fix, Insert, Redeclare, ReplaceUses
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import FLOATS, INTEGERS, DataType
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.conversion.cast import Cast, Dequantize, Quantize


def in_another_type(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """What a converter does where the runtime has no kernel for a type."""
    site = network.site(diagnostic.layer)
    if site.node.declared and (old := _faulty_type(site, diagnostic)):
        whole = (DataType.Signed32, DataType.Signed64)
        for new in whole if old in INTEGERS else (DataType.Float32,):
            if new is not old:
                yield _detour(network, site, old, new)


def _faulty_type(site: Site, diagnostic: Diagnostic) -> DataType | None:
    """That of the data, if the layer lacks it, or cannot use its scales."""
    if diagnostic.code is Code.RUNTIME_DEPARTS:
        return site.output.dtype if site.output.is_quantized else None
    blamed = blamed_operands(site, diagnostic)
    if len(blamed) != 1 or not (blamed[0].is_data and blamed[0].fact.typed):
        return None
    is_per_axis = diagnostic.code is Code.QUANTIZATION and blamed[0].info.is_per_axis
    return blamed[0].dtype if is_per_axis or diagnostic.code is Code.INPUT_TYPE else None


def _detour(network: Network, site: Site, old: DataType, new: DataType) -> Fix:
    name, plain = site.node.name, TensorInfo(None, new)
    edits: list[Edit] = []
    for x in site.inputs:
        info = x.fact.info
        if info.is_quantized or (info.dtype is old and (x.is_data or old in FLOATS)):
            layer: Layer = Dequantize() if info.is_quantized else Cast(to=new)
            edits.append(Insert(name, x.slot, layer, layer.kind.lower(), plain))
    for index, info in enumerate(site.outputs):
        if info.dtype is old:
            layer = Quantize() if info.is_quantized else Cast(to=old)
            after = network.fresh_name(f"{name}_{layer.kind.lower()}{index or ''}")
            source = Handle(name, index)
            edits += (
                Redeclare(name, plain, index),
                Add(Node(after, layer, {"input": source}, (info.with_shape(None),))),
                ReplaceUses(source, Handle(after)),
            )
    title = f"Compute {short_name(network, name)} in {new}, with conversions around it"
    return Fix(title, tuple(edits))
