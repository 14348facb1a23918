"""Every case that the real Arm NN ran."""

from collections import Counter

import numpy as np
import pytest

import armviz as av
from armviz.core.errors import DataError, NoWorkloadError
from tests.support.onnx_models import one_node, onnxruntime_outputs
from tests.support.vectors import array_of, assert_matches, build, read_cases

CASES = read_cases()


def cases(kind):
    chosen = [case for case in CASES if case.get("error_kind") == kind]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["id"])


@cases(None)
def test_values(case):
    graph, handles = build(case)
    assert graph.validate().diagnostics == ()
    run = graph.run()
    for handle, tensor in zip(handles, case["outputs"], strict=True):
        assert graph["layer"].outputs[handle.index].shape == tuple(tensor["shape"])
        if "data" in tensor:
            assert_matches(run[handle], tensor, exact=case.get("exact", False))


@cases("invalid")
def test_invalid_is_rejected_on_its_layer(case):
    graph, _ = build(case)
    errors = graph.validate().errors
    assert {error.layer for error in errors} <= {"layer"}
    assert av.Code.LAYER_BUG not in {error.code for error in errors}
    is_fault_in_data = case["id"].endswith("invalid-index")
    assert errors or is_fault_in_data
    with pytest.raises(av.ArmvizError if errors else DataError, match="layer: "):
        graph.run()["layer"]


def test_no_case_is_left_out():
    assert Counter(case.get("error_kind") for case in CASES) == {
        None: 922,
        "invalid": 183,
        "unsupported": 30,
    }


def ort(operator, *operands, **attributes):
    return onnxruntime_outputs(*one_node(operator, *operands, **attributes))["y0"]


def instance_normalization(fields, x):
    gamma, beta = (np.full(x.shape[1], fields[name], np.float32) for name in ("gamma", "beta"))
    return ort("InstanceNormalization", x, gamma, beta, epsilon=fields["eps"])


def resize(fields, x):
    sizes = np.int64([len(x), fields["target_height"], fields["target_width"], x.shape[3]])
    mode = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    return ort("Resize", x.astype(np.float32), None, None, sizes, **mode)


# What Arm NN refuses has no recorded result, so ONNX Runtime gives the real values.
ORACLES = {
    "Activation": lambda f, x: ort("Relu", x),
    "Cast": lambda f, x: ort("Cast", x, to=1),
    "Comparison": lambda f, a, b: ort("Less", a, b),
    "Dequantize": lambda f, x: x,
    "Fill": lambda f, shape: ort("Expand", np.float32(f["value"]), np.int64(shape)),
    "Floor": lambda f, x: ort("Floor", x),
    "FullyConnected": lambda f, x, weights: ort("Gemm", ort("Flatten", x), weights),
    "InstanceNormalization": instance_normalization,
    "L2Normalization": lambda f, x: ort("LpNormalization", x, axis=1),
    "LogSoftmax": lambda f, x: ort("LogSoftmax", x),
    "LogicalBinary": lambda f, a, b: ort("Or", a, b),
    "Mean": lambda f, x: ort("ReduceMean", x, np.int64(f["axis"]), keepdims=0),
    "Pad": lambda f, x: ort("Pad", x, np.int64(f["pad_list"]).T.ravel()),
    "Permute": lambda f, x: ort("Transpose", x, perm=[1, 2, 0]),  # The inverse of its [2, 0, 1].
    "Reduce": lambda f, x: ort("ReduceMean", x, np.int64(f["v_axis"]), keepdims=0),
    "Resize": resize,
    "ReverseV2": lambda f, x, axes: ort("Slice", x, *np.int32([[-1], [-99], axes, [-1]])),
    "Slice": lambda f, x: ort("Slice", x, np.int64(f["begin"]), np.add(f["begin"], f["size"])),
    "Stack": lambda f, *xs: ort(
        "Concat", *(ort("Unsqueeze", x, np.int64([f["axis"]])) for x in xs), axis=f["axis"]
    ),
    "StridedSlice": lambda f, x: ort("Slice", x, np.int64(f["begin"]), np.int64(f["end"])),
    "Transpose": lambda f, x: ort("Transpose", x, perm=f["dim_mappings"]),
}


def real_values(tensor):
    stored, scale = array_of(tensor), np.float32(tensor["scale"])
    if not tensor["dtype"].startswith("Q"):
        return stored
    offset = np.full(scale.shape, tensor["offset"], stored.dtype)
    return ort("DequantizeLinear", stored, scale, offset, axis=tensor["quantization_dim"] or 0)


def stored_values(real, info):
    if info.is_quantized:
        offset = np.array(info.offset, info.dtype.numpy)
        return ort("QuantizeLinear", real, np.float32(info.scale), offset)
    return real.astype(info.dtype.numpy)


@cases("unsupported")
def test_unsupported_is_computed_or_has_no_workload(case):
    graph, _ = build(case)
    assert graph.validate().errors == []
    if case["id"].endswith("no-workload"):
        with pytest.raises(NoWorkloadError, match="no workload"):
            graph.run()["layer"]
        return
    real = ORACLES[case["layer"]](case["descriptor"], *map(real_values, case["inputs"]))
    (info,) = graph["layer"].outputs
    expected = {"shape": real.shape, "dtype": info.dtype, "data": stored_values(real, info)}
    assert info.shape == real.shape
    actual = graph.run()["layer"]
    if info.dtype == "Signed32" and real.dtype.kind == "f":
        # Truncated: a float within rounding error of a whole number may land on either side.
        assert ((actual == np.trunc(real - 1e-5)) | (actual == np.trunc(real + 1e-5))).all()
    else:
        assert_matches(actual, expected, exact=False)
