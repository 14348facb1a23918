"""Types of 8 bits and fewer."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import armviz as av
from armviz import layers as L
from armviz.analysis.costs import costs_of
from armviz.core.errors import DataError
from armviz.core.tensors.dtypes import NARROW
from tests.support.explorers import Driver
from tests.support.onnx_models import assert_model_matches, model_of, onnxruntime_outputs

EDGES = np.float32([0, 0.4, 0.5, 0.75, 2.5, -2.5, 3, -9.6, 300, 1e6, 3e38, 1e-44, np.inf, np.nan])
FLOAT8S = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
CASTS = [
    ("INT4", np.float32([0.4, 0.5, 2.5, -2.5, 6.7, -8]), {}),
    *((name, np.int32([-9, -3, 1, 9, 300]), {}) for name in ("INT4", "UINT4", "INT2", "UINT2")),
    *((name, EDGES, {"saturate": on}) for name in FLOAT8S for on in (0, 1)),
    *(
        ("FLOAT8E8M0", EDGES, {"saturate": on, "round_mode": mode})
        for mode in ("up", "down", "nearest")
        for on in (0, 1)
    ),
]
each_type = pytest.mark.parametrize("dtype", sorted(NARROW))


def ones_and_zeros(dtype, *shape):
    return (np.arange(np.prod(shape)) % 3 > 0).reshape(shape).astype(dtype.numpy)


@pytest.mark.parametrize(("name", "x", "attributes"), CASTS)
def test_a_cast_rounds_and_overflows_as_in_onnxruntime(name, x, attributes):
    there = helper.make_node("Cast", ["x"], ["q"], to=getattr(TensorProto, name), **attributes)
    back = helper.make_node("Cast", ["q"], ["y"], to=TensorProto.FLOAT)
    model = model_of([there, back], {"x": x}, ["y"], opset=25)
    expected = onnxruntime_outputs(model, {"x": x})["y"]
    np.testing.assert_array_equal(av.load(model).run({"x": x}).outputs["y"], expected)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_blocks_of_four_bits_are_quantized_moved_and_restored(dtype):
    generator = np.random.default_rng(0)
    x = generator.uniform(-3, 3, (3, 7)).astype(np.float32)
    scale = generator.uniform(0.1, 0.5, (3, 2)).astype(np.float32)
    zero = generator.integers(0, 7, (3, 2)).astype(dtype)
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "s", "z"], ["q"], axis=1, block_size=4),
        helper.make_node("Transpose", ["q"], ["t"]),
        helper.make_node("DequantizeLinear", ["t", "st", "zt"], ["y"], axis=0, block_size=4),
    ]
    constants = {"s": scale, "z": zero, "st": scale.T, "zt": zero.T}
    assert_model_matches(model_of(nodes, {"x": x}, ["y"], constants), {"x": x})


@each_type
@pytest.mark.parametrize("is_listed", [False, True])
def test_a_constant_is_read_in_either_form_and_counted_as_stored(dtype, is_listed):
    values = ones_and_zeros(dtype, 3, 3)
    proto = numpy_helper.from_array(values)
    stored_bytes = len(proto.raw_data)
    if is_listed:
        proto.int32_data.extend(proto.raw_data)
        proto.ClearField("raw_data")
    graph = av.load(model_of([helper.make_node("Constant", [], ["y"], value=proto)], [], ["y"]))
    result = graph.run().outputs["y"]
    assert (result.dtype, result.tobytes()) == (values.dtype, values.tobytes())
    assert costs_of(graph.snapshot()).constant_bytes == stored_bytes


@pytest.mark.parametrize(
    ("dtype", "data", "shown"),
    [("Signed4", [-8, 7], ["-8", "7"]), ("Float8E4M3FN", [0.4, -448], ["0.406", "-448"])],
)
def test_the_explorer_shows_the_values(dtype, data, shown):
    graph = av.Graph()
    x = graph.constant("x", data, av.TensorInfo((2,), dtype))
    graph.add(L.Cast(to="Float32"), x, name="cast")
    assert Driver(graph, "cast").numbers_of("input") == shown


def test_four_bits_take_half_a_byte_in_a_saved_file(tmp_path):
    graph = av.Graph()
    graph.output(graph.constant("weights", np.ones(100_000, ml_dtypes.int4)))
    graph.save(tmp_path / "model.armviz")
    assert (tmp_path / "model.armviz").stat().st_size < 55_000


@pytest.mark.parametrize(
    ("dtype", "data"),
    [("Signed4", np.int8([8])), ("Unsigned2", [-1]), ("Float8E4M3FN", [500.0]), ("int4", [0.5])],
)
def test_data_that_the_type_cannot_hold_is_refused(dtype, data):
    graph = av.Graph()
    graph.output(graph.input("x", av.TensorInfo((1,), dtype)))
    with pytest.raises(DataError):
        graph.run({"x": data})


def test_arithmetic_in_a_narrow_type_is_an_error():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((2,), "Signed4"))
    graph.add(L.Addition(), x, x)
    assert [found.code for found in graph.validate().errors] == [av.Code.INPUT_TYPE]


def test_narrow_data_converts_to_another_narrow_type():
    powers, info = np.array([1, 4], ml_dtypes.float8_e4m3fn), av.TensorInfo(None, "Float8E8M0")
    for converted in (av.quantize(powers, info), av.Tensor.of(powers, info).array):
        assert converted.view(np.uint8).tolist() == [127, 129]
