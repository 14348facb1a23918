"""What a graph needs before ONNX's rules accept it: above all, no tensor with a scale of its own.

A quantized tensor becomes its plain integers, and a layer that computes with their real values
gets a DequantizeLinear before it and a QuantizeLinear after it.
"""

from dataclasses import replace

import numpy as np

from armviz import layers as L
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_read, encoding_written
from armviz.core.ir.draft import Draft
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.traits import Family, Values
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.quantization import decode, round_away, saturate
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.exporter.refusals import Inexpressible, Refusals

_FLOAT32 = TensorInfo(None)


def prepared(source: Network, refusals: Refusals) -> Network:
    sites = [site for site in source.sites.values() if not site.errors]
    quantized = [site for site in sites if _is_quantized(site)]
    rounds = source.options.dialect.float32_arithmetic  # Arm NN holds a Fill's value as a float32.
    fills = [(x.node, x.layer.value) for x in sites if rounds and isinstance(x.layer, L.Fill)]
    if not (quantized or fills):
        return source
    draft = _Unscaling(source)
    for node, value in fills:
        draft.update(replace(node, layer=node.layer.replace(value=float(np.float32(value)))))
    for site in quantized:
        with refusals.at(site.node.name):
            draft.unscale(site)
    refusals.raise_any()
    network = draft.clone()
    for site in quantized:
        for found in network.site(site.node.name).errors:
            refusals.add(site.node.name, f"without its scales, {found.text}")
    return network


def _is_quantized(site: Site) -> bool:
    return any(x.fact.info.is_quantized for x in site.inputs) or any(
        info.is_quantized for info in site.outputs
    )


def _plain(info: TensorInfo) -> TensorInfo:
    return TensorInfo(info.sizes, info.dtype.numpy) if info.is_quantized else info


class _Unscaling(Draft):
    def unscale(self, site: Site) -> None:
        node, layer = self[site.node.name], site.layer
        if isinstance(layer, L.Input) or not site.inputs:
            self._hold_integers(node, _plain(site.output))
        elif layer.runs_subgraphs or layer.is_state or _rounds_inside(site):
            raise Inexpressible(f"ONNX has no quantized {layer.title}")
        elif layer.values in (Values.REAL, Values.REQUANTIZED) or _rescales_parts(site):
            self._in_floats(site, node)
        elif not isinstance(layer, L.Cast):
            self.update(replace(node, declared=(*map(_plain, site.outputs),), claim=None))
        elif site.output.is_quantized and site.dialect.float32_arithmetic:  # It rounds and clamps.
            self.update(Node(node.name, L.Cast(to=DataType.Float32), node.inputs))
            self._quantize(Handle(node.name), TensorInfo(None, site.output.dtype))
        else:
            to = _plain(site.output).dtype
            self.update(replace(node, layer=layer.replace(to=to), declared=(), claim=None))

    def _hold_integers(self, node: Node, info: TensorInfo) -> None:
        layer = node.layer.with_type(info) if isinstance(node.layer, L.Input) else node.layer
        data = node.data and Tensor(_plain(node.data.info), node.data.array)
        self.update(replace(node, layer=layer, data=data, declared=(), claim=None))

    def _in_floats(self, site: Site, node: Node) -> None:
        written = [encoding_written(site, index) for index in range(len(site.facts))]
        layer, inputs = node.layer, dict(node.inputs)
        for x in site.inputs:
            inputs[x.slot] = self._real(site, x)
        if isinstance(layer, L.Quantize | L.Dequantize):
            layer = L.Cast()
        elif written[0].is_quantized:
            layer = _with_real_fields(site, layer, written[0])
            inputs |= dict.fromkeys(name for name in _stored_fields(layer) if name in inputs)
        types = (_FLOAT32.with_shape(y.sizes) if y.is_quantized else y for y in written)
        self.update(replace(node, layer=layer, inputs=inputs, declared=(*types,), claim=None))
        for index, info in enumerate(written):
            if info.is_quantized:
                self._quantize(Handle(node.name, index), info)

    def _real(self, site: Site, x: Operand) -> Handle | None:
        source, info = self[site.node.name].inputs[x.slot], encoding_read(site, x)
        if source is None or not info.is_quantized:
            return source
        if info.dtype.bits > 32 and x.value is not None:  # DequantizeLinear takes no such bias.
            return self._constant(f"{source}_real", np.asarray(decode(x.value, info)))
        return self._linear(L.DequantizeLinear, source, info)

    def _quantize(self, real: Handle, info: TensorInfo) -> None:
        self.replace_uses(real, self._linear(L.QuantizeLinear, real, info))

    def _linear(self, kind: type[Layer], source: Handle, info: TensorInfo) -> Handle:
        name = self.fresh_name(f"{source}_{kind.__name__.removesuffix('Linear').lower()}d")
        scale, offset = np.broadcast_arrays(info.scale, info.offset)
        inputs = {
            "input": source,
            "scale": self._constant(f"{name}_scale", scale.astype(np.float32)),
            "zero_point": self._constant(f"{name}_zero_point", offset.astype(info.dtype.numpy)),
        }
        self.add(Node(name, kind(axis=info.quantization_dim or 0), inputs))
        return Handle(name)

    def _constant(self, name: str, array: Array) -> Handle:
        self.add(Node(name := self.fresh_name(name), L.Constant(), data=Tensor.of(array)))
        return Handle(name)


def _rounds_inside(site: Site) -> bool:
    """Such as an LSTM's state between steps, or the values that a OneHot gives."""
    if site.layer.family is Family.Recurrent:
        return any(x.info.is_quantized for x in site.data_inputs)
    makes_values = site.layer.values is Values.STORED and not site.layer.converts_type
    return makes_values and any(info.is_quantized for info in site.outputs)


def _rescales_parts(site: Site) -> bool:
    return isinstance(site.layer, L.Splitter) and site.dialect.rescales_parts


def _stored_fields(layer: Layer) -> list[str]:
    return [name for name, field in layer.fields().items() if field.param.stored]


def _with_real_fields(site: Site, layer: Layer, output: TensorInfo) -> Layer:
    """A Pad's value is a stored one."""
    for name in _stored_fields(layer):
        if name in site.feeds and site.feeds[name].value is None:
            raise Inexpressible(f"ONNX needs a quantized {name} to be constant")
        if (stored := getattr(site.layer, name)) is not None:
            real = decode(saturate(round_away(stored), output.dtype), output)
            layer = layer.replace(**{name: real.item()})
    return layer
