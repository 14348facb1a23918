"""Models quantized by ONNX Runtime's own quantizer, and ways to spoil one of their scales."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, version_converter
from onnxruntime import quantization

from scripts.sweeps.blame.onnx_scales import spoil
from scripts.sweeps.blame.subjects import Feeds, Subject, photo

_CALIBRATION_RUNS = 8
_TOKENS = 50
_PER_CHANNEL_OPSET = 13
_SIGNED, _UNSIGNED = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
_OPERATORS = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": _UNSIGNED}
FORMS: dict[str, dict[str, Any]] = {
    "QDQ": {},
    "QDQ per channel": {"per_channel": True},
    "QDQ symmetric": {"extra_options": {"ActivationSymmetric": True}},
    "QOperator": _OPERATORS,
    "QOperator per channel": {**_OPERATORS, "per_channel": True},
    "dynamic": {"weight_type": _SIGNED},
}

Data = Callable[[np.random.Generator], Feeds]


def data_for(model: onnx.ModelProto) -> Data:
    """Photos for pictures, tokens for integers, and noise for the rest."""
    weights = {each.name for each in model.graph.initializer}
    inputs = {i.name: i.type.tensor_type for i in model.graph.input if i.name not in weights}

    def draw(generator: np.random.Generator, name: str) -> Any:
        dims = inputs[name].shape.dim
        open_size = 64 if len(dims) == 4 else 12
        shape = [dim.dim_value or (open_size if axis else 1) for axis, dim in enumerate(dims)]
        if "mask" in name:
            return np.ones(shape, np.int64)
        if inputs[name].elem_type == onnx.TensorProto.INT64:
            return generator.integers(0, 2 if "type" in name else _TOKENS, shape)
        if len(shape) == 4 and shape[1] in (1, 3) and min(shape[2:]) >= 16:
            pixels = photo(generator, *shape[2:]).transpose(2, 0, 1)[None, : shape[1]]
            return np.ascontiguousarray((pixels - 0.45) / 0.225)
        return generator.standard_normal(shape, np.float32)

    return lambda generator: {name: draw(generator, name) for name in inputs}


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, data: Data, generator: np.random.Generator) -> None:
        self._feeds = (data(generator) for _ in range(_CALIBRATION_RUNS))

    def get_next(self) -> Feeds | None:
        return next(self._feeds, None)


def quantized(path: Path, form: str, generator: np.random.Generator) -> Subject:
    model = _prepared(onnx.load(path))
    data, original = data_for(model), model.SerializeToString()
    logging.disable(logging.WARNING)  # The quantizer gives advice at every call.
    try:
        with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
            source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
            source.write_bytes(original)
            if form == "dynamic":
                quantization.quantize_dynamic(source, target, **FORMS[form])
            else:
                reader = _Calibration(data, generator)
                quantization.quantize_static(source, target, reader, **FORMS[form])
            sound = target.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
    return Subject(path.stem, form, sound, original, data, partial(spoil, sound))


def published(original: Path, path: Path) -> Subject:
    """A float model with the quantized form that its makers give."""
    sound, data = path.read_bytes(), data_for(onnx.load(original))
    return Subject(
        path.stem, "published", sound, original.read_bytes(), data, partial(spoil, sound)
    )


def _prepared(model: onnx.ModelProto) -> onnx.ModelProto:
    """With a name for each node, in an opset that has a scale for each channel."""
    weights = {each.name for each in model.graph.initializer}
    if next(each.version for each in model.opset_import if not each.domain) < _PER_CHANNEL_OPSET:
        model = version_converter.convert_version(model, _PER_CHANNEL_OPSET)
        model.ir_version = max(model.ir_version, 7)
    for each in [each for each in model.graph.input if each.name in weights]:
        model.graph.input.remove(each)
    held = {each.name: each for each in model.graph.initializer}
    for node in [n for n in model.graph.node if n.op_type == "Identity" and n.input[0] in held]:
        values = numpy_helper.to_array(held[node.input[0]])  # The quantizer wants them stored.
        model.graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
        model.graph.node.remove(node)
    for number, node in enumerate(model.graph.node):
        node.name = node.name or f"{node.op_type}_{number}"
    return model
