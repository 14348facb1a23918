"""Spoiling one scale of a quantized ONNX model, and telling from the file whose it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from armviz.core.tensors.dtypes import Array
from scripts.sweeps.blame.subjects import Spoilt, one_of

_QUANTIZE, _DEQUANTIZE = _CONVERSIONS = "QuantizeLinear", "DequantizeLinear"


def spoil(sound: bytes, generator: np.random.Generator, factor: float) -> Spoilt:
    """Multiply one scale: for all that read it, or for just a Quantize, a Dequantize or both."""
    model = onnx.load_model_from_string(sound)
    wiring = _Wiring(model.graph)
    name = one_of(generator, wiring.scales())
    readers, values, kind = wiring.readers[name], wiring.values(name).copy(), wiring.kind(name)
    if (pairs := wiring.pairs(name)) and generator.random() < 0.75:
        quantize, dequantize = one_of(generator, pairs)
        ways = {"Q alone": [quantize], "DQ alone": [dequantize], "Q and DQ": [quantize, dequantize]}
        kind, readers = one_of(generator, [*ways.items()])
    if values.size > 1 and kind == "weights" and generator.random() < 0.5:
        kind = "one channel"
        values[generator.integers(values.size)] *= factor
    else:
        values *= np.float32(factor)
    culprits = {*wiring.culprits(readers[0], name)}
    model.graph.initializer.append(numpy_helper.from_array(values, "spoilt"))
    for node in readers:
        node.input[:] = ["spoilt" if each == name else each for each in node.input]
    return Spoilt(model.SerializeToString(), kind, name, culprits)


class _Wiring:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.weights = {each.name: each for each in graph.initializer}
        self.producers = {name: node for node in graph.node for name in node.output}
        self.readers: dict[str, list[Any]] = {}
        for node in graph.node:
            for name in dict.fromkeys(node.input):
                self.readers.setdefault(name, []).append(node)

    def values(self, name: str) -> Array:
        return numpy_helper.to_array(self.weights[name])

    def scales(self) -> list[str]:
        """All but those of constant zeros, which stay zeros whatever their scale."""
        names = (name for name in self.weights if name.endswith("_scale") and name in self.readers)
        return [name for name in names if not self._is_of_zeros(name)]

    def _stored(self, scale: str) -> str | None:
        """The initializer that a scale goes with, by the quantizer's names."""
        stem = scale.removesuffix("_scale")
        names = (
            (f"{stem}_quantized", stem) if stem.endswith("_quantized") else [f"{stem}_quantized"]
        )
        return next((name for name in names if name in self.weights), None)

    def _is_of_zeros(self, scale: str) -> bool:
        stored, zero_point = self._stored(scale), scale.replace("_scale", "_zero_point")
        if stored is None:
            return False
        zero = self.values(zero_point).flat[0] if zero_point in self.weights else 0
        return bool((self.values(stored) == zero).all())

    def kind(self, scale: str) -> str:
        if (stored := self._stored(scale)) is None:
            return "activation"
        return "bias" if self.values(stored).dtype == np.int32 else "weights"

    def pairs(self, scale: str) -> list[tuple[Any, Any]]:
        return [
            (node, reader)
            for node in self.readers[scale]
            for reader in self.readers.get(node.output[0], [])
            if (node.op_type, reader.op_type) == _CONVERSIONS
        ]

    def _is_constant(self, name: str) -> bool:
        node = self.producers.get(name)
        return all(map(self._is_constant, node.input)) if node else name in self.weights

    def culprits(self, node: Any, scale: str = "") -> Iterator[str]:
        """The layer that a node is, or belongs to, under each of its names."""
        for name in (node.name, node.name.removesuffix("_scales_mul")):
            yield from (name, name.removesuffix("_quant"))
        stored = self._stored(scale) if scale else None
        if stored and node not in self.readers[stored]:  # A table whose rows are looked up first.
            yield from self.culprits(self.readers[stored][0])
        if self._is_constant(node.output[0]):
            for reader in self.readers.get(node.output[0], []):
                yield from self.culprits(reader) if node.op_type != "Constant" else ()
        if node.op_type in _CONVERSIONS and not self._is_constant(node.input[0]):
            source = self.producers.get(node.input[0])
            yield from self.culprits(source) if source else [node.input[0]]
        elif node.op_type in _CONVERSIONS:
            yield from self._constant_producers(node)

    def _constant_producers(self, node: Any) -> Iterator[str]:
        """The layer that a pair wraps, if that computes weights."""
        while node and node.op_type in _CONVERSIONS:
            node = self.producers.get(node.input[0])
        return iter([node.name] if node else [])
