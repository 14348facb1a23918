"""The FlatBuffers writer, judged by the generated classes of the `tflite` package."""

import numpy as np
import pytest
import tflite

from armviz.formats.exporter.flatbuffer import Encoder
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.tflite.schema import SCHEMA


def written():
    encoder = Encoder(SCHEMA)
    options = encoder.table("Pool2DOptions", {"padding": "VALID", "stride_w": 3})
    graph = {
        "name": "main",
        "tensors": [{"shape": [2, 3], "type": "INT8", "quantization": {"scale": [0.5]}}],
        "operators": [{"inputs": [], "builtin_options": options}],
    }
    buffers = [{"data": bytes(range(size))} for size in (3, 21, 5)]
    model = {"version": 3, "subgraphs": [graph], "buffers": buffers}
    return bytes(encoder.finish("Model", model, b"TFL3"))


@pytest.mark.parametrize("is_copied", [False, True])
def test_generated_code_reads_what_is_written(is_copied):
    data = written()
    if is_copied:
        data = bytes(Encoder(SCHEMA).finish("Model", SCHEMA.root("Model", data), b"TFL3"))
    model = tflite.Model.GetRootAs(data)
    graph, options = model.Subgraphs(0), tflite.Pool2DOptions()
    tensor, op = graph.Tensors(0), graph.Operators(0)
    options.Init(op.BuiltinOptions().Bytes, op.BuiltinOptions().Pos)
    assert (data[4:8], model.Version(), graph.Name()) == (b"TFL3", 3, b"main")
    assert (tensor.Shape(1), tensor.Type()) == (3, tflite.TensorType.INT8)
    assert tensor.Quantization().Scale(0) == 0.5
    assert op.BuiltinOptionsType() == tflite.BuiltinOptions.Pool2DOptions
    assert (options.Padding(), options.StrideW()) == (tflite.Padding.VALID, 3)
    assert (op.InputsIsNone(), op.OutputsIsNone()) == (False, True)
    start = np.frombuffer(data, np.uint8).ctypes.data
    for number, size in enumerate((3, 21, 5)):
        held = model.Buffers(number).DataAsNumpy()
        assert (held.tolist(), (held.ctypes.data - start) % 16) == ([*range(size)], 0)


@pytest.mark.parametrize("values", [{"shape": [2**31]}, {"buffer": -1}, {"type": "INT3"}])
def test_a_value_that_does_not_fit_is_refused(values):
    encoder = Encoder(SCHEMA)
    with pytest.raises(Inexpressible, match=next(iter(values))):
        encoder.table("Tensor", values)
    assert tflite.Model.GetRootAs(bytes(encoder.finish("Model", {"version": 3}))).Version() == 3
